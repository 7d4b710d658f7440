package dev.firn.catalog.table;

import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.locks.LockSupport;
import java.util.function.UnaryOperator;
import org.apache.iceberg.HasTableOperations;
import org.apache.iceberg.SnapshotRef;
import org.apache.iceberg.Table;
import org.apache.iceberg.TableMetadata;
import org.apache.iceberg.TableOperations;
import org.apache.iceberg.exceptions.CommitFailedException;

/** Sets and removes snapshot tags while a writer keeps committing. */
public final class SnapshotTags {
  private static final int MAX_ATTEMPTS = 40;
  private static final int MAX_BACKOFF_SHIFT = 9;

  private SnapshotTags() {}

  /** The table with a tag on one of its snapshots. */
  public static TableMetadata.Builder withTag(TableMetadata table, String tag, long snapshotId) {
    return TableMetadata.buildFrom(table)
        .setRef(tag, SnapshotRef.tagBuilder(snapshotId).build())
        .setProperties(CommittedPosition.taggedProperties(table.properties(), snapshotId));
  }

  /**
   * Applies a change to the table's latest metadata and commits it. After a conflict it starts
   * again.
   */
  public static void commitWithRetries(Table table, UnaryOperator<TableMetadata> change) {
    TableOperations operations = ((HasTableOperations) table).operations();
    for (int attempt = 1; ; attempt++) {
      TableMetadata base = operations.refresh();
      TableMetadata next = change.apply(base);
      try {
        if (!next.changes().isEmpty()) {
          operations.commit(base, next);
        }
        return;
      } catch (CommitFailedException e) {
        if (attempt == MAX_ATTEMPTS) {
          throw e;
        }
      }
      LockSupport.parkNanos(
          ThreadLocalRandom.current().nextLong(1_000_000L << Math.min(attempt, MAX_BACKOFF_SHIFT)));
    }
  }
}
