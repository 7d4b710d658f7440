/** The key index: a cache on local disk that maps each key to its file and row. */
@NullMarked
package dev.firn.writer.index;

import org.jspecify.annotations.NullMarked;
