/** DESCRIBE. */
@NullMarked
package dev.firn.columnar.parquet;

import org.jspecify.annotations.NullMarked;
