package dev.firn.events.internal.stream;

import static java.util.Objects.requireNonNull;

import dev.firn.catalog.FirnException;
import dev.firn.events.format.BadEventException;
import dev.firn.events.format.ChangeEvent;
import dev.firn.events.internal.stream.TableRoutes.Route;
import dev.firn.events.log.EventPositions;
import dev.firn.events.log.LogCursor;
import dev.firn.events.log.LogRecord;
import dev.firn.events.log.TopicOffsets;
import dev.firn.events.schema.DeadLetterTable;
import dev.firn.source.SourcePosition;
import dev.firn.source.TableUnavailableException;
import dev.firn.source.table.TableName;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Decides what becomes of one stream's bad events. Each is set aside as a dead letter, or parks the
 * tables that it can belong to. If nothing tells which those are, it stops the pipeline.
 */
final class BadEventHandler {
  private static final Logger LOG = LoggerFactory.getLogger(BadEventHandler.class);

  private static final int MAX_LOGGED = 10;

  private static final String SET_ASIDE =
      "to set such events aside and go on, add on-bad-event: dead-letter under source";

  /** What the stream is to do. */
  sealed interface Outcome {}

  /** It goes on after the event. */
  record Passed() implements Outcome {}

  /** It stops before the event, as the source now describes a table as unavailable. */
  record NeedsPlan() implements Outcome {}

  /** It stops before the event, and throws these together. */
  record Stops(List<RuntimeException> causes) implements Outcome {}

  private final EventLogSource source;
  private final InferredTables tables;
  private final TableRoutes routes;
  private final Map<TableName, EventTableSink> sinks;
  private final @Nullable DeadLetterTable deadLetters;

  private long deadLetterCount;
  private long skippedCount;

  BadEventHandler(
      EventLogSource source,
      InferredTables tables,
      TableRoutes routes,
      Map<TableName, EventTableSink> sinks,
      @Nullable DeadLetterTable deadLetters) {
    this.source = source;
    this.tables = tables;
    this.routes = routes;
    this.sinks = sinks;
    this.deadLetters = deadLetters;
  }

  /** Takes the stream's position before the event. */
  Outcome handle(DecodedRecord item, BadEventException bad, LogCursor cursor) {
    LogRecord record = item.record();
    Optional<TableName> named = bad.table().filter(table -> !tables.isDeadLetterTable(table));
    Set<TableName> owners = named.map(Set::of).orElseGet(() -> tablesOfTopic(record));

    // A table that is out of the stream meets the event when it comes back.
    List<Route> waiting =
        owners.stream()
            .map(routes::route)
            .filter(route -> route.inferrer() != null)
            .filter(route -> route.sink() == null || !route.sink().has(record))
            .toList();
    if (named.isPresent() && waiting.isEmpty()) {
      routes.skipped(named.get());
      return new Passed();
    }

    if (deadLetters != null && !bad.isTemporary()) {
      EventTableSink sink = sinks.get(deadLetters.table());
      if (sink != null || tables.isLent()) {
        // A replayed table may reject an event that was skipped when the dead letters passed it.
        if (!waiting.isEmpty() || (sink != null && !sink.has(record))) {
          setAside(deadLetters, sink, item, bad);
        }
        return new Passed();
      }
    }

    if (owners.isEmpty()) {
      String remedy =
          "Nothing tells which table it is of, so all wait. Mend the cause; or, " + SET_ASIDE;
      return new Stops(List.of(new FirnException.NeedsDecision(reason(record, bad, remedy))));
    }
    if (owners.stream().allMatch(table -> tables.rule(table).isEmpty())
        && skippedCount++ < MAX_LOGGED) {
      LOG.warn(
          "{}: {}. It is skipped with the other events of {}, which no rule under tables matches.",
          record.location(),
          bad.reason(),
          owners);
    }
    return waiting.isEmpty() ? new Passed() : park(waiting, record, bad, cursor);
  }

  long deadLetterCount() {
    return deadLetterCount;
  }

  /** Called when the stream ends. */
  void logTotal() {
    if (deadLetterCount > MAX_LOGGED) {
      LOG.warn(
          "{} bad events in all went to {}.", deadLetterCount, requireNonNull(deadLetters).table());
    }
  }

  private Set<TableName> tablesOfTopic(LogRecord record) {
    return record instanceof TopicOffsets.Entry entry
        ? source.tablesOfTopic(entry.topic().name())
        : Set.of();
  }

  /** A second reader has no sink for dead letters. */
  private void setAside(
      DeadLetterTable table,
      @Nullable EventTableSink sink,
      DecodedRecord item,
      BadEventException bad) {
    String location = item.record().location();
    ChangeEvent row = table.toEvent(item.record(), bad);
    if (sink != null) {
      sink.write(row, item.bytes());
    } else if (!tables.deadLetterBacklog().add(location, row, item.bytes())) {
      return;
    }
    if (deadLetterCount++ < MAX_LOGGED) {
      LOG.warn("{}: {}. It goes to {}.", location, bad.reason(), table.table());
    }
  }

  private Outcome park(
      List<Route> waiting, LogRecord record, BadEventException bad, LogCursor cursor) {
    String remedy =
        bad.isTemporary()
            ? "The table goes on from there once it can"
            : "Leave the event where it is, as the other tables read past it. %s%s, and then send the right event anew"
                .formatted(
                    bad.table().isPresent()
                        ? "Mend the table's rule; or, "
                        : "It names no table, but its topic has this table's events; ",
                    SET_ASIDE);
    String reason = reason(record, bad, remedy);

    List<RuntimeException> causes = new ArrayList<>();
    for (Route route : waiting) {
      TableName table = route.table();
      if (route.sink() != null) {
        causes.add(new TableUnavailableException(table, reason));
      } else {
        // The first start is kept, by which it shows if the log has since lost some of the events.
        SourcePosition start =
            tables.unstarted().startOf(table).orElseGet(() -> firstStartOf(table, cursor));
        tables.unstarted().add(table, start, reason, bad.isTemporary());
        tables.seen().add(table);
      }
    }
    return causes.size() == waiting.size() ? new Stops(causes) : new NeedsPlan();
  }

  /** Before all of the log, if that may have lost events which were skipped for lack of a rule. */
  private SourcePosition firstStartOf(TableName table, LogCursor cursor) {
    return tables.seen().contains(table) && !source.isComplete()
        ? EventPositions.BEFORE_ANY_LOG
        : source.positionOf(cursor);
  }

  private static String reason(LogRecord record, BadEventException bad, String remedy) {
    return "%s: %s. The events before it are in the lake. %s."
        .formatted(record.location(), bad.reason(), remedy);
  }
}
