/** The files in the lake that tell which data files may hold a key. */
@NullMarked
package dev.firn.writer.internal.recordindex;

import org.jspecify.annotations.NullMarked;
