/** Reads and writes deletion vectors, and finds the files whose rows differ between snapshots. */
@NullMarked
package dev.firn.columnar.deletes;

import org.jspecify.annotations.NullMarked;
