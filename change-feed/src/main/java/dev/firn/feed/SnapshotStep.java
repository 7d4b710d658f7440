package dev.firn.feed;

import dev.firn.catalog.table.CommittedPosition;
import dev.firn.catalog.table.ThinnedHistory;
import java.time.Instant;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import java.util.Objects;
import org.apache.iceberg.DataOperations;
import org.apache.iceberg.Snapshot;
import org.apache.iceberg.Table;
import org.apache.iceberg.util.DateTimeUtil;
import org.jspecify.annotations.Nullable;

/**
 * A step from one snapshot to a later one, which is usually its child.
 *
 * @param from null to start from an empty table
 */
record SnapshotStep(@Nullable Snapshot from, Snapshot to) {
  /**
   * The commits after one snapshot up to another. Where the history between them was thinned, has
   * expired or was rolled back, one step spans that part. Without a start, they are those since the
   * last such part.
   */
  static List<SnapshotStep> between(Table table, @Nullable Snapshot from, Snapshot to) {
    ThinnedHistory history = ThinnedHistory.of(table);
    Deque<SnapshotStep> steps = new ArrayDeque<>();
    Snapshot last = to;
    while (from == null || last.snapshotId() != from.snapshotId()) {
      Snapshot previous = history.previous(last);
      if (previous == null
          || (from == null
              ? !ThinnedHistory.isParent(previous, last)
              : previous.sequenceNumber() < from.sequenceNumber())) {
        steps.addFirst(new SnapshotStep(from, last));
        break;
      }
      SnapshotStep step = new SnapshotStep(previous, last);
      if (step.skipsSnapshots() && !steps.isEmpty() && steps.getFirst().skipsSnapshots()) {
        // A stop at each cut would read the files that came and went in between.
        step = new SnapshotStep(previous, steps.removeFirst().to);
      }
      steps.addFirst(step);
      last = previous;
    }
    return List.copyOf(steps);
  }

  /** The steps of a split. */
  static List<SnapshotStep> of(Table table, ChangeSplit split) {
    List<SnapshotStep> steps = new ArrayList<>();
    Snapshot from = split.start() == null ? null : Snapshots.require(table, split.start());
    for (long id : split.commits()) {
      Snapshot to = Snapshots.require(table, id);
      steps.add(new SnapshotStep(from, to));
      from = to;
    }
    return steps;
  }

  static @Nullable Long startId(List<SnapshotStep> steps) {
    Snapshot start = steps.isEmpty() ? null : steps.get(0).from;
    return start == null ? null : start.snapshotId();
  }

  static List<Long> endIds(List<SnapshotStep> steps) {
    return steps.stream().map(step -> step.to.snapshotId()).toList();
  }

  boolean mayCopy() {
    return isCopy() || skipsSnapshots();
  }

  boolean skipsSnapshots() {
    return from == null || !Objects.equals(to.parentId(), from.snapshotId());
  }

  /** Compaction, by any engine, moves rows and changes none. */
  boolean isCompaction() {
    return !skipsSnapshots() && DataOperations.REPLACE.equals(to.operation());
  }

  boolean isCopy() {
    return "copy".equals(to.summary().get(CommittedPosition.KIND));
  }

  /** When the source committed the last of the step's changes, or else when the lake did. */
  long commitMicros() {
    String source = to.summary().get(CommittedPosition.SOURCE_TIME);
    return source == null
        ? to.timestampMillis() * 1000
        : DateTimeUtil.microsFromInstant(Instant.parse(source));
  }
}
