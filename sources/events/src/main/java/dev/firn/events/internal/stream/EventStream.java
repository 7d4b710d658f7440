package dev.firn.events.internal.stream;

import static java.util.Objects.requireNonNull;

import dev.firn.catalog.FirnException;
import dev.firn.catalog.concurrent.ParallelTasks;
import dev.firn.events.format.BadEventException;
import dev.firn.events.format.ChangeEvent;
import dev.firn.events.format.EventContext;
import dev.firn.events.internal.stream.TableRoutes.Route;
import dev.firn.events.log.EventPositions;
import dev.firn.events.log.LogCursor;
import dev.firn.events.log.LogRecord;
import dev.firn.events.schema.DeadLetterTable;
import dev.firn.events.schema.EventTable;
import dev.firn.events.schema.SchemaInferrer;
import dev.firn.source.ChangeStream;
import dev.firn.source.SourcePosition;
import dev.firn.source.TableOutOfSyncException;
import dev.firn.source.TableSubscription;
import dev.firn.source.TableUnavailableException;
import dev.firn.source.table.TableName;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * A log of events as a change stream, in which each record is a transaction.
 *
 * <p>It stops before an event that does not fit its table's inferred schema. It then reads on for a
 * while without writing, only to widen the schemas, so that one new plan covers many events.
 */
public final class EventStream implements ChangeStream {
  private static final Logger LOG = LoggerFactory.getLogger(EventStream.class);

  /** The look-ahead ends after so many records that change no schema, or when its time is up. */
  private static final int MAX_QUIET_RECORDS = 10_000;

  private static final Duration BOUNDED_LOOK_AHEAD = Duration.ofSeconds(10);
  private static final Duration LIVE_LOOK_AHEAD = Duration.ofMillis(300);
  private static final int MAX_LOGGED_DEAD_LETTERS = 10;

  /** A busy stream without a limit checks for stale tables after so many records. */
  private static final int RECORDS_PER_CHECK = 1024;

  private final EventLogSource source;
  private final InferredTables tables;
  private final @Nullable DeadLetterTable deadLetters;
  private final LogCursor cursor;
  private final Map<TableName, EventTableSink> sinks = new HashMap<>();
  private final TableRoutes routes;

  /** The tables whose skipped events the stream looks for, up to the checkpoint. */
  private final List<TableName> newlyWanted;

  /** The tables whose bad first event the stream reads again. */
  private final List<TableName> retried;

  private final SourcePosition checkpoint;

  /** The delete of a change of key, and what followed it, until the insert has been applied. */
  private final List<DecodedRecord> deferred = new ArrayList<>();

  private final TableHistoryTracker histories;

  private @Nullable TableRebuild rebuild;
  private long records;

  private @Nullable EventPrefetcher prefetcher;
  private @Nullable SourcePosition limit;
  private @Nullable RuntimeException stopCause;
  private boolean needsNewSchema;
  private ReadState state = ReadState.BETWEEN_TRANSACTIONS;
  private long changeCount;
  private long deadLetterCount;

  /**
   * @param deadLetters where bad events go; if null, a bad event parks its table, or stops the
   *     stream if its table is not known
   */
  public EventStream(
      EventLogSource source,
      SourcePosition from,
      SourcePosition checkpoint,
      List<TableSubscription> subscriptions,
      InferredTables tables,
      @Nullable DeadLetterTable deadLetters) {
    this.source = source;
    this.checkpoint = checkpoint;
    this.newlyWanted = tables.newlyWanted();
    this.tables = tables;
    this.deadLetters = deadLetters;
    this.cursor = source.cursor(from);
    this.retried =
        tables.dueForRetry().stream()
            .filter(table -> source.isAtOrAfter(source.startOf(table), from))
            .toList();
    this.routes = new TableRoutes(tables, sinks, retried);
    this.histories = new TableHistoryTracker(source, tables, this::position);
    for (TableSubscription subscription : subscriptions) {
      EventTable table = (EventTable) subscription.projection().table();
      tables.put(table.name(), table.schema());
      tables.unstarted().remove(table.name());
      sinks.put(table.name(), histories.open(subscription));
    }
  }

  @Override
  public void stopAt(@Nullable SourcePosition position) {
    stopReading();
    limit = position;
  }

  @Override
  public ReadState advance(Duration wait) {
    if (stopCause != null) {
      throw stopCause;
    }
    if (needsNewSchema) {
      return ReadState.BEFORE_SCHEMA_CHANGE;
    }
    if (rebuild != null) {
      return advanceRebuild(rebuild, wait);
    }
    if (prefetcher == null) {
      SourcePosition from = position();
      SourcePosition until = limit;
      prefetcher = new EventPrefetcher(() -> source.read(from, until));
    }
    if (limit == null && records >= RECORDS_PER_CHECK && deferred.isEmpty()) {
      records = 0;
      if (histories.isDue()) {
        return resolveStaleTables(state);
      }
      if (!retried.containsAll(tables.dueForRetry())) {
        needsNewSchema = true;
        return ReadState.BEFORE_SCHEMA_CHANGE;
      }
    }
    DecodedRecord item = prefetcher.take(wait);
    if (item == null) {
      records = RECORDS_PER_CHECK;
      return prefetcher.hasEnded() ? end(prefetcher) : state;
    }
    records++;
    if (item.advance() == DecodedRecord.Advance.WITH_NEXT) {
      deferred.add(item);
      state = ReadState.INSIDE_TRANSACTION;
      return state;
    }
    BadEventException bad = item.bad();
    try {
      if (item.event() != null && !apply(item, item.event())) {
        if (stopCause != null) {
          return ReadState.BEFORE_BAD_RECORD;
        }
        needsNewSchema = true;
        lookAhead(prefetcher, item);
        return ReadState.BEFORE_SCHEMA_CHANGE;
      }
    } catch (BadEventException e) {
      bad = e;
    }
    if (bad != null
        && !(handleBadEvent(item, bad) && deferred.stream().allMatch(this::applyAlone))) {
      return needsNewSchema ? ReadState.BEFORE_SCHEMA_CHANGE : ReadState.BEFORE_BAD_RECORD;
    }
    for (DecodedRecord earlier : deferred) {
      cursor.advancePast(earlier.record());
    }
    deferred.clear();
    if (item.advance() != DecodedRecord.Advance.NONE) {
      cursor.advancePast(item.record());
    }
    state = ReadState.BETWEEN_TRANSACTIONS;
    return state;
  }

  @Override
  public SourcePosition position() {
    SourcePosition position = source.positionOf(cursor);
    if (!newlyWanted.isEmpty() && source.isAtOrAfter(position, checkpoint)) {
      // The log has lost the skipped events of these tables, or the stream would have stopped at
      // one.
      newlyWanted.forEach(tables.seen()::remove);
    }
    for (TableName table : retried) {
      if (!needsNewSchema && hasPassedFirstEvent(table, position)) {
        // Its events have become dead letters, or the log has lost them.
        tables.unstarted().remove(table);
        tables.seen().remove(table);
      }
    }
    return position;
  }

  @Override
  public long changeCount() {
    return changeCount;
  }

  @Override
  public void flush() {
    sinks.values().forEach(EventTableSink::flush);
    histories.saveHistories();
  }

  @Override
  public void acknowledge(SourcePosition position) {
    source.acknowledge(position);
  }

  @Override
  public void close() {
    stopReading();
    if (rebuild != null) {
      rebuild.close();
    }
    sinks.values().forEach(EventTableSink::close);
    tables.streamEnded();
    if (deadLetterCount > MAX_LOGGED_DEAD_LETTERS) {
      LOG.warn(
          "{} bad events in all went to {}.", deadLetterCount, requireNonNull(deadLetters).table());
    }
    if (needsNewSchema) {
      routes.saveSchemas();
    }
  }

  private boolean hasPassedFirstEvent(TableName table, SourcePosition position) {
    return source.isAtOrAfter(position, checkpoint)
        && tables
            .unstarted()
            .startOf(table)
            .filter(start -> !source.isAtOrAfter(start, position))
            .isPresent();
  }

  private void stopReading() {
    deferred.clear();
    if (prefetcher != null) {
      prefetcher.close();
      prefetcher = null;
    }
  }

  /**
   * At a damaged file the stream stops, so that the events before it commit. Any other failure is
   * thrown, as it may have corrupted those events.
   */
  private ReadState end(EventPrefetcher ended) {
    Throwable failure = ended.failure().orElse(null);
    if (failure instanceof FirnException.NeedsDecision damage) {
      stopCause = damage;
      return ReadState.BEFORE_BAD_RECORD;
    }
    if (failure != null) {
      throw ParallelTasks.unchecked(failure);
    }
    return resolveStaleTables(ReadState.AT_LIMIT);
  }

  /**
   * Rebuilds or parks the stale tables, now that the log has been read far enough to judge them.
   */
  private ReadState resolveStaleTables(ReadState otherwise) {
    rebuild = histories.rebuild().orElse(null);
    if (rebuild != null) {
      return ReadState.INSIDE_TRANSACTION;
    }
    // One failure carries all the tables, so that a single new plan parks them.
    for (TableOutOfSyncException stop : histories.stops()) {
      if (stopCause == null) {
        stopCause = stop;
      } else {
        stopCause.addSuppressed(stop);
      }
    }
    return stopCause != null ? ReadState.BEFORE_BAD_RECORD : otherwise;
  }

  private ReadState advanceRebuild(TableRebuild running, Duration wait) {
    if (running.advance(wait)) {
      return ReadState.INSIDE_TRANSACTION;
    }
    running.close();
    rebuild = null;
    changeCount += running.changes();
    return ReadState.BETWEEN_TRANSACTIONS;
  }

  /** Whether an event fits its table's schema. Stops the stream if no wider one would fit it. */
  private boolean fits(Route route, DecodedRecord item, ChangeEvent event) {
    SchemaInferrer inferrer = requireNonNull(route.inferrer());
    if (inferrer.fits(event)) {
      return true;
    }
    String refusal = inferrer.refusal(event);
    if (refusal != null) {
      String reason = "at " + item.record().location() + " " + refusal;
      stopCause = TableOutOfSyncException.permanent(route.table(), reason);
    }
    return false;
  }

  /** Returns false, and writes nothing, if the event needs a wider schema or stops the stream. */
  private boolean apply(DecodedRecord item, ChangeEvent event) {
    if (event.kind() == ChangeEvent.Kind.TRUNCATE) {
      List<EventTableSink> affected = histories.affectedBy(event, item.record());
      for (EventTableSink sink : affected) {
        if (!fits(routes.route(sink.table().name()), item, event)) {
          return false;
        }
      }
      histories.apply(event, item.record());
      changeCount += affected.size();
      return true;
    }
    Route route = routes.route(event.table());
    if (route.inferrer() == null && event.kind() != ChangeEvent.Kind.TOMBSTONE) {
      routes.skipped(route.table());
    }
    SchemaInferrer inferrer = route.inferrerFor(item, event);
    if (inferrer != null) {
      ChangeEvent identified = inferrer.identify(event);
      if (!fits(route, item, identified)) {
        return false;
      }
      EventTableSink sink = requireNonNull(route.sink());
      if (event.hasNoRow() || histories.admits(sink, event, item.record())) {
        sink.write(identified, item.bytes());
        changeCount++;
      }
    }
    if (event.context().snapshot() == EventContext.SnapshotMarker.LAST) {
      histories.snapshotEnded(event, item.record());
    }
    return true;
  }

  /** Applies the delete of a change of key whose insert is bad. Returns false if it must stop. */
  private boolean applyAlone(DecodedRecord item) {
    ChangeEvent event = item.event();
    try {
      String reason = "it starts a change of key whose insert is bad";
      return event == null
          || apply(item, event)
          || handleBadEvent(item, new BadEventException(event.table(), reason));
    } catch (BadEventException bad) {
      return handleBadEvent(item, bad);
    }
  }

  private void lookAhead(EventPrefetcher items, DecodedRecord first) {
    Duration time = limit == null ? LIVE_LOOK_AHEAD : BOUNDED_LOOK_AHEAD;
    long deadline = System.nanoTime() + time.toNanos();
    int quiet = 0;
    for (DecodedRecord item = first;
        item != null && quiet < MAX_QUIET_RECORDS;
        item = System.nanoTime() - deadline < 0 ? items.take(time.dividedBy(10)) : null) {
      quiet++;
      try {
        ChangeEvent event = item.event();
        SchemaInferrer inferrer =
            event == null ? null : routes.route(event.table()).inferrerFor(item, event);
        if (event != null
            && inferrer != null
            && !inferrer.fits(event)
            && inferrer.refusal(event) == null) {
          inferrer.learn(event);
          quiet = 0;
        }
      } catch (BadEventException e) {
        LOG.debug("The next round meets a bad event at {}", item.record().location());
      }
    }
  }

  /** Parks the event's table. If that is not known, any table may lack the event, so all stop. */
  private void stopAtBadEvent(@Nullable Route route, LogRecord record, BadEventException bad) {
    String setAside =
        "to set such events aside and go on, add on-bad-event: dead-letter under source";
    String remedy;
    if (bad.isTemporary()) {
      remedy = "The table goes on from there once it can";
    } else if (route == null) {
      remedy = "Mend the cause; or, " + setAside;
    } else {
      remedy =
          "Leave the event where it is, as the other tables read past it. Mend the table's rule;"
              + " or, "
              + setAside
              + ", and then send the right event anew";
    }
    String reason =
        "%s: %s. The events before it are in the lake. %s."
            .formatted(record.location(), bad.reason(), remedy);
    if (route == null) {
      stopCause = new FirnException.NeedsDecision(reason);
    } else if (route.sink() != null) {
      stopCause = new TableUnavailableException(route.table(), reason);
    } else {
      // The first start is kept, by which it shows if the log has since lost some of the events.
      SourcePosition start =
          tables.unstarted().startOf(route.table()).orElseGet(() -> firstStartOf(route.table()));
      tables.unstarted().add(route.table(), start, reason, bad.isTemporary());
      tables.seen().add(route.table());
      needsNewSchema = true;
    }
  }

  /** Before all of the log, if that may have lost events which were skipped for lack of a rule. */
  private SourcePosition firstStartOf(TableName table) {
    return tables.seen().contains(table) && !source.isComplete()
        ? EventPositions.BEFORE_ANY_LOG
        : source.positionOf(cursor);
  }

  /** Returns false if the stream must stop at a bad event. */
  private boolean handleBadEvent(DecodedRecord item, BadEventException bad) {
    LogRecord record = item.record();
    TableName table = bad.table().orElse(null);
    Route route = table == null || tables.isDeadLetterTable(table) ? null : routes.route(table);
    if (route != null
        && (route.inferrer() == null || (route.sink() != null && route.sink().has(record)))) {
      return true;
    }
    EventTableSink sink = deadLetters == null ? null : sinks.get(deadLetters.table());
    if (deadLetters == null || sink == null || bad.isTemporary()) {
      stopAtBadEvent(route, record, bad);
      return false;
    }
    // A replayed table may reject an event that was skipped when the dead letters passed it.
    if (route != null || !sink.has(record)) {
      sink.write(deadLetters.toEvent(record, bad), item.bytes());
      changeCount++;
      if (deadLetterCount++ < MAX_LOGGED_DEAD_LETTERS) {
        LOG.warn("{}: {}. It goes to {}.", record.location(), bad.reason(), deadLetters.table());
      }
    }
    return true;
  }
}
