/** Merges Arrow change batches into an Iceberg table. Start at {@link MergeWriter}. */
@NullMarked
package dev.firn.writer;

import org.jspecify.annotations.NullMarked;
