package dev.firn.events.internal.stream;

import static java.util.Objects.requireNonNull;

import dev.firn.catalog.concurrent.ParallelTasks;
import dev.firn.columnar.batch.ChangeOrigin;
import dev.firn.events.format.BadEventException;
import dev.firn.events.format.ChangeEvent;
import dev.firn.events.format.EventTime;
import dev.firn.events.history.LogPartition;
import dev.firn.events.history.PartitionTime;
import dev.firn.events.history.TableHistory;
import dev.firn.events.history.TableReset;
import dev.firn.events.log.EventPositions;
import dev.firn.events.log.LogCursor;
import dev.firn.events.log.RecordLog;
import dev.firn.events.log.TopicOffsets;
import dev.firn.events.schema.EventTable;
import dev.firn.events.schema.SchemaInferrer;
import dev.firn.source.SourcePosition;
import dev.firn.source.TableOutOfSyncException;
import dev.firn.source.TableUnavailableException;
import dev.firn.source.table.TableName;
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
 * {@link TableReset} to the stream's position. To the engine all of that is one transaction.
 */
final class TableRebuild implements AutoCloseable {
  private static final Logger LOG = LoggerFactory.getLogger(TableRebuild.class);

  /** Kafka is taken to keep a record at least so long. */
  private static final Duration MIN_RETENTION = Duration.ofMinutes(5);

  private record Target(
      EventTableSink sink, TableHistory history, SchemaInferrer inferrer, LogCursor started) {}

  private final Map<TableName, Target> targets = new HashMap<>();

  /** For files: the tables whose reset has not been read again yet. It may be gone from the log. */
  private final Set<TableName> startNotSeen = new HashSet<>();

  /**
   * For Kafka partitions that have lost records: the tables whose reset must be later than the
   * partition's first record, or some of their events may be gone.
   */
  private final Map<LogPartition, List<TableName>> startNotProven = new HashMap<>();

  /** The delete of a change of key, and what followed it, until the insert has been applied. */
  private final List<DecodedRecord> deferred = new ArrayList<>();

  private final EventLogSource source;
  private final LogCursor until;
  private final EventPrefetcher items;
  private long changes;

  /**
   * @param position where the stream stands
   * @throws TableOutOfSyncException if the log no longer has a table's events since its reset
   */
  TableRebuild(EventLogSource source, List<EventTableSink> sinks, SourcePosition position) {
    this.source = source;
    until = source.cursor(position);
    SourcePosition logStart = source.logState().orElseThrow().start();
    SourcePosition from = position;
    for (EventTableSink sink : sinks) {
      EventTable table = sink.table();
      TableHistory history = requireNonNull(sink.history());
      SourcePosition start = new SourcePosition(history.start().position());
      SchemaInferrer inferrer =
          new SchemaInferrer(table.name(), table.schema(), table.rule(), false);
      targets.put(table.name(), new Target(sink, history, inferrer, source.cursor(start)));
      if (history.start().at().partition().isKafka()) {
        from = rewind(from, table.name(), history, logStart);
      } else {
        startNotSeen.add(table.name());
        SourcePosition own = source.isAtOrAfter(start, logStart) ? start : logStart;
        from = source.isAtOrAfter(from, own) ? own : from;
      }
    }
    for (EventTableSink sink : sinks) {
      LOG.info(
          "Replacing the rows of {} with those since {}.",
          sink.table().name(),
          requireNonNull(sink.history()).start().location());
      sink.truncate(
          new ChangeOrigin(System.currentTimeMillis() * 1000, null, null, null, false, false));
    }
    SourcePosition first = from;
    items = new EventPrefetcher(() -> source.read(first, position));
  }

  /** Applies one record. Returns false once the tables have all their rows. */
  boolean advance(Duration wait) {
    DecodedRecord item = items.take(wait);
    if (item == null && !items.hasEnded()) {
      return true;
    }
    // Standard input is read without a bound. Kafka passes it only to skip an unreadable topic.
    if (item != null && (item.record() instanceof TopicOffsets.Entry || until.has(item.record()))) {
      take(item);
      return true;
    }
    if (item == null && items.failure().isPresent()) {
      throw ParallelTasks.unchecked(items.failure().get());
    }
    source.unreadableTopics().forEach(this::requireNoRowsIn);
    if (!startNotSeen.isEmpty()) {
      throw lost(startNotSeen.iterator().next());
    }
    if (!startNotProven.isEmpty()) {
      throw lost(startNotProven.values().iterator().next().get(0));
    }
    targets.values().forEach(target -> target.history.rowsReplaced());
    return false;
  }

  long changes() {
    return changes;
  }

  @Override
  public void close() {
    items.close();
  }

  /** The reader has left out such a topic, and a table must not lose the rows that it has there. */
  private void requireNoRowsIn(String topic, RecordLog.Trouble trouble) {
    targets.forEach(
        (table, target) -> {
          if (target.history.partitions().isEmpty()
              || target.history.partitions().stream()
                  .anyMatch(each -> each.topic().equals(topic))) {
            throw new TableUnavailableException(table, trouble.text());
          }
        });
  }

  private void take(DecodedRecord item) {
    ChangeEvent event = item.event();
    if (event != null && event.kind() != ChangeEvent.Kind.TOMBSTONE && !startNotProven.isEmpty()) {
      for (TableName table :
          startNotProven.getOrDefault(LogPartition.of(item.record()), List.of())) {
        EventTime start = requireNonNull(targets.get(table)).history.start().at().time();
        if (!event.context().time().isBefore(start)) {
          throw lost(table);
        }
      }
      startNotProven.remove(LogPartition.of(item.record()));
    }
    if (item.advance() == DecodedRecord.Advance.WITH_NEXT) {
      deferred.add(item);
      return;
    }
    if (!apply(item)) {
      deferred.forEach(this::apply);
    }
    deferred.clear();
  }

  /** Returns false for a bad event, which was set aside when it was first read. */
  private boolean apply(DecodedRecord item) {
    ChangeEvent event = item.event();
    Target target = event == null ? null : targets.get(event.table());
    if (event == null || target == null) {
      return true;
    }
    if (startNotSeen.contains(event.table())
        && target.history.start().location().equals(item.record().location())) {
      startNotSeen.remove(event.table());
    }
    boolean wanted =
        switch (event.kind()) {
          case TRUNCATE, RESHARD -> false;
          case TOMBSTONE -> target.inferrer.isKeyedBy(event);
          default ->
              target.history.isSinceStart(
                  event, LogPartition.of(item.record()), target.started.has(item.record()));
        };
    if (!wanted) {
      return true;
    }
    try {
      event = target.inferrer.identify(event);
      if (!target.inferrer.fits(event)) {
        throw TableOutOfSyncException.permanent(
            event.table(), item.record().location() + " has columns that it has never had");
      }
    } catch (BadEventException bad) {
      return false;
    }
    target.sink.write(event, item.bytes());
    changes++;
    return true;
  }

  /** Moves a position back to a table's reset, in only those topics that have its rows. */
  private SourcePosition rewind(
      SourcePosition position, TableName table, TableHistory history, SourcePosition logStart) {
    TopicOffsets started = TopicOffsets.parse(EventPositions.inLog(history.start().position()));
    TopicOffsets kept = TopicOffsets.parse(EventPositions.inLog(logStart));
    Set<String> topics =
        history.partitions().stream().map(LogPartition::topic).collect(Collectors.toSet());
    // A reset in the table's own topic is older than the events after it, and has just been read,
    // so retention cannot have removed those.
    PartitionTime start = history.start().at();
    boolean mayBeTrimmed =
        history.start().rewinds()
            && !topics.contains(start.partition().topic())
            && System.currentTimeMillis() - start.time().millis() > MIN_RETENTION.toMillis();
    TopicOffsets from = new TopicOffsets();
    for (TopicOffsets.Entry entry :
        TopicOffsets.parse(EventPositions.inLog(position)).entries().toList()) {
      long next = entry.next();
      LogPartition partition = LogPartition.of(entry);
      if (topics.contains(entry.topic().name()) || topics.isEmpty()) {
        long first = kept.get(entry);
        long own = started.get(entry);
        boolean hasRows = history.partitions().contains(partition);
        if (own < first && hasRows) {
          throw lost(table);
        }
        if (mayBeTrimmed && first > 0 && (history.hasUnknownPast() || hasRows)) {
          startNotProven.computeIfAbsent(partition, unused -> new ArrayList<>()).add(table);
        }
        next = Math.min(next, history.start().rewinds() ? first : Math.max(first, own));
      }
      from.advancePast(new TopicOffsets.Entry(null, entry.topic(), entry.partition(), next));
    }
    return new SourcePosition(
        EventPositions.of(EventPositions.generationOf(position), from.toString()));
  }

  private static TableOutOfSyncException lost(TableName table) {
    return TableHistoryTracker.needsSnapshot(
        table,
        "the log no longer has all its events since the snapshot or truncation that is to replace"
            + " its rows");
  }
}
