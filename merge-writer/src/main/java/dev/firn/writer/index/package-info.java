/** The off-heap key index. Not an API. */
@NullMarked
package dev.firn.writer.index;

import org.jspecify.annotations.NullMarked;
