package dev.firn.source.ability;

import dev.firn.source.Source;
import dev.firn.source.SourcePosition;
import dev.firn.source.table.SourceTable;
import dev.firn.source.table.TableName;
import java.util.Optional;

/**
 * What takes the place of copying for a source that has nothing but its log. Such a source learns
 * its tables as it meets them, and a table starts empty, before its first change.
 */
public interface SupportsReplay {
  /** The source, if it has only a log. */
  static Optional<SupportsReplay> of(Source source) {
    return source instanceof SupportsReplay replay ? Optional.of(replay) : Optional.empty();
  }

  /** From where the log must be read to meet every wanted table that is not described yet. */
  SourcePosition undescribedFrom();

  /** The latest position that is known to be before every change of a table that the log has. */
  SourcePosition startOf(TableName table);

  /** Whether a table that is new to the lake had changes that the log may no longer have. */
  boolean mayHaveLostStart(SourceTable table);

  /** Whether the log still has every change that it has ever had for this pipeline. */
  boolean isComplete();

  /**
   * Has a table whose changes cannot be applied take none until the log has all its rows anew.
   * Returns false if the log cannot have those, or that has been tried.
   */
  boolean awaitSnapshot(TableName table, String reason);

  /**
   * Whether the log is compacted, and so has a change to each row that a table should have. It may
   * lack the deletes of the others.
   */
  boolean hasEveryKey(TableName table);

  /**
   * Whether a table at a position may get changes that it has again, if it is to {@link
   * #resumePosition}.
   */
  boolean repeatsChanges(SourcePosition position);

  /** Where to go on for a table at a position: there, or else after the gap that follows it. */
  SourcePosition resumePosition(SourcePosition position);
}
