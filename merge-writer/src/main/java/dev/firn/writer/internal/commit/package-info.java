/** DESCRIBE. */
@NullMarked
package dev.firn.writer.internal.commit;

import org.jspecify.annotations.NullMarked;
