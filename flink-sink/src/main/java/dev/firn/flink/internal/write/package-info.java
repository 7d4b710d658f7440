/** Merges batches into data files, for each subtask's buckets. */
@NullMarked
package dev.firn.flink.internal.write;

import org.jspecify.annotations.NullMarked;
