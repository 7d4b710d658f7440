/** Writes Parquet files straight from Arrow vectors. Not an API. */
@NullMarked
package dev.firn.writer.internal.parquet;

import org.jspecify.annotations.NullMarked;
