/** DESCRIBE. */
@NullMarked
package dev.firn.flink.internal.commit;

import org.jspecify.annotations.NullMarked;
