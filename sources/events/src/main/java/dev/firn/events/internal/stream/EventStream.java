package dev.firn.events.internal.stream;

import static java.util.Objects.requireNonNull;

import dev.firn.catalog.FirnException;
import dev.firn.catalog.concurrent.ParallelTasks;
import dev.firn.events.format.BadEventException;
import dev.firn.events.format.ChangeEvent;
import dev.firn.events.format.EventContext;
import dev.firn.events.internal.stream.TableRoutes.Route;
import dev.firn.events.log.LogCursor;
import dev.firn.events.log.RecordLog;
import dev.firn.events.log.TopicOffsets;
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
import java.util.Set;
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

  /** A busy stream without a limit checks for stale tables after so many records. */
  private static final int RECORDS_PER_CHECK = 1024;

  private final EventLogSource source;
  private final InferredTables tables;

  private final LogCursor cursor;
  private final Map<TableName, EventTableSink> sinks = new HashMap<>();
  private final TableRoutes routes;

  private final FirstEventSearch search;
  private final BadEventHandler badEvents;

  /** As the stream began. */
  private final Set<String> unreadableTopics;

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

  /**
   * @param deadLetters where bad events go; if null, the stream stops at them
   */
  public EventStream(
      EventLogSource source,
      SourcePosition from,
      SourcePosition checkpoint,
      List<TableSubscription> subscriptions,
      InferredTables tables,
      @Nullable DeadLetterTable deadLetters) {
    this.source = source;
    this.tables = tables;
    this.cursor = source.cursor(from);
    this.unreadableTopics = source.unreadableTopics().keySet();
    this.search = new FirstEventSearch(source, tables, from, checkpoint);
    this.routes = new TableRoutes(tables, sinks, search.retried());
    this.badEvents = new BadEventHandler(source, tables, routes, sinks, deadLetters);
    this.histories = new TableHistoryTracker(source, tables, this::position);
    for (TableSubscription subscription : subscriptions) {
      EventTable table = (EventTable) subscription.projection().table();
      tables.put(table.name(), table.schema());
      tables.unstarted().remove(table.name());
      sinks.put(table.name(), histories.open(subscription));
    }
    if (source.cursor(checkpoint) instanceof TopicOffsets offsets) {
      tables.topics().addCheckpoint(offsets);
    }
    tables.streamStarted(sinks.keySet());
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
      if (!search.retried().containsAll(tables.dueForRetry())
          || source.isTopicBack()
          || hasLostTopic()
          || search.giveUpAt(position())) {
        return stopForNewPlan();
      }
    }
    if (tables.isLent() && tables.deadLetterBacklog().isFull()) {
      return stopForNewPlan();
    }

    DecodedRecord item = prefetcher.take(wait);
    if (item == null) {
      records = RECORDS_PER_CHECK;
      return prefetcher.hasEnded() ? end(prefetcher) : state;
    }
    records++;
    if (item.record() instanceof TopicOffsets.Entry entry && entry.message() == null) {
      stopWith(whyNotSkipTo(entry));
      if (stopCause != null) {
        return ReadState.BEFORE_BAD_RECORD;
      }
    }
    tables.topics().add(item);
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
    return source.positionOf(cursor);
  }

  @Override
  public long changeCount() {
    return changeCount + badEvents.deadLetterCount();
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
    badEvents.logTotal();
    if (needsNewSchema) {
      routes.saveSchemas();
    }
  }

  private ReadState stopForNewPlan() {
    needsNewSchema = true;
    return ReadState.BEFORE_SCHEMA_CHANGE;
  }

  /** The reader has left such a topic where it was, which may be short of the checkpoint. */
  private boolean hasLostTopic() {
    return !unreadableTopics.containsAll(source.unreadableTopics().keySet());
  }

  /**
   * A reader skips an unreadable topic up to where the lake is. A table may pass those records only
   * if it is known that none of them is its own.
   */
  private List<? extends RuntimeException> whyNotSkipTo(TopicOffsets.Entry entry) {
    RecordLog.Trouble trouble = source.unreadableTopics().get(entry.topic().name());
    if (trouble == null) {
      return List.of();
    }
    Set<TableName> owners = source.tablesOfTopic(entry.topic().name());
    if (owners.isEmpty() || !tables.topics().isNotedUntil(entry)) {
      return List.of(trouble.stoppingAll());
    }
    List<TableUnavailableException> waits = new ArrayList<>();
    sinks.forEach(
        (table, sink) -> {
          TopicOffsets from = (TopicOffsets) source.cursor(sink.position());
          if (!from.has(entry)
              && (owners.contains(table) || !tables.topics().isNotedSince(from, entry))) {
            String reason = trouble.text() + " The table may have events there.";
            waits.add(new TableUnavailableException(table, reason));
          }
        });
    return waits;
  }

  /** One failure carries all the tables, so that a single new plan parks them. */
  private void stopWith(List<? extends RuntimeException> causes) {
    for (RuntimeException cause : causes) {
      if (stopCause == null) {
        stopCause = cause;
      } else {
        stopCause.addSuppressed(cause);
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
    return hasLostTopic() || search.giveUpAt(position())
        ? stopForNewPlan()
        : resolveStaleTables(ReadState.AT_LIMIT);
  }

  /**
   * Rebuilds or parks the stale tables, now that the log has been read far enough to judge them.
   */
  private ReadState resolveStaleTables(ReadState otherwise) {
    if (limit == null && source.canBeReadTwice() && histories.leaveRebuildsToSecondReader()) {
      return stopForNewPlan();
    }
    rebuild = histories.rebuild().orElse(null);
    if (rebuild != null) {
      return ReadState.INSIDE_TRANSACTION;
    }
    stopWith(histories.stops());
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

  /** Returns false if the stream must stop at a bad event. */
  private boolean handleBadEvent(DecodedRecord item, BadEventException bad) {
    BadEventHandler.Outcome outcome = badEvents.handle(item, bad, cursor);
    if (outcome instanceof BadEventHandler.Stops stops) {
      stopWith(stops.causes());
    }
    needsNewSchema |= outcome instanceof BadEventHandler.NeedsPlan;
    return outcome instanceof BadEventHandler.Passed;
  }
}
