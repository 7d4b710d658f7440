package dev.firn.writer.history;

import static java.util.stream.Collectors.joining;

import dev.firn.writer.internal.commit.HistoryLink;
import dev.firn.writer.internal.commit.HistoryLink.UnrecordedCommit;
import dev.firn.writer.internal.merge.HistoryColumns;
import java.util.Map;
import java.util.Objects;
import java.util.UUID;
import java.util.stream.Stream;
import org.apache.iceberg.TableMetadata;
import org.jspecify.annotations.Nullable;

/**
 * How far a history table is, as its properties have it.
 *
 * @param commitId of its last commit of changes, which its table names once it has them too
 * @param micros the latest time at which a version begins or ends
 * @param comparedId of the table's last {@link UnrecordedCommit} whose differences it has; null
 *     until it has been compared with the table
 * @param undo how to take its last commit back, if that was one of changes
 */
record HistoryState(
    String commitId, long micros, @Nullable String comparedId, @Nullable Undo undo) {
  private static final String TIME = "firn.history.time";
  private static final String COMPARED = "firn.history.compared";
  private static final String UNDO = "firn.history.undo";
  private static final String NEVER = "never";

  /** The history table before a commit. */
  record Undo(String commitId, long micros, long sequence, int lastColumnId, String fieldIds) {}

  static HistoryState of(TableMetadata history) {
    String compared = history.property(COMPARED, NEVER);
    String[] undo = history.property(UNDO, "").split(";", -1);
    return new HistoryState(
        history.property(HistoryLink.COMMIT_ID, ""),
        history.propertyAsLong(TIME, HistoryClock.UNSET),
        compared.equals(NEVER) ? null : compared,
        undo.length == 1
            ? null
            : new Undo(
                undo[0],
                Long.parseLong(undo[1]),
                Long.parseLong(undo[2]),
                Integer.parseInt(undo[3]),
                undo[4]));
  }

  /** The state after a commit of changes to a history that is equal to its table. */
  static HistoryState afterChanges(
      TableMetadata history, TableMetadata table, String commitId, long micros) {
    HistoryState before = of(history);
    return new HistoryState(
        commitId,
        micros,
        UnrecordedCommit.of(table).id(),
        new Undo(
            before.commitId,
            before.micros,
            history.lastSequenceNumber(),
            history.lastColumnId(),
            history.property(HistoryColumns.FIELD_IDS, "")));
  }

  /** The state of a history that has just been made equal to its table. */
  static HistoryState equalTo(TableMetadata table, long micros) {
    return new HistoryState(
        table.property(HistoryLink.COMMIT_ID, ""), micros, UnrecordedCommit.of(table).id(), null);
  }

  /** Whether both tables have had the same commits of changes. */
  boolean hasChangesOf(TableMetadata table) {
    return commitId.equals(table.property(HistoryLink.COMMIT_ID, ""));
  }

  /** A new id for the next commit of changes. It begins with that commit's number. */
  String nextCommitId() {
    return (numberOf(commitId) + 1) + "/" + UUID.randomUUID();
  }

  /**
   * Whether the last commit was one of changes that the table has not committed, and never will.
   */
  boolean isAheadOf(TableMetadata table) {
    return undo != null
        && !hasChangesOf(table)
        && numberOf(commitId) >= numberOf(table.property(HistoryLink.COMMIT_ID, ""));
  }

  private static long numberOf(String commitId) {
    return commitId.isEmpty() ? 0 : Long.parseLong(commitId.substring(0, commitId.indexOf('/')));
  }

  boolean isEqualTo(TableMetadata table) {
    return hasChangesOf(table)
        && (table.currentSnapshot() == null || UnrecordedCommit.of(table).id().equals(comparedId));
  }

  Map<String, String> toProperties() {
    return Map.of(
        HistoryLink.COMMIT_ID,
        commitId,
        TIME,
        Long.toString(micros),
        COMPARED,
        Objects.requireNonNullElse(comparedId, NEVER),
        UNDO,
        undo == null
            ? ""
            : Stream.of(undo.commitId, undo.micros, undo.sequence, undo.lastColumnId, undo.fieldIds)
                .map(Object::toString)
                .collect(joining(";")));
  }
}
