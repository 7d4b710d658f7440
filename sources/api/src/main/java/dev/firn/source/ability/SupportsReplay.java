package dev.firn.source.ability;

import dev.firn.source.Source;
import dev.firn.source.SourcePosition;
import dev.firn.source.table.SourceTable;
import dev.firn.source.table.TableName;
import java.util.Optional;

/**
 * A {@link Source} that has only a log, and no tables to copy or to compare with. Its snapshots are
 * empty and show the start of the log. It learns its tables from their events, and a table is
 * filled by replaying the log.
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

  /**
   * Why a table that was parked at a position cannot go on from there, although the log starts no
   * later. The text completes the sentence "It cannot be followed, because ...".
   */
  default Optional<String> whyNotResumable(TableName table, SourcePosition from) {
    return Optional.empty();
  }

  /**
   * Gives up a table that is unavailable because the log has lost all its changes before the lake
   * had any. A person has accepted that loss. Returns false if it is no such table.
   */
  default boolean forgetLostTable(TableName table) {
    return false;
  }

  /** Whether the log still has every change that it has ever had for this pipeline. */
  boolean isComplete();

  /**
   * Makes streams skip the changes of a table, which cannot be applied, until the producer sends a
   * new snapshot of it. Returns false if the log cannot hold such a snapshot, or this was tried
   * before.
   */
  boolean awaitSnapshot(TableName table, String reason);

  /**
   * Whether the log is compacted, and so has a change to each row that a table should have. It may
   * lack the deletes of the others.
   */
  boolean hasEveryKey(TableName table);

  /**
   * Whether a table at a position may get some changes twice if it goes on from {@link
   * #resumePosition}.
   */
  boolean repeatsChanges(SourcePosition position);

  /** Where a table at a position goes on: there if the log still has it, or else after the gap. */
  SourcePosition resumePosition(SourcePosition position);
}
