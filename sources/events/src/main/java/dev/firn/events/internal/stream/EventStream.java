package dev.firn.events.internal.stream;

import static java.util.Objects.requireNonNull;

import dev.firn.catalog.FirnException;
import dev.firn.catalog.concurrent.ParallelTasks;
import dev.firn.events.format.BadEventException;
import dev.firn.events.format.ChangeEvent;
import dev.firn.events.format.EventContext;
import dev.firn.events.log.LogCursor;
import dev.firn.events.log.LogRecord;
import dev.firn.events.schema.DeadLetterTable;
import dev.firn.events.schema.EventTable;
import dev.firn.events.schema.InferredSchema;
import dev.firn.events.schema.SchemaInferrer;
import dev.firn.source.ChangeStream;
import dev.firn.source.SourcePosition;
import dev.firn.source.TableOutOfSyncException;
import dev.firn.source.TableSubscription;
import dev.firn.source.config.TableRule;
import dev.firn.source.table.TableName;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * A feed of events as a change stream, in which each record is a transaction.
 *
 * <p>It stops before an event that its table's shape does not hold. It then reads on for a while
 * only to learn, so that the next round has the shapes of many events to come.
 */
public final class EventStream implements ChangeStream {
  private static final Logger LOG = LoggerFactory.getLogger(EventStream.class);

  /** The look ahead ends after so many records that teach nothing, or when its time is up. */
  private static final int MAX_QUIET_RECORDS = 10_000;

  private static final Duration BOUNDED_LOOK_AHEAD = Duration.ofSeconds(10);
  private static final Duration LIVE_LOOK_AHEAD = Duration.ofMillis(300);
  private static final int MAX_LOGGED_DEAD_LETTERS = 10;

  /** A busy stream without a limit looks for tables to settle after so many records. */
  private static final int RECORDS_PER_CHECK = 1024;

  /** The log as one stream sees it. */
  public interface LogAccess {
    LogCursor cursor(String position);

    String position(LogCursor cursor);

    /** Called on the thread that is to use the feed. */
    EventReader open(String from, @Nullable String until);

    void acknowledge(String position);

    boolean covers(String position, String other);

    /** The earliest position that the log has now. */
    String start();

    /** Where the log ends now. */
    String end();
  }

  /**
   * Where a table's events go.
   *
   * @param inferrer null if they are skipped
   * @param sink null also while the table is yet to be described
   */
  private record Route(
      TableName table, @Nullable SchemaInferrer inferrer, @Nullable EventTableSink sink) {}

  private final LogAccess reading;
  private final InferredTables tables;
  private final @Nullable DeadLetterTable deadLetters;
  private final LogCursor cursor;
  private final Map<TableName, EventTableSink> sinks = new HashMap<>();
  private final Map<TableName, Route> routes = new HashMap<>();
  private final Set<TableName> skippedTables = new HashSet<>();

  /** The items that the next one stands for too. */
  private final List<DecodedRecord> deferred = new ArrayList<>();

  private final TableHistoryTracker histories;
  private final boolean replayable;
  private @Nullable TableRebuild rebuild;
  private long records;
  private @Nullable Route lastRoute;
  private @Nullable EventPrefetcher prefetcher;
  private @Nullable String limit;
  private @Nullable RuntimeException stopCause;
  private boolean needsNewSchema;
  private ReadState place = ReadState.BETWEEN_TRANSACTIONS;
  private long changeCount;
  private long deadLetterCount;

  /** Without dead letters, it stops at a bad event. */
  public EventStream(
      LogAccess reading,
      String from,
      List<TableSubscription> subscriptions,
      InferredTables tables,
      Optional<DeadLetterTable> deadLetters) {
    this.reading = reading;
    this.tables = tables;
    this.deadLetters = deadLetters.orElse(null);
    this.cursor = reading.cursor(from);
    this.replayable = tables.isReplayable();
    this.histories = new TableHistoryTracker(reading, tables, cursor);
    for (TableSubscription subscription : subscriptions) {
      EventTable table = (EventTable) subscription.projection().table();
      tables.put(table.name(), table.schema());
      sinks.put(table.name(), histories.open(subscription));
    }
  }

  @Override
  public void stopAt(@Nullable SourcePosition position) {
    stopReading();
    limit = position == null ? null : position.text();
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
      String from = position().text();
      String until = limit;
      prefetcher = new EventPrefetcher(() -> reading.open(from, until));
    }
    if (limit == null && records >= RECORDS_PER_CHECK && deferred.isEmpty()) {
      records = 0;
      if (histories.isDue()) {
        return resolveStaleTables(place);
      }
    }
    DecodedRecord item = prefetcher.take(wait);
    if (item == null) {
      records = RECORDS_PER_CHECK;
      return prefetcher.hasEnded() ? end(prefetcher) : place;
    }
    records++;
    if (item.advance() == DecodedRecord.Advance.WITH_NEXT) {
      deferred.add(item);
      place = ReadState.INSIDE_TRANSACTION;
      return place;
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
      return ReadState.BEFORE_BAD_RECORD;
    }
    for (DecodedRecord earlier : deferred) {
      cursor.advancePast(earlier.record());
    }
    deferred.clear();
    if (item.advance() != DecodedRecord.Advance.NONE) {
      cursor.advancePast(item.record());
    }
    place = ReadState.BETWEEN_TRANSACTIONS;
    return place;
  }

  @Override
  public SourcePosition position() {
    return new SourcePosition(reading.position(cursor));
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
    reading.acknowledge(position.text());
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
    for (Route route : routes.values()) {
      InferredSchema shape =
          needsNewSchema && route.inferrer != null ? route.inferrer.schema() : InferredSchema.EMPTY;
      if (!shape.equals(InferredSchema.EMPTY)) {
        if (!tables.knows(route.table)) {
          new EventTable(route.table, shape, tables.rule(route.table).orElseThrow())
              .warnIfKeyless();
        }
        tables.put(route.table, shape);
      }
    }
  }

  private void stopReading() {
    deferred.clear();
    if (prefetcher != null) {
      prefetcher.close();
      prefetcher = null;
    }
  }

  /** What was read before a damaged file is committed. Other failures may have spoilt it. */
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

  /** Rebuilds or stops the tables that have waited for the log to be read this far. */
  private ReadState resolveStaleTables(ReadState otherwise) {
    rebuild = histories.rebuild().orElse(null);
    if (rebuild != null) {
      return ReadState.INSIDE_TRANSACTION;
    }
    stopAll(histories.stops());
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

  /** One new round parks them all. */
  private void stopAll(List<TableOutOfSyncException> stops) {
    for (TableOutOfSyncException stop : stops) {
      if (stopCause == null) {
        stopCause = stop;
      } else {
        stopCause.addSuppressed(stop);
      }
    }
  }

  /** Sets the obstacle if no shape would take an event that does not fit. */
  private void stopIfRefused(Route route, DecodedRecord item, ChangeEvent event) {
    String refusal = requireNonNull(route.inferrer).refusal(event);
    if (refusal != null) {
      stopCause =
          TableOutOfSyncException.permanent(
              route.table, "at " + item.record().location() + " " + refusal);
    }
  }

  /**
   * Returns false, and writes nothing, if the event needs another shape or has set the obstacle.
   */
  private boolean apply(DecodedRecord item, ChangeEvent event) {
    if (event.kind() == ChangeEvent.Kind.TRUNCATE) {
      List<EventTableSink> affected = histories.affectedBy(event, item.record());
      for (EventTableSink sink : affected) {
        Route route = route(sink.table().name());
        if (!requireNonNull(route.inferrer).fits(event)) {
          stopIfRefused(route, item, event);
          return false;
        }
      }
      histories.apply(event, item.record());
      changeCount += affected.size();
      return true;
    }
    Route route = route(event.table());
    SchemaInferrer learner = inferrerFor(route, item, event);
    if (learner != null) {
      ChangeEvent identified = learner.identify(event);
      if (!learner.fits(identified)) {
        stopIfRefused(route, item, event);
        return false;
      }
      EventTableSink sink = requireNonNull(route.sink);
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
      return event == null
          || apply(item, event)
          || handleBadEvent(
              item,
              new BadEventException(
                  event.table(), "it starts a change of key whose insert is bad"));
    } catch (BadEventException bad) {
      return handleBadEvent(item, bad);
    }
  }

  /** The learner of an event's table, unless the event is to be skipped. */
  private @Nullable SchemaInferrer inferrerFor(Route route, DecodedRecord item, ChangeEvent event) {
    if (route.inferrer == null) {
      if (!needsNewSchema
          && event.kind() != ChangeEvent.Kind.TOMBSTONE
          && skippedTables.add(route.table)
          && tables.seen().add(route.table)
          && !tables.knows(route.table)) {
        LOG.info("Skipping the events of {}, which no rule under tables matches.", route.table);
      }
      return null;
    }
    boolean skips =
        route.sink != null
            ? item.advance() != DecodedRecord.Advance.NONE && route.sink.has(item.record())
            : event.hasNoRow();
    return skips || (event.kind() == ChangeEvent.Kind.TOMBSTONE && !route.inferrer.isKeyedBy(event))
        ? null
        : route.inferrer;
  }

  @SuppressWarnings("ReferenceEquality") // only spares a look-up
  private Route route(TableName table) {
    if (lastRoute == null || lastRoute.table != table) {
      Route route = routes.computeIfAbsent(table, this::newRoute);
      lastRoute = route.table == table ? route : new Route(table, route.inferrer, route.sink);
    }
    return lastRoute;
  }

  private Route newRoute(TableName table) {
    if (deadLetters != null && table.equals(deadLetters.table())) {
      throw new BadEventException("it names the table of dead letters");
    }
    EventTableSink sink = sinks.get(table);
    TableRule rule = tables.rule(table).orElse(null);
    if (sink != null) {
      tables.seen().add(table);
    }
    // A table that is known and has no sink is parked.
    boolean skipped = rule == null || (sink == null && tables.knows(table));
    return new Route(
        table,
        skipped
            ? null
            : new SchemaInferrer(
                table,
                tables.schema(table),
                requireNonNull(rule),
                replayable,
                tables.options().rescuesConflicts()),
        sink);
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
        SchemaInferrer learner =
            event == null ? null : inferrerFor(route(event.table()), item, event);
        if (learner != null
            && !learner.fits(requireNonNull(event))
            && learner.refusal(event) == null) {
          learner.learn(event);
          quiet = 0;
        }
      } catch (BadEventException e) {
        LOG.debug("The next round meets a bad event at {}", item.record().location());
      }
    }
  }

  /** Returns false if the stream must stop at a bad event. */
  private boolean handleBadEvent(DecodedRecord item, BadEventException bad) {
    LogRecord record = item.record();
    Route route =
        bad.table()
            .filter(table -> deadLetters == null || !table.equals(deadLetters.table()))
            .map(this::route)
            .orElse(null);
    if (route != null
        && (route.inferrer == null || (route.sink != null && route.sink.has(record)))) {
      return true;
    }
    EventTableSink sink = deadLetters == null ? null : sinks.get(deadLetters.table());
    if (deadLetters == null || sink == null) {
      stopCause =
          new FirnException.NeedsDecision(
              "%s: %s. The events before it are in the lake. Mend the cause; or, to set such events aside and go on, add on-bad-event: dead-letter under source."
                  .formatted(record.location(), bad.reason()));
      return false;
    }
    // A table that is replayed may find fault with an event that nobody wanted before.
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
