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
 * Takes one stream's truncations, DDL events and ends of snapshots to the {@link TableHistory} of
 * each table that they bear on, and says what is left to do for those tables.
 */
final class TableHistoryTracker {
  /** A truncation or a DDL event, and what it did to one table. */
  record Statement(DdlEffect effect, ChangeEvent event, LogRecord record) {}

  private final EventStream.LogAccess reading;
  private final InferredTables tables;
  private final Map<TableName, EventTableSink> sinks = new HashMap<>();
  private final Supplier<String> position;

  /** Whether a table may be unsettled. */
  private boolean mayHaveStaleTables = true;

  /** How far Kafka's partitions went when that was noticed. */
  private @Nullable String awaitedLogEnd;

  TableHistoryTracker(EventStream.LogAccess reading, InferredTables tables, LogCursor cursor) {
    this.reading = reading;
    this.tables = tables;
    this.position = () -> reading.position(cursor);
  }

  /** The stop for a table whose rows only a new snapshot can tell. */
  static TableOutOfSyncException needsSnapshot(TableName table, String reason) {
    return TableOutOfSyncException.permanent(
        table,
        reason + ". Have the connector send a new snapshot of the table, and wait for its end");
  }

  /** Makes a table's sink, which goes on from the history that the table has stored. */
  EventTableSink open(TableSubscription subscription) {
    EventTable table = (EventTable) subscription.projection().table();
    LogCursor from = reading.cursor(subscription.from().text());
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
            position);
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

  /** The tables that a truncation or a DDL event bears on, of those that lack it. */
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
      // Another partition may have earlier rows of a table that has not been met yet.
      if (!tables.knows(effect.table())
          && (LogPartition.of(record).isKafka() || effect.kind() == DdlEffect.Kind.FILLED)) {
        tables.addEarlyStatement(statement);
      }
    }
  }

  /** Takes the last row of a whole snapshot, after its own table has. */
  void snapshotEnded(ChangeEvent event, LogRecord record) {
    EventContext context = event.context();
    PartitionTime mark = new PartitionTime(LogPartition.of(record), context.time());
    tables
        .snapshotEnds()
        .merge(context.database(), mark, (old, next) -> next.precedes(old) ? old : next);
    for (EventTableSink sink : sinks.values()) {
      TableHistory history = sink.history();
      if (history != null
          && !sink.has(record)
          && sink.table().schema().database().equals(context.database())) {
        history.snapshotEnded(mark);
      }
    }
    mayHaveStaleTables = true;
  }

  /** Whether a stream without a limit has read enough to settle a table that waits for that. */
  boolean isDue() {
    if (!mayHaveStaleTables) {
      return false;
    }
    List<EventTableSink> unsettled = unresolvedTables();
    if (unsettled.isEmpty()) {
      mayHaveStaleTables = false;
      awaitedLogEnd = null;
      return false;
    }
    String now = position.get();
    if (awaitedLogEnd == null
        && unsettled.stream()
            .flatMap(sink -> requireNonNull(sink.history()).partitions().stream())
            .anyMatch(LogPartition::isKafka)) {
      awaitedLogEnd = reading.end();
    }
    if ((awaitedLogEnd != null && !reading.covers(now, awaitedLogEnd))
        || !unsettled.stream().allMatch(sink -> reading.covers(now, sink.position()))) {
      return false;
    }
    awaitedLogEnd = null;
    return true;
  }

  /** Starts to replace the rows of the tables for which that is due. */
  Optional<TableRebuild> rebuild() {
    List<EventTableSink> due =
        unresolvedTables().stream()
            .filter(
                sink ->
                    requireNonNull(sink.history()).isRebuildDue() && !isSharedAndHasSnapshot(sink))
            .toList();
    return due.isEmpty()
        ? Optional.empty()
        : Optional.of(new TableRebuild(reading, due, position.get()));
  }

  /** The stops of the tables that no rebuild can mend. */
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

  /** Has the source describe each table with its history as of now, for a commit to store. */
  void saveHistories() {
    sinks.forEach(
        (name, sink) -> {
          TableHistory history = sink.history();
          if (history != null) {
            tables.putHistory(name, history.toJson());
          }
        });
  }

  private static boolean isSharedAndHasSnapshot(EventTableSink sink) {
    TableHistory history = requireNonNull(sink.history());
    return sink.table().rule().shared()
        && history.isRebuildDue()
        && history.start().kind() != TableReset.Kind.TRUNCATION;
  }

  private List<EventTableSink> unresolvedTables() {
    List<EventTableSink> unsettled = new ArrayList<>();
    for (EventTableSink sink : sinks.values()) {
      TableHistory history = sink.history();
      PartitionTime end = tables.snapshotEnds().get(sink.table().schema().database());
      if (history != null && end != null) {
        history.snapshotHadEnded(end);
      }
      if (history != null && history.needsResolving()) {
        unsettled.add(sink);
      }
    }
    return unsettled;
  }

  private void apply(Statement statement, EventTableSink sink) {
    TableHistory history = sink.history();
    DdlEffect effect = statement.effect;
    PartitionTime mark =
        new PartitionTime(LogPartition.of(statement.record), statement.event.context().time());
    if (effect.kind() == DdlEffect.Kind.EMPTIED) {
      if (history == null
          || history.admitsTruncation(
              mark, statement.record, !statement.event.context().ddl().isEmpty())) {
        sink.truncate(statement.event.origin());
      }
    } else if (history != null) {
      history.recordLoss(
          mark,
          "%s (%s)".formatted(effect.reason(), statement.record.location()),
          effect.kind() == DdlEffect.Kind.FILLED);
    }
    mayHaveStaleTables = true;
  }
}
