/** The Trino connector, whose catalog shows a pipeline's tables as of one checkpoint. */
@NullMarked
package dev.firn.trino;

import org.jspecify.annotations.NullMarked;
