package dev.firn.feed;

import dev.firn.catalog.table.CommittedPosition;
import java.time.Instant;
import java.util.ArrayDeque;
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
   * The commits after one snapshot, or from the start, up to another. Where the history between
   * them has expired or was rolled back, the first step spans that part.
   */
  static List<SnapshotStep> between(Table table, @Nullable Snapshot from, Snapshot to) {
    Deque<SnapshotStep> steps = new ArrayDeque<>();
    Snapshot last = to;
    while (from == null || last.snapshotId() != from.snapshotId()) {
      Snapshot parent = last.parentId() == null ? null : table.snapshot(last.parentId());
      if (parent == null || (from != null && parent.sequenceNumber() < from.sequenceNumber())) {
        steps.addFirst(new SnapshotStep(from, last));
        break;
      }
      steps.addFirst(new SnapshotStep(parent, last));
      last = parent;
    }
    return List.copyOf(steps);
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
