package dev.firn.engine.internal.events;

import static java.util.Objects.requireNonNull;

import com.fasterxml.jackson.databind.JsonNode;
import dev.firn.engine.internal.events.format.ChangeEvent;
import dev.firn.engine.internal.events.format.DdlEffect;
import dev.firn.engine.internal.events.format.EventContext;
import dev.firn.engine.internal.events.log.Cursor;
import dev.firn.engine.internal.events.log.LogRecord;
import dev.firn.engine.internal.events.shape.EventTable;
import dev.firn.engine.internal.source.Json;
import dev.firn.engine.internal.source.OutOfStep;
import dev.firn.engine.internal.source.Subscription;
import dev.firn.engine.internal.source.TableName;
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
final class WholeTableEvents {
  /** A truncation or a DDL event, and what it did to one table. */
  record Statement(DdlEffect effect, ChangeEvent event, LogRecord record) {}

  private final EventStream.Reading reading;
  private final LearnedTables tables;
  private final Map<TableName, TableSink> sinks = new HashMap<>();
  private final Supplier<String> position;

  /** Whether a table may be unsettled. */
  private boolean doubtful = true;

  /** How far Kafka's partitions went when that was noticed. */
  private @Nullable String horizon;

  WholeTableEvents(EventStream.Reading reading, LearnedTables tables, Cursor cursor) {
    this.reading = reading;
    this.tables = tables;
    this.position = () -> reading.position(cursor);
  }

  /** The stop for a table whose rows only a new snapshot can tell. */
  static OutOfStep needsSnapshot(TableName table, String reason) {
    return OutOfStep.forGood(
        table,
        reason + ". Have the connector send a new snapshot of the table, and wait for its end");
  }

  /** Makes a table's sink, which goes on from the history that the table has stored. */
  TableSink open(Subscription subscription) {
    EventTable table = (EventTable) subscription.projection().table();
    Cursor from = reading.cursor(subscription.from().text());
    if (table.rule().form().append() || tables.isOwn(table.name())) {
      TableSink sink = new TableSink(subscription, from, null);
      sinks.put(table.name(), sink);
      return sink;
    }
    Subscription.Continuity continuity = subscription.receiver().continuity();
    JsonNode stored =
        continuity == Subscription.Continuity.EMPTY || subscription.fingerprint().isEmpty()
            ? Json.object()
            : EventTable.historyOf(subscription.fingerprint());
    TableHistory history =
        new TableHistory(
            stored,
            table.shape().key().isEmpty(),
            table.rule().form().keying().versionColumn().isPresent(),
            position);
    if (continuity == Subscription.Continuity.AFTER_GAP) {
      history.afterGap();
    } else if (tables.hasPartialSnapshots()) {
      history.forgetSnapshot();
    }
    tables
        .awaitedSnapshot(table.name(), continuity == Subscription.Continuity.EMPTY)
        .ifPresent(history::awaitSnapshot);
    TableSink sink = new TableSink(subscription, from, history);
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
  boolean admits(TableSink sink, ChangeEvent event, LogRecord record) {
    TableHistory history = sink.history();
    if (history == null) {
      return true;
    }
    boolean admitted = history.admits(event, record);
    doubtful = doubtful || history.isUnsettled();
    return admitted;
  }

  /** The tables that a truncation or a DDL event bears on, of those that lack it. */
  List<TableSink> affectedBy(ChangeEvent event, LogRecord record) {
    List<DdlEffect> effects = DdlEffect.of(event);
    return sinks.values().stream()
        .filter(sink -> !sink.has(record))
        .filter(sink -> effects.stream().anyMatch(effect -> effect.appliesTo(sink.table().name())))
        .toList();
  }

  /** Applies a truncation or a DDL event. */
  void apply(ChangeEvent event, LogRecord record) {
    List<TableSink> affected = affectedBy(event, record);
    for (DdlEffect effect : DdlEffect.of(event)) {
      Statement statement = new Statement(effect, event, record);
      for (TableSink sink : affected) {
        if (effect.appliesTo(sink.table().name())) {
          apply(statement, sink);
        }
      }
      // Another partition may have earlier rows of a table that has not been met yet.
      if (!tables.knows(effect.table())
          && (Lane.of(record).isPartition() || effect.kind() == DdlEffect.Kind.FILLED)) {
        tables.remember(statement);
      }
    }
  }

  /** Takes the last row of a whole snapshot, after its own table has. */
  void snapshotEnded(ChangeEvent event, LogRecord record) {
    EventContext context = event.context();
    EventMark mark = new EventMark(Lane.of(record), context.moment());
    tables
        .snapshotEnds()
        .merge(context.database(), mark, (old, next) -> next.wasOvertakenBy(old) ? old : next);
    for (TableSink sink : sinks.values()) {
      TableHistory history = sink.history();
      if (history != null
          && !sink.has(record)
          && sink.table().shape().database().equals(context.database())) {
        history.snapshotEnded(mark);
      }
    }
    doubtful = true;
  }

  /** Whether a stream without a limit has read enough to settle a table that waits for that. */
  boolean isDue() {
    if (!doubtful) {
      return false;
    }
    List<TableSink> unsettled = unsettled();
    if (unsettled.isEmpty()) {
      doubtful = false;
      horizon = null;
      return false;
    }
    String now = position.get();
    if (horizon == null
        && unsettled.stream()
            .flatMap(sink -> requireNonNull(sink.history()).lanes().stream())
            .anyMatch(Lane::isPartition)) {
      horizon = reading.end();
    }
    if ((horizon != null && !reading.covers(now, horizon))
        || !unsettled.stream().allMatch(sink -> reading.covers(now, sink.position()))) {
      return false;
    }
    horizon = null;
    return true;
  }

  /** Starts to replace the rows of the tables for which that is due. */
  Optional<TableRebuild> rebuild() {
    List<TableSink> due =
        unsettled().stream()
            .filter(
                sink ->
                    requireNonNull(sink.history()).isRebuildDue() && !isSharedAndHasSnapshot(sink))
            .toList();
    return due.isEmpty()
        ? Optional.empty()
        : Optional.of(new TableRebuild(reading, due, position.get()));
  }

  /** The stops of the tables that no rebuild can mend. */
  List<OutOfStep> stops() {
    List<OutOfStep> stops = new ArrayList<>();
    for (TableSink sink : unsettled()) {
      TableName table = sink.table().name();
      stops.add(
          isSharedAndHasSnapshot(sink)
              ? OutOfStep.forGood(
                  table,
                  "a new snapshot is to replace its rows, and it cannot remove rows from a shared"
                      + " table. Start a new table with to, under tables; or, to keep the rows that"
                      + " the snapshot lacks, add partial-snapshots: true under source")
              : needsSnapshot(table, requireNonNull(sink.history()).damageReason()));
    }
    return stops;
  }

  /** Has the source describe each table with its history as of now, for a commit to store. */
  void publish() {
    sinks.forEach(
        (name, sink) -> {
          TableHistory history = sink.history();
          if (history != null) {
            tables.putHistory(name, history.toJson());
          }
        });
  }

  private static boolean isSharedAndHasSnapshot(TableSink sink) {
    TableHistory history = requireNonNull(sink.history());
    return sink.table().rule().shared()
        && history.isRebuildDue()
        && history.start().kind() != FreshStart.Kind.TRUNCATION;
  }

  private List<TableSink> unsettled() {
    List<TableSink> unsettled = new ArrayList<>();
    for (TableSink sink : sinks.values()) {
      TableHistory history = sink.history();
      EventMark end = tables.snapshotEnds().get(sink.table().shape().database());
      if (history != null && end != null) {
        history.snapshotHadEnded(end);
      }
      if (history != null && history.isUnsettled()) {
        unsettled.add(sink);
      }
    }
    return unsettled;
  }

  private void apply(Statement statement, TableSink sink) {
    TableHistory history = sink.history();
    DdlEffect effect = statement.effect;
    EventMark mark = new EventMark(Lane.of(statement.record), statement.event.context().moment());
    if (effect.kind() == DdlEffect.Kind.EMPTIED) {
      if (history == null
          || history.admitsTruncation(
              mark, statement.record, !statement.event.context().ddl().isEmpty())) {
        sink.truncate(statement.event.origin());
      }
    } else if (history != null) {
      history.lose(
          mark,
          "%s (%s)".formatted(effect.reason(), statement.record.place()),
          effect.kind() == DdlEffect.Kind.FILLED);
    }
    doubtful = true;
  }
}
