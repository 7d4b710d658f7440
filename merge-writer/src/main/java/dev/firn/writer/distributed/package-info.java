/** DESCRIBE. */
@NullMarked
package dev.firn.writer.distributed;

import org.jspecify.annotations.NullMarked;
