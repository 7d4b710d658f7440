/** Batches of row changes, which sources fill and the merge writer reads. */
@NullMarked
package dev.firn.columnar.batch;

import org.jspecify.annotations.NullMarked;
