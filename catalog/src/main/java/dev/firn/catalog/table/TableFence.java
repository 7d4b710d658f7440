package dev.firn.catalog.table;

import java.util.Map;
import org.apache.iceberg.SnapshotRef;
import org.apache.iceberg.Table;
import org.apache.iceberg.TableMetadata;

/**
 * Makes every commit to a table fail that a pipeline's writer began before now, without changing
 * the table's rows, position or staged copy.
 *
 * <p>A writer compares the fence before each attempt. An attempt that is already on its way loses
 * the catalog's compare-and-set. A REST catalog compares only branches, so the main branch also
 * gets an empty snapshot, if there is one.
 */
public final class TableFence {
  private TableFence() {}

  /** The pipeline's last fence in a table, or an empty text. */
  public static String of(TableMetadata table, String pipeline) {
    return table.property(property(pipeline), "");
  }

  /** Sets a fence, unless the table has that one already. */
  public static void set(Table table, String pipeline, String fence) {
    SnapshotTags.commitWithRetries(
        table,
        base -> {
          if (of(base, pipeline).equals(fence)) {
            return base;
          }
          TableMetadata.Builder next =
              TableMetadata.buildFrom(base).setProperties(Map.of(property(pipeline), fence));
          if (base.currentSnapshot() != null) {
            // If the table has changed since it was loaded, the catalog refuses this attempt.
            next.setBranchSnapshot(table.newFastAppend().apply(), SnapshotRef.MAIN_BRANCH);
          }
          return next.build();
        });
  }

  private static String property(String pipeline) {
    return "firn.pipeline." + pipeline + ".fence";
  }
}
