package dev.firn.engine.publish;

import dev.firn.catalog.table.ConsumerCursors;
import dev.firn.catalog.table.FirnColumns;
import dev.firn.catalog.table.ThinnedHistory;
import dev.firn.engine.config.PipelineSettings;
import dev.firn.engine.config.PublishSettings;
import dev.firn.engine.plan.LakeTable;
import dev.firn.feed.ChangeFeed;
import dev.firn.feed.Changes;
import dev.firn.feed.FeedConsumer;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.List;
import java.util.Objects;
import java.util.OptionalLong;
import java.util.function.BooleanSupplier;
import org.apache.iceberg.Schema;
import org.apache.iceberg.Snapshot;
import org.apache.iceberg.Table;
import org.apache.iceberg.util.SnapshotUtil;

/**
 * Publishes one table's changes to its topic. The cursor moves only to a commit whose records the
 * broker has all confirmed, and after any failure sending starts again from there.
 *
 * <p>A table that has no cursor yet begins with its rows at some snapshot. A second cursor holds
 * that snapshot until they are sent: were a later attempt to choose a later one, a row that the
 * first had sent could be gone without its delete.
 *
 * <p>Moving a cursor is a table commit, which can make the writer retry its own commit, though not
 * its merge. So it happens right after the writer has committed, and within a backlog only every
 * few seconds, or after as many commits as thinning spares behind the cursor.
 */
final class TablePublisher {
  private static final Duration CURSOR_MOVE_INTERVAL = Duration.ofSeconds(5);

  private final LakeTable target;
  private final Table table;
  private final PublishSettings settings;
  private final PublishingState state;
  private final ChangeFeed feed;
  private final FeedConsumer consumer;
  private final FeedConsumer startConsumer;

  /** The snapshots to send, oldest first. For a table without a cursor, the first is sent whole. */
  private final Deque<Snapshot> backlog = new ArrayDeque<>();

  TablePublisher(
      LakeTable target,
      PipelineSettings pipeline,
      PublishSettings settings,
      PublishingState state) {
    this.target = target;
    this.table = target.table();
    this.settings = settings;
    this.state = state;
    this.feed = ChangeFeed.of(table).spillingTo(pipeline.cacheFolder());
    this.consumer = feed.consumer(ConsumerCursors.PUBLISHER_PREFIX + pipeline.name());
    this.startConsumer =
        feed.consumer(ConsumerCursors.PUBLISHER_PREFIX + pipeline.name() + "-start");
  }

  String name() {
    return target.name();
  }

  boolean hasBacklog() {
    return !backlog.isEmpty();
  }

  /**
   * Finds what waits. Needs no broker.
   *
   * @param began when publishing began; a table without a cursor starts as it was then
   * @param reload false if the table has only just been loaded
   */
  void refreshBacklog(Instant began, boolean reload) {
    if (reload) {
      table.refresh();
    }
    backlog.clear();
    Snapshot head = table.currentSnapshot();
    if (head != null) {
      if (consumer.cursor().isEmpty() && startConsumer.cursor().isEmpty()) {
        createCursor(began);
      } else if (consumer.cursor().isPresent() && startConsumer.cursor().isPresent()) {
        startConsumer.forget();
      }
      FeedConsumer place = consumer.cursor().isPresent() ? consumer : startConsumer;
      // Throws if the cursor has expired.
      place.upTo(head.snapshotId());
      Snapshot from = table.snapshot(place.cursor().orElseThrow());
      backlog.addAll(snapshotsBetween(from.sequenceNumber(), Long.MAX_VALUE));
      if (backlog.isEmpty() && table.currentSnapshot().snapshotId() != from.snapshotId()) {
        backlog.add(table.currentSnapshot()); // a rollback
      }
      if (consumer.cursor().isEmpty()) {
        backlog.addFirst(from);
      }
    }
    state.setBacklog(name(), backlog);
  }

  /**
   * Sends whole commits, at least one, for a few seconds or until overdue, and moves the cursor.
   */
  void send(ConfirmingProducer producer, BooleanSupplier overdue) {
    long deadline = System.nanoTime() + CURSOR_MOVE_INTERVAL.toNanos();
    OptionalLong at = consumer.cursor();
    long end = backlog.getLast().sequenceNumber();
    int commits = 0;
    for (Snapshot snapshot : backlog) {
      long id = snapshot.snapshotId();
      Changes changes = at.isPresent() ? feed.between(at.getAsLong(), id) : feed.net().upTo(id);
      changes.forEachRow(encoder(changes, producer));
      at = OptionalLong.of(id);
      commits++;
      if (commits == ConsumerCursors.MAX_PUBLISHED_COMMITS
          || System.nanoTime() - deadline > 0
          || overdue.getAsBoolean()) {
        break;
      }
    }
    producer.awaitConfirmed();
    consumer.acknowledge(at.orElseThrow());
    if (startConsumer.cursor().isPresent()) {
      startConsumer.forget();
    }
    long sent = List.copyOf(backlog).get(commits - 1).sequenceNumber();
    backlog.clear();
    if (sent < end) {
      // Some of the rest may have been thinned by now.
      backlog.addAll(snapshotsBetween(sent, end));
    }
    state.setBacklog(name(), backlog);
  }

  /** Those that are kept after one sequence number up to another, the oldest first. */
  private Deque<Snapshot> snapshotsBetween(long after, long upTo) {
    Deque<Snapshot> found = new ArrayDeque<>();
    for (Snapshot snapshot : ThinnedHistory.of(table).ancestors(table.currentSnapshot())) {
      if (snapshot.sequenceNumber() > after && snapshot.sequenceNumber() <= upTo) {
        found.addFirst(snapshot);
      }
    }
    return found;
  }

  private void createCursor(Instant began) {

    Snapshot first = table.currentSnapshot();
    for (Snapshot snapshot : SnapshotUtil.currentAncestors(table)) {
      first = snapshot;
      if (snapshot.timestampMillis() < began.toEpochMilli()) {
        break;
      }
    }
    // The rows of a new table of events are changes, whatever is to be published.
    boolean hasChanges =
        FirnColumns.isEventLog(table.schema()) && first.timestampMillis() >= began.toEpochMilli();
    (hasChanges || settings.operations().contains("read") ? startConsumer : consumer)
        .acknowledge(first.snapshotId());
  }

  private EnvelopeEncoder encoder(Changes changes, ConfirmingProducer producer) {
    Schema schema = SnapshotUtil.schemaFor(table, changes.snapshotId());
    List<String> key =
        FirnColumns.isEventLog(schema)
            ? List.of()
            : FirnColumns.keyFields(schema, table.properties()).stream()
                .map(field -> changes.schema().findColumnName(field.fieldId()))
                .filter(Objects::nonNull)
                .toList();
    String topic = settings.topic(target.id());
    return new EnvelopeEncoder(
        name(),
        changes.schema(),
        key,
        settings.operations(),
        (recordKey, value) -> producer.send(topic, recordKey, value));
  }
}
