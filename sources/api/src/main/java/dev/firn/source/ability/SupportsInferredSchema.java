package dev.firn.source.ability;

import dev.firn.source.table.SourceColumn;

/**
 * A {@code SourceTable} of documents or events. Its columns are only those that have been met so
 * far, and its log may update rows that it never inserted.
 */
public interface SupportsInferredSchema {
  /** Whether a column was first met after the first one that a rule hides. */
  boolean cameAfterHidden(SourceColumn column);

  /**
   * Whether a column was found by a scan that began at the pipeline's first sync, although it may
   * have ended later.
   */
  default boolean wasThereAtFirstSync(SourceColumn column) {
    return false;
  }

  /**
   * Whether a partial update of a row that the lake lacks parks the table, instead of inserting the
   * row with nulls.
   */
  boolean needsKnownValues();

  /** Whether a column is in the key as part of a shard key. A row may have no value for it. */
  boolean isInShardKey(SourceColumn column);
}
