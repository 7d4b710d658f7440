/** Distinct counts as Theta sketches in Puffin files, and their place in a table's metadata. */
@NullMarked
package dev.firn.writer.internal.statistics;

import org.jspecify.annotations.NullMarked;
