/** Reads Parquet files into Arrow vectors, and writes them from Arrow vectors. */
@NullMarked
package dev.firn.columnar.parquet;

import org.jspecify.annotations.NullMarked;
