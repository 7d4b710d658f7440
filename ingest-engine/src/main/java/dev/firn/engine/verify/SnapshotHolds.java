package dev.firn.engine.verify;

import dev.firn.catalog.concurrent.Overlap;
import dev.firn.catalog.failure.Failures;
import dev.firn.catalog.table.ConsumerCursors;
import dev.firn.catalog.table.SnapshotTags;
import dev.firn.engine.context.PipelineContext;
import dev.firn.engine.plan.LakeTable;
import java.util.List;
import java.util.Set;
import org.apache.iceberg.Snapshot;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Keeps a running service from thinning the snapshots that a long comparison reads. A hold ends
 * with the next one, or when its snapshot expires by age.
 */
final class SnapshotHolds {
  private static final Logger LOG = LoggerFactory.getLogger(SnapshotHolds.class);

  /** Less than this is compared well within the time for which thinned files stay. */
  private static final long MIN_BYTES = 10L << 30;

  private SnapshotHolds() {}

  static void holdIfLarge(PipelineContext context, List<ComparedTable> tables) {
    long bytes =
        tables.stream()
            .mapToLong(table -> context.source().estimateBytes(table.mapping().source()))
            .sum();
    if (bytes >= MIN_BYTES) {
      Overlap.forEachTable(tables, table -> hold(context, table.target()));
    }
  }

  private static void hold(PipelineContext context, LakeTable target) {
    Snapshot snapshot = target.table().currentSnapshot();
    if (snapshot == null) {
      return;
    }
    // No consumer has a dot in its name.
    String reader = "verify." + context.settings().name();
    try {
      // Loaded again, as the commit would move the compared table to its latest snapshot.
      SnapshotTags.commitWithRetries(
          context.lake().catalog().loadTable(target.id()),
          latest -> ConsumerCursors.startRead(latest, reader, Set.of(snapshot.snapshotId())));
    } catch (RuntimeException e) {
      LOG.warn(
          "Could not keep the snapshot of {} from being thinned: {}. The comparison goes on, and"
              + " fails if it outlasts that snapshot's files.",
          target.name(),
          Failures.describe(e));
    }
  }
}
