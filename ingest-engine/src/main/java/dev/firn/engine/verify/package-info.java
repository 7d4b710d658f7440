/** Compares every value of the lake with the source, and repairs the rows that differ. */
@NullMarked
package dev.firn.engine.verify;

import org.jspecify.annotations.NullMarked;
