package dev.firn.writer.internal.statistics;

import dev.firn.catalog.table.ThinnedHistory;
import org.apache.iceberg.DataOperations;
import org.apache.iceberg.Snapshot;
import org.apache.iceberg.SnapshotSummary;
import org.apache.iceberg.TableMetadata;

/**
 * What has happened to a table's rows since a count, by the summaries of its snapshots. An update
 * both adds and removes a row. Of snapshots that have expired, only the net effect is known.
 *
 * @param any whether rows may have changed at all
 */
public record ChangesSinceCount(long addedRows, long removedRows, boolean any) {
  public static ChangesSinceCount of(TableMetadata table, CountState count) {
    ThinnedHistory history = ThinnedHistory.of(table);
    long added = 0;
    boolean hasGap = false;
    Snapshot snapshot = table.currentSnapshot();
    while (snapshot != null && snapshot.sequenceNumber() > count.sequence()) {
      if (!DataOperations.REPLACE.equals(snapshot.operation())) {
        added += CountState.summarized(snapshot, SnapshotSummary.ADDED_RECORDS_PROP);
      }
      Long parent = snapshot.parentId();
      hasGap |= parent != null && parent != count.snapshotId() && table.snapshot(parent) == null;
      snapshot = history.previous(snapshot);
    }
    long growth = CountState.rowsOf(table.currentSnapshot()) - count.rows();
    added = Math.max(added, growth);
    return new ChangesSinceCount(added, added - growth, hasGap || added > 0 || growth != 0);
  }

  public long changedRows() {
    return Math.max(addedRows, removedRows);
  }
}
