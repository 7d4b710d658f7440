package dev.firn.engine.internal.events;

import static java.util.Objects.requireNonNull;

import dev.firn.catalog.FirnException;
import dev.firn.catalog.internal.Concurrently;
import dev.firn.engine.internal.events.format.BadEvent;
import dev.firn.engine.internal.events.format.ChangeEvent;
import dev.firn.engine.internal.events.format.EventContext;
import dev.firn.engine.internal.events.log.Cursor;
import dev.firn.engine.internal.events.log.LogRecord;
import dev.firn.engine.internal.events.shape.EventTable;
import dev.firn.engine.internal.events.shape.Learner;
import dev.firn.engine.internal.events.shape.Shape;
import dev.firn.engine.internal.settings.TableRule;
import dev.firn.engine.internal.source.ChangeStream;
import dev.firn.engine.internal.source.OutOfStep;
import dev.firn.engine.internal.source.SourcePosition;
import dev.firn.engine.internal.source.Subscription;
import dev.firn.engine.internal.source.TableName;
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
final class EventStream implements ChangeStream {
  private static final Logger LOG = LoggerFactory.getLogger(EventStream.class);

  /** The look ahead ends after so many records that teach nothing, or when its time is up. */
  private static final int QUIET_RECORDS = 10_000;

  private static final Duration LONG_LOOK = Duration.ofSeconds(10);
  private static final Duration SHORT_LOOK = Duration.ofMillis(300);
  private static final int LETTERS_LOGGED = 10;

  /** A busy stream without a limit looks for tables to settle after so many records. */
  private static final int RECORDS_PER_LOOK = 1024;

  /** The log as one stream sees it. */
  interface Reading {
    Cursor cursor(String position);

    String position(Cursor cursor);

    /** Called on the thread that is to use the feed. */
    Feed open(String from, @Nullable String until);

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
   * @param learner null if they are skipped
   * @param sink null also while the table is yet to be described
   */
  private record Route(TableName table, @Nullable Learner learner, @Nullable TableSink sink) {}

  private final Reading reading;
  private final LearnedTables tables;
  private final @Nullable DeadLetters deadLetters;
  private final Cursor cursor;
  private final Map<TableName, TableSink> sinks = new HashMap<>();
  private final Map<TableName, Route> routes = new HashMap<>();
  private final Set<TableName> passed = new HashSet<>();

  /** The items that the next one stands for too. */
  private final List<Item> joined = new ArrayList<>();

  private final WholeTableEvents wholeTables;
  private final boolean replayable;
  private @Nullable TableRebuild rebuild;
  private long records;
  private @Nullable Route last;
  private @Nullable ReadAhead ahead;
  private @Nullable String limit;
  private @Nullable RuntimeException obstacle;
  private boolean outgrown;
  private Place place = Place.BETWEEN_TRANSACTIONS;
  private long changes;
  private long letters;

  /** Without dead letters, it stops at a bad event. */
  EventStream(
      Reading reading,
      String from,
      List<Subscription> subscriptions,
      LearnedTables tables,
      Optional<DeadLetters> deadLetters) {
    this.reading = reading;
    this.tables = tables;
    this.deadLetters = deadLetters.orElse(null);
    this.cursor = reading.cursor(from);
    this.replayable = tables.isReplayable();
    this.wholeTables = new WholeTableEvents(reading, tables, cursor);
    for (Subscription subscription : subscriptions) {
      EventTable table = (EventTable) subscription.projection().table();
      tables.put(table.name(), table.shape());
      sinks.put(table.name(), wholeTables.open(subscription));
    }
  }

  @Override
  public void stopAt(@Nullable SourcePosition position) {
    stopReading();
    limit = position == null ? null : position.text();
  }

  @Override
  public Place advance(Duration wait) {
    if (obstacle != null) {
      throw obstacle;
    }
    if (outgrown) {
      return Place.BEFORE_NEW_SHAPE;
    }
    if (rebuild != null) {
      return advanceRebuild(rebuild, wait);
    }
    if (ahead == null) {
      String from = position().text();
      String until = limit;
      ahead = new ReadAhead(() -> reading.open(from, until));
    }
    if (limit == null && records >= RECORDS_PER_LOOK && joined.isEmpty()) {
      records = 0;
      if (wholeTables.isDue()) {
        return settle(place);
      }
    }
    Item item = ahead.take(wait);
    if (item == null) {
      records = RECORDS_PER_LOOK;
      return ahead.hasEnded() ? end(ahead) : place;
    }
    records++;
    if (item.step() == Item.Step.PASS_INSIDE) {
      joined.add(item);
      place = Place.INSIDE_TRANSACTION;
      return place;
    }
    BadEvent bad = item.bad();
    try {
      if (item.event() != null && !apply(item, item.event())) {
        if (obstacle != null) {
          return Place.BEFORE_BAD_RECORD;
        }
        outgrown = true;
        lookAhead(ahead, item);
        return Place.BEFORE_NEW_SHAPE;
      }
    } catch (BadEvent e) {
      bad = e;
    }
    if (bad != null && !(dispose(item, bad) && joined.stream().allMatch(this::applyAlone))) {
      return Place.BEFORE_BAD_RECORD;
    }
    for (Item earlier : joined) {
      cursor.pass(earlier.record());
    }
    joined.clear();
    if (item.step() != Item.Step.STAY) {
      cursor.pass(item.record());
    }
    place = Place.BETWEEN_TRANSACTIONS;
    return place;
  }

  @Override
  public SourcePosition position() {
    return new SourcePosition(reading.position(cursor));
  }

  @Override
  public long changes() {
    return changes;
  }

  @Override
  public void flush() {
    sinks.values().forEach(TableSink::flush);
    wholeTables.publish();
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
    sinks.values().forEach(TableSink::close);
    tables.streamEnded();
    if (letters > LETTERS_LOGGED) {
      LOG.warn("{} bad events in all went to {}.", letters, requireNonNull(deadLetters).table());
    }
    for (Route route : routes.values()) {
      Shape shape = outgrown && route.learner != null ? route.learner.shape() : Shape.EMPTY;
      if (!shape.equals(Shape.EMPTY)) {
        if (!tables.knows(route.table)) {
          new EventTable(route.table, shape, tables.rule(route.table).orElseThrow())
              .warnIfKeyless();
        }
        tables.put(route.table, shape);
      }
    }
  }

  private void stopReading() {
    joined.clear();
    if (ahead != null) {
      ahead.close();
      ahead = null;
    }
  }

  /** What was read before a damaged file is committed. Other failures may have spoilt it. */
  private Place end(ReadAhead ended) {
    Throwable failure = ended.failure().orElse(null);
    if (failure instanceof FirnException.NeedsDecision damage) {
      obstacle = damage;
      return Place.BEFORE_BAD_RECORD;
    }
    if (failure != null) {
      throw Concurrently.unchecked(failure);
    }
    return settle(Place.AT_LIMIT);
  }

  /** Rebuilds or stops the tables that have waited for the log to be read this far. */
  private Place settle(Place otherwise) {
    rebuild = wholeTables.rebuild().orElse(null);
    if (rebuild != null) {
      return Place.INSIDE_TRANSACTION;
    }
    stopAll(wholeTables.stops());
    return obstacle != null ? Place.BEFORE_BAD_RECORD : otherwise;
  }

  private Place advanceRebuild(TableRebuild running, Duration wait) {
    if (running.advance(wait)) {
      return Place.INSIDE_TRANSACTION;
    }
    running.close();
    rebuild = null;
    changes += running.changes();
    return Place.BETWEEN_TRANSACTIONS;
  }

  /** One new round parks them all. */
  private void stopAll(List<OutOfStep> stops) {
    for (OutOfStep stop : stops) {
      if (obstacle == null) {
        obstacle = stop;
      } else {
        obstacle.addSuppressed(stop);
      }
    }
  }

  /** Sets the obstacle if no shape would take an event that does not fit. */
  private void stopIfRefused(Route route, Item item, ChangeEvent event) {
    String refusal = requireNonNull(route.learner).refusal(event);
    if (refusal != null) {
      obstacle = OutOfStep.forGood(route.table, "at " + item.record().place() + " " + refusal);
    }
  }

  /**
   * Returns false, and writes nothing, if the event needs another shape or has set the obstacle.
   */
  private boolean apply(Item item, ChangeEvent event) {
    if (event.kind() == ChangeEvent.Kind.TRUNCATE) {
      List<TableSink> affected = wholeTables.affectedBy(event, item.record());
      for (TableSink sink : affected) {
        Route route = route(sink.table().name());
        if (!requireNonNull(route.learner).fits(event)) {
          stopIfRefused(route, item, event);
          return false;
        }
      }
      wholeTables.apply(event, item.record());
      changes += affected.size();
      return true;
    }
    Route route = route(event.table());
    Learner learner = learnerFor(route, item, event);
    if (learner != null) {
      ChangeEvent identified = learner.identify(event);
      if (!learner.fits(identified)) {
        stopIfRefused(route, item, event);
        return false;
      }
      TableSink sink = requireNonNull(route.sink);
      if (event.hasNoRow() || wholeTables.admits(sink, event, item.record())) {
        sink.write(identified, item.bytes());
        changes++;
      }
    }
    if (event.context().snapshot() == EventContext.SnapshotMarker.LAST) {
      wholeTables.snapshotEnded(event, item.record());
    }
    return true;
  }

  /** Applies the delete of a change of key whose insert is bad. Returns false if it must stop. */
  private boolean applyAlone(Item item) {
    ChangeEvent event = item.event();
    try {
      return event == null
          || apply(item, event)
          || dispose(
              item, new BadEvent(event.table(), "it starts a change of key whose insert is bad"));
    } catch (BadEvent bad) {
      return dispose(item, bad);
    }
  }

  /** The learner of an event's table, unless the event is to be skipped. */
  private @Nullable Learner learnerFor(Route route, Item item, ChangeEvent event) {
    if (route.learner == null) {
      if (!outgrown
          && event.kind() != ChangeEvent.Kind.TOMBSTONE
          && passed.add(route.table)
          && tables.met().add(route.table)
          && !tables.knows(route.table)) {
        LOG.info("Skipping the events of {}, which no rule under tables matches.", route.table);
      }
      return null;
    }
    boolean skips =
        route.sink != null
            ? item.step() != Item.Step.STAY && route.sink.has(item.record())
            : event.hasNoRow();
    return skips || (event.kind() == ChangeEvent.Kind.TOMBSTONE && !route.learner.isKeyedBy(event))
        ? null
        : route.learner;
  }

  @SuppressWarnings("ReferenceEquality") // only spares a look-up
  private Route route(TableName table) {
    if (last == null || last.table != table) {
      Route route = routes.computeIfAbsent(table, this::newRoute);
      last = route.table == table ? route : new Route(table, route.learner, route.sink);
    }
    return last;
  }

  private Route newRoute(TableName table) {
    if (deadLetters != null && table.equals(deadLetters.table())) {
      throw new BadEvent("it names the table of dead letters");
    }
    TableSink sink = sinks.get(table);
    TableRule rule = tables.rule(table).orElse(null);
    if (sink != null) {
      tables.met().add(table);
    }
    // A table that is known and has no sink is parked.
    boolean skipped = rule == null || (sink == null && tables.knows(table));
    return new Route(
        table,
        skipped
            ? null
            : new Learner(
                table,
                tables.shape(table),
                requireNonNull(rule),
                replayable,
                tables.rescuesConflicts()),
        sink);
  }

  private void lookAhead(ReadAhead items, Item first) {
    Duration time = limit == null ? SHORT_LOOK : LONG_LOOK;
    long deadline = System.nanoTime() + time.toNanos();
    int quiet = 0;
    for (Item item = first;
        item != null && quiet < QUIET_RECORDS;
        item = System.nanoTime() - deadline < 0 ? items.take(time.dividedBy(10)) : null) {
      quiet++;
      try {
        ChangeEvent event = item.event();
        Learner learner = event == null ? null : learnerFor(route(event.table()), item, event);
        if (learner != null
            && !learner.fits(requireNonNull(event))
            && learner.refusal(event) == null) {
          learner.learn(event);
          quiet = 0;
        }
      } catch (BadEvent e) {
        LOG.debug("The next round meets a bad event at {}", item.record().place());
      }
    }
  }

  /** Returns false if the stream must stop at a bad event. */
  private boolean dispose(Item item, BadEvent bad) {
    LogRecord record = item.record();
    Route route =
        bad.table()
            .filter(table -> deadLetters == null || !table.equals(deadLetters.table()))
            .map(this::route)
            .orElse(null);
    if (route != null
        && (route.learner == null || (route.sink != null && route.sink.has(record)))) {
      return true;
    }
    TableSink sink = deadLetters == null ? null : sinks.get(deadLetters.table());
    if (deadLetters == null || sink == null) {
      obstacle =
          new FirnException.NeedsDecision(
              "%s: %s. The events before it are in the lake. Mend the cause; or, to set such events aside and go on, add on-bad-event: dead-letter under source."
                  .formatted(record.place(), bad.reason()));
      return false;
    }
    // A table that is replayed may find fault with an event that nobody wanted before.
    if (route != null || !sink.has(record)) {
      sink.write(deadLetters.letter(record, bad), item.bytes());
      changes++;
      if (letters++ < LETTERS_LOGGED) {
        LOG.warn("{}: {}. It goes to {}.", record.place(), bad.reason(), deadLetters.table());
      }
    }
    return true;
  }
}
