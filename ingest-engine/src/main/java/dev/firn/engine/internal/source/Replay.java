package dev.firn.engine.internal.source;

import java.util.Optional;

/**
 * What takes the place of copying for a source that has nothing but its log. Such a source learns
 * its tables as it meets them, and a table starts empty, before its first change.
 */
public interface Replay {
  /** The source, if it has only a log. */
  static Optional<Replay> of(Source source) {
    return source instanceof Replay replay ? Optional.of(replay) : Optional.empty();
  }

  /** From where the log must be read to meet every wanted table that is not described yet. */
  SourcePosition unread();

  /** The latest position that is known to be before every change of a table that the log has. */
  SourcePosition start(TableName table);

  /** Whether a table that is new to the lake had changes that the log may no longer have. */
  boolean mayHaveLostStart(SourceTable table);

  /** Whether the log still has every change that it has ever had for this pipeline. */
  boolean isWhole();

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
   * Whether a table at a position may get changes that it has again, if it is to {@link #resume}.
   */
  boolean repeats(SourcePosition position);

  /** Where to go on for a table at a position: there, or else after the gap that follows it. */
  SourcePosition resume(SourcePosition position);
}
