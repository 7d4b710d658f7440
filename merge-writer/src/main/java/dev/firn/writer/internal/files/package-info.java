/** Tracks, names and writes a table's data files and delete files. */
@NullMarked
package dev.firn.writer.internal.files;

import org.jspecify.annotations.NullMarked;
