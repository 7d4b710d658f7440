package dev.firn.engine.internal.events;

import static java.util.Objects.requireNonNull;

import dev.firn.catalog.internal.Concurrently;
import dev.firn.engine.internal.events.format.BadEvent;
import dev.firn.engine.internal.events.format.ChangeEvent;
import dev.firn.engine.internal.events.format.Moment;
import dev.firn.engine.internal.events.log.Cursor;
import dev.firn.engine.internal.events.log.Offsets;
import dev.firn.engine.internal.events.shape.EventTable;
import dev.firn.engine.internal.events.shape.Learner;
import dev.firn.engine.internal.source.OutOfStep;
import dev.firn.engine.internal.source.TableName;
import dev.firn.writer.internal.Origin;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Collectors;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Replaces the rows of stale tables: it empties them, and reads the log again from each one's
 * {@link FreshStart} to where the stream stands. To the engine all of that is one transaction.
 */
final class TableRebuild implements AutoCloseable {
  private static final Logger LOG = LoggerFactory.getLogger(TableRebuild.class);

  /** Kafka is taken to keep a record at least so long. */
  private static final Duration LEAST_RETENTION = Duration.ofMinutes(5);

  private record Target(TableSink sink, TableHistory history, Learner learner, Cursor started) {}

  private final Map<TableName, Target> targets = new HashMap<>();

  /** The tables whose start a file must still have, and that has not been met yet. */
  private final Set<TableName> unmet = new HashSet<>();

  /** By partition, the tables whose start its first record must precede, as it has lost some. */
  private final Map<Lane, List<TableName>> unproven = new HashMap<>();

  /** The items that the next one stands for too. */
  private final List<Item> joined = new ArrayList<>();

  private final Cursor until;
  private final ReadAhead items;
  private long changes;

  /**
   * @param position where the stream stands
   * @throws OutOfStep if the log no longer has a table's events since its start
   */
  TableRebuild(EventStream.Reading reading, List<TableSink> sinks, String position) {
    until = reading.cursor(position);
    String logStart = reading.start();
    String from = position;
    for (TableSink sink : sinks) {
      EventTable table = sink.table();
      TableHistory history = requireNonNull(sink.history());
      FreshStart start = history.start();
      Learner learner = new Learner(table.name(), table.shape(), table.rule(), false);
      targets.put(
          table.name(), new Target(sink, history, learner, reading.cursor(start.position())));
      if (start.mark().lane().isPartition()) {
        from = rewind(from, table.name(), history, logStart);
      } else {
        unmet.add(table.name());
        String own = reading.covers(start.position(), logStart) ? start.position() : logStart;
        from = reading.covers(from, own) ? own : from;
      }
    }
    for (TableSink sink : sinks) {
      LOG.info(
          "Replacing the rows of {} with those since {}.",
          sink.table().name(),
          requireNonNull(sink.history()).start().place());
      sink.truncate(new Origin(System.currentTimeMillis() * 1000, null, null, null));
    }
    String first = from;
    items = new ReadAhead(() -> reading.open(first, position));
  }

  /** Takes a record. Returns false once the tables have all their rows. */
  boolean advance(Duration wait) {
    Item item = items.take(wait);
    if (item == null && !items.hasEnded()) {
      return true;
    }
    // Standard input is read without a bound.
    if (item != null && until.has(item.record())) {
      take(item);
      return true;
    }
    if (item == null && items.failure().isPresent()) {
      throw Concurrently.unchecked(items.failure().get());
    }
    if (!unmet.isEmpty()) {
      throw lost(unmet.iterator().next());
    }
    if (!unproven.isEmpty()) {
      throw lost(unproven.values().iterator().next().get(0));
    }
    targets.values().forEach(target -> target.history.replaced());
    return false;
  }

  long changes() {
    return changes;
  }

  @Override
  public void close() {
    items.close();
  }

  private void take(Item item) {
    ChangeEvent event = item.event();
    if (event != null && event.kind() != ChangeEvent.Kind.TOMBSTONE && !unproven.isEmpty()) {
      for (TableName table : unproven.getOrDefault(Lane.of(item.record()), List.of())) {
        Moment start = requireNonNull(targets.get(table)).history.start().mark().moment();
        if (!event.context().moment().isBefore(start)) {
          throw lost(table);
        }
      }
      unproven.remove(Lane.of(item.record()));
    }
    if (item.step() == Item.Step.PASS_INSIDE) {
      joined.add(item);
      return;
    }
    if (!apply(item)) {
      joined.forEach(this::apply);
    }
    joined.clear();
  }

  /** Returns false for a bad event, which was set aside when it was first read. */
  private boolean apply(Item item) {
    ChangeEvent event = item.event();
    Target target = event == null ? null : targets.get(event.table());
    if (event == null || target == null) {
      return true;
    }
    if (unmet.contains(event.table())
        && target.history.start().place().equals(item.record().place())) {
      unmet.remove(event.table());
    }
    boolean wanted =
        switch (event.kind()) {
          case TRUNCATE, RESHARD -> false;
          case TOMBSTONE -> target.learner.isKeyedBy(event);
          default ->
              target.history.isSinceStart(
                  event, Lane.of(item.record()), target.started.has(item.record()));
        };
    if (!wanted) {
      return true;
    }
    try {
      event = target.learner.identify(event);
      if (!target.learner.fits(event)) {
        throw OutOfStep.forGood(
            event.table(), item.record().place() + " has columns that it has never had");
      }
    } catch (BadEvent bad) {
      return false;
    }
    target.sink.write(event, item.bytes());
    changes++;
    return true;
  }

  /** Moves a position back to a table's start, in only those topics that have its rows. */
  private String rewind(String position, TableName table, TableHistory history, String logStart) {
    Offsets started = Offsets.parse(Positions.inLog(history.start().position()));
    Offsets kept = Offsets.parse(Positions.inLog(logStart));
    Set<String> topics = history.lanes().stream().map(Lane::topic).collect(Collectors.toSet());
    // A start in the table's own topic is older than the events since, and has just been read.
    EventMark start = history.start().mark();
    boolean mayBeTrimmed =
        history.start().rewinds()
            && !topics.contains(start.lane().topic())
            && System.currentTimeMillis() - start.moment().millis() > LEAST_RETENTION.toMillis();
    Offsets from = Offsets.parse("");
    for (Offsets.Entry entry : Offsets.parse(Positions.inLog(position)).entries().toList()) {
      long next = entry.next();
      if (topics.contains(entry.topic().name()) || topics.isEmpty()) {
        long first = kept.get(entry.topic(), entry.partition());
        long own = started.get(entry.topic(), entry.partition());
        if (own < first && history.lanes().contains(Lane.of(entry))) {
          throw lost(table);
        }
        if (mayBeTrimmed
            && first > 0
            && (history.hasUnknownPast() || history.lanes().contains(Lane.of(entry)))) {
          unproven.computeIfAbsent(Lane.of(entry), unused -> new ArrayList<>()).add(table);
        }
        next = Math.min(next, history.start().rewinds() ? first : Math.max(first, own));
      }
      from.pass(new Offsets.Entry(null, entry.topic(), entry.partition(), next));
    }
    return Positions.of(Positions.generationOf(position), from.toString());
  }

  private static OutOfStep lost(TableName table) {
    return WholeTableEvents.needsSnapshot(
        table,
        "the log no longer has all its events since the snapshot or truncation that is to replace"
            + " its rows");
  }
}
