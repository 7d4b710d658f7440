package dev.firn.events.internal.stream;

import static java.util.Objects.requireNonNull;

import com.fasterxml.jackson.databind.JsonNode;
import dev.firn.events.format.ChangeEvent;
import dev.firn.events.format.DdlEffect;
import dev.firn.events.format.EventContext;
import dev.firn.events.history.LogPartition;
import dev.firn.events.history.PartitionTime;
import dev.firn.events.history.TableHistory;
import dev.firn.events.history.TableReset;
import dev.firn.events.log.LogCursor;
import dev.firn.events.log.LogRecord;
import dev.firn.events.schema.EventTable;
import dev.firn.source.SourcePosition;
import dev.firn.source.TableOutOfSyncException;
import dev.firn.source.TableSubscription;
import dev.firn.source.support.JsonTrees;
import dev.firn.source.table.TableName;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * Hands one stream's truncations, DDL events and ends of snapshots to the {@link TableHistory} of
 * each table that they affect, and says which tables must be rebuilt or parked.
 */
final class TableHistoryTracker {
  /** A truncation or a DDL event, and what it did to one table. */
  record Statement(DdlEffect effect, ChangeEvent event, LogRecord record) {}

  private final EventLogSource source;
  private final InferredTables tables;
  private final Map<TableName, EventTableSink> sinks = new HashMap<>();
  private final Supplier<SourcePosition> position;

  /** False once all tables have been found to need neither a rebuild nor parking. */
  private boolean mayHaveStaleTables = true;

  /** Where Kafka's partitions ended when a stale table was noticed. It is judged from there on. */
  private @Nullable SourcePosition awaitedLogEnd;

  TableHistoryTracker(
      EventLogSource source, InferredTables tables, Supplier<SourcePosition> position) {
    this.source = source;
    this.tables = tables;
    this.position = position;
  }

  /** Parks a table whose rows are unknown until a new snapshot comes. */
  static TableOutOfSyncException needsSnapshot(TableName table, String reason) {
    return TableOutOfSyncException.permanent(
        table,
        reason + ". Have the connector send a new snapshot of the table, and wait for its end");
  }

  /** Makes a table's sink, which goes on from the history that the table has stored. */
  EventTableSink open(TableSubscription subscription) {
    EventTable table = (EventTable) subscription.projection().table();
    LogCursor from = source.cursor(subscription.from());
    if (table.rule().writeMode().append() || tables.isDeadLetterTable(table.name())) {
      EventTableSink sink = new EventTableSink(subscription, from, null);
      sinks.put(table.name(), sink);
      return sink;
    }
    TableSubscription.Continuity continuity = subscription.receiver().continuity();
    JsonNode stored =
        continuity == TableSubscription.Continuity.REPLACES || subscription.fingerprint().isEmpty()
            ? JsonTrees.object()
            : EventTable.historyOf(subscription.fingerprint());
    TableHistory history =
        new TableHistory(
            stored,
            table.schema().key().isEmpty(),
            table.rule().writeMode().keyRule().versionColumn().isPresent(),
            () -> position.get().text());
    if (continuity == TableSubscription.Continuity.AFTER_GAP) {
      history.afterGap();
    } else if (tables.options().partialSnapshots()) {
      history.forgetSnapshot();
    }
    tables
        .awaitedSnapshot(table.name(), continuity == TableSubscription.Continuity.REPLACES)
        .ifPresent(history::awaitSnapshot);
    EventTableSink sink = new EventTableSink(subscription, from, history);
    sinks.put(table.name(), sink);
    if (subscription.fingerprint().isEmpty()) {
      for (Statement early : tables.earlyStatements()) {
        if (early.effect.appliesTo(table.name()) && sink.has(early.record)) {
          apply(early, sink);
        }
      }
    }
    return sink;
  }

  /** Hands a row's event to its table's history, and says whether to apply it now. */
  boolean admits(EventTableSink sink, ChangeEvent event, LogRecord record) {
    TableHistory history = sink.history();
    if (history == null) {
      return true;
    }
    boolean admitted = history.admits(event, record);
    mayHaveStaleTables = mayHaveStaleTables || history.needsResolving();
    return admitted;
  }

  /** The tables that a truncation or a DDL event affects, and that do not have it yet. */
  List<EventTableSink> affectedBy(ChangeEvent event, LogRecord record) {
    List<DdlEffect> effects = DdlEffect.of(event);
    return sinks.values().stream()
        .filter(sink -> !sink.has(record))
        .filter(sink -> effects.stream().anyMatch(effect -> effect.appliesTo(sink.table().name())))
        .toList();
  }

  /** Applies a truncation or a DDL event. */
  void apply(ChangeEvent event, LogRecord record) {
    List<EventTableSink> affected = affectedBy(event, record);
    for (DdlEffect effect : DdlEffect.of(event)) {
      Statement statement = new Statement(effect, event, record);
      for (EventTableSink sink : affected) {
        if (effect.appliesTo(sink.table().name())) {
          apply(statement, sink);
        }
      }
      // Another partition may have earlier rows of a table that has not been seen yet.
      if (!tables.knows(effect.table())
          && (LogPartition.of(record).isKafka() || effect.kind() == DdlEffect.Kind.FILLED)) {
        tables.addEarlyStatement(statement);
      }
    }
  }

  /** Tells the database's other tables of a snapshot's last row, after that has been applied. */
  void snapshotEnded(ChangeEvent event, LogRecord record) {
    EventContext context = event.context();
    PartitionTime at = new PartitionTime(LogPartition.of(record), context.time());
    tables
        .snapshotEnds()
        .merge(context.database(), at, (old, next) -> next.precedes(old) ? old : next);
    for (EventTableSink sink : sinks.values()) {
      TableHistory history = sink.history();
      if (history != null
          && !sink.has(record)
          && sink.table().schema().database().equals(context.database())) {
        history.snapshotEnded(at);
      }
    }
    mayHaveStaleTables = true;
  }

  /** Whether a stream without a limit has read far enough to rebuild or park its stale tables. */
  boolean isDue() {
    if (!mayHaveStaleTables) {
      return false;
    }
    List<EventTableSink> unresolved = unresolvedTables();
    if (unresolved.isEmpty()) {
      mayHaveStaleTables = false;
      awaitedLogEnd = null;
      return false;
    }
    SourcePosition now = position.get();
    if (awaitedLogEnd == null
        && unresolved.stream()
            .flatMap(sink -> requireNonNull(sink.history()).partitions().stream())
            .anyMatch(LogPartition::isKafka)) {
      awaitedLogEnd = source.currentPosition();
    }
    if ((awaitedLogEnd != null && !source.isAtOrAfter(now, awaitedLogEnd))
        || !unresolved.stream().allMatch(sink -> source.isAtOrAfter(now, sink.position()))) {
      return false;
    }
    awaitedLogEnd = null;
    return true;
  }

  /**
   * Leaves the rebuilds that are due to a second reader, if other tables would wait for them.
   * Returns false if there are none, or if that has been tried before.
   */
  boolean leaveRebuildsToSecondReader() {
    List<TableName> due = dueForRebuild().stream().map(sink -> sink.table().name()).toList();
    return sinks.keySet().stream()
            .anyMatch(table -> !due.contains(table) && !tables.isDeadLetterTable(table))
        && tables.awaitingRebuild().addAll(due);
  }

  /** Starts to replace the rows of the tables for which that is due. */
  Optional<TableRebuild> rebuild() {
    List<EventTableSink> due = dueForRebuild();
    tables.awaitingRebuild().removeAll(sinks.keySet());
    return due.isEmpty()
        ? Optional.empty()
        : Optional.of(new TableRebuild(source, due, position.get()));
  }

  /** Parks the stale tables that cannot be rebuilt. */
  List<TableOutOfSyncException> stops() {
    List<TableOutOfSyncException> stops = new ArrayList<>();
    for (EventTableSink sink : unresolvedTables()) {
      TableName table = sink.table().name();
      stops.add(
          isSharedAndHasSnapshot(sink)
              ? TableOutOfSyncException.permanent(
                  table,
                  "a new snapshot is to replace its rows, and it cannot remove rows from a shared"
                      + " table. Start a new table with to, under tables; or, to keep the rows that"
                      + " the snapshot lacks, add partial-snapshots: true under source")
              : needsSnapshot(table, requireNonNull(sink.history()).damageReason()));
    }
    return stops;
  }

  /** Puts each table's current history into its description, for the next commit to store. */
  void saveHistories() {
    for (EventTableSink sink : sinks.values()) {
      TableHistory history = sink.history();
      if (history != null) {
        tables.putHistory(sink.table().name(), history.toJson());
      }
    }
  }

  private static boolean isSharedAndHasSnapshot(EventTableSink sink) {
    TableHistory history = requireNonNull(sink.history());
    return sink.table().rule().shared()
        && history.isRebuildDue()
        && history.start().kind() != TableReset.Kind.TRUNCATION;
  }

  private List<EventTableSink> dueForRebuild() {
    List<EventTableSink> due = unresolvedTables();
    due.removeIf(
        sink -> !requireNonNull(sink.history()).isRebuildDue() || isSharedAndHasSnapshot(sink));
    return due;
  }

  private List<EventTableSink> unresolvedTables() {
    List<EventTableSink> unresolved = new ArrayList<>();
    for (EventTableSink sink : sinks.values()) {
      TableHistory history = sink.history();
      PartitionTime end = tables.snapshotEnds().get(sink.table().schema().database());
      if (history != null && end != null) {
        history.snapshotHadEnded(end);
      }
      if (history != null && history.needsResolving()) {
        unresolved.add(sink);
      }
    }
    return unresolved;
  }

  private void apply(Statement statement, EventTableSink sink) {
    TableHistory history = sink.history();
    DdlEffect effect = statement.effect;
    PartitionTime at =
        new PartitionTime(LogPartition.of(statement.record), statement.event.context().time());
    if (effect.kind() == DdlEffect.Kind.EMPTIED) {
      if (history == null
          || history.admitsTruncation(
              at, statement.record, !statement.event.context().ddl().isEmpty())) {
        sink.truncate(statement.event.origin());
      }
    } else if (history != null) {
      history.recordLoss(
          at,
          "%s (%s)".formatted(effect.reason(), statement.record.location()),
          effect.kind() == DdlEffect.Kind.FILLED);
    }
    mayHaveStaleTables = true;
  }
}
