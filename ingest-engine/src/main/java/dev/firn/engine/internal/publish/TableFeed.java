package dev.firn.engine.internal.publish;

import dev.firn.engine.internal.plan.LakeTable;
import dev.firn.engine.internal.settings.PipelineSettings;
import dev.firn.engine.internal.settings.PublishSettings;
import dev.firn.feed.ChangeFeed;
import dev.firn.feed.Changes;
import dev.firn.feed.FeedConsumer;
import dev.firn.feed.internal.FirnColumns;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.List;
import java.util.Objects;
import java.util.OptionalLong;
import java.util.function.BooleanSupplier;
import java.util.stream.IntStream;
import org.apache.iceberg.Schema;
import org.apache.iceberg.Snapshot;
import org.apache.iceberg.Table;
import org.apache.iceberg.util.SnapshotUtil;

/**
 * One table's way to its topic. The cursor moves only to a commit whose records the broker has all
 * confirmed, and after any failure sending starts again from there.
 *
 * <p>A table that has no cursor yet begins with its rows at some snapshot. A second cursor holds
 * that snapshot until they are sent: were a later attempt to choose a later one, a row that the
 * first had sent could be gone without its delete.
 *
 * <p>A cursor's move is a commit that can make the writer repeat its own, though not its merge. It
 * follows a commit of the writer's, and within a backlog comes only every few seconds.
 */
final class TableFeed {
  private static final Duration BETWEEN_MOVES = Duration.ofSeconds(5);

  private final LakeTable target;
  private final Table table;
  private final PublishSettings settings;
  private final PublishingState state;
  private final ChangeFeed feed;
  private final FeedConsumer consumer;
  private final FeedConsumer start;

  /** The snapshots to send, oldest first. For a table without a cursor, the first is sent whole. */
  private final Deque<Snapshot> waiting = new ArrayDeque<>();

  TableFeed(
      LakeTable target,
      PipelineSettings pipeline,
      PublishSettings settings,
      PublishingState state) {
    this.target = target;
    this.table = target.table();
    this.settings = settings;
    this.state = state;
    this.feed = ChangeFeed.of(table).spillingTo(pipeline.cacheFolder());
    this.consumer = feed.consumer("publish-" + pipeline.name());
    this.start = feed.consumer("publish-" + pipeline.name() + "-start");
  }

  String name() {
    return target.name();
  }

  boolean hasBacklog() {
    return !waiting.isEmpty();
  }

  /**
   * Loads the table, and finds what waits. Needs no broker.
   *
   * @param began when publishing began; a table without a cursor starts as it was then
   */
  void survey(Instant began) {
    table.refresh();
    waiting.clear();
    Snapshot head = table.currentSnapshot();
    if (head != null) {
      if (consumer.cursor().isEmpty() && start.cursor().isEmpty()) {
        begin(began);
      } else if (consumer.cursor().isPresent() && start.cursor().isPresent()) {
        start.forget();
      }
      FeedConsumer place = consumer.cursor().isPresent() ? consumer : start;
      // Throws if the cursor has expired.
      place.upTo(head.snapshotId());
      Snapshot from = table.snapshot(place.cursor().orElseThrow());
      for (Snapshot snapshot : SnapshotUtil.currentAncestors(table)) {
        if (snapshot.sequenceNumber() > from.sequenceNumber()) {
          waiting.addFirst(snapshot);
        }
      }
      if (waiting.isEmpty() && table.currentSnapshot().snapshotId() != from.snapshotId()) {
        waiting.add(table.currentSnapshot()); // a rollback
      }
      if (consumer.cursor().isEmpty()) {
        waiting.addFirst(from);
      }
    }
    state.waits(name(), waiting);
  }

  /**
   * Sends whole commits, at least one, for a few seconds or until overdue, and moves the cursor.
   */
  void send(Outlet outlet, BooleanSupplier overdue) {
    long deadline = System.nanoTime() + BETWEEN_MOVES.toNanos();
    OptionalLong at = consumer.cursor();
    int commits = 0;
    for (Snapshot snapshot : waiting) {
      long id = snapshot.snapshotId();
      Changes changes = at.isPresent() ? feed.between(at.getAsLong(), id) : feed.net().upTo(id);
      changes.forEachRow(envelopes(changes, outlet));
      at = OptionalLong.of(id);
      commits++;
      if (System.nanoTime() - deadline > 0 || overdue.getAsBoolean()) {
        break;
      }
    }
    outlet.confirm();
    consumer.acknowledge(at.orElseThrow());
    if (start.cursor().isPresent()) {
      start.forget();
    }
    IntStream.range(0, commits).forEach(unused -> waiting.removeFirst());
    state.waits(name(), waiting);
  }

  private void begin(Instant began) {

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
    (hasChanges || settings.operations().contains("read") ? start : consumer)
        .acknowledge(first.snapshotId());
  }

  private Envelopes envelopes(Changes changes, Outlet outlet) {
    Schema schema = SnapshotUtil.schemaFor(table, changes.snapshotId());
    List<String> key =
        FirnColumns.isEventLog(schema)
            ? List.of()
            : FirnColumns.key(schema, table.properties()).stream()
                .map(field -> changes.schema().findColumnName(field.fieldId()))
                .filter(Objects::nonNull)
                .toList();
    String topic = settings.topic(target.id());
    return new Envelopes(
        name(),
        changes.schema(),
        key,
        settings.operations(),
        (recordKey, value) -> outlet.send(topic, recordKey, value));
  }
}
