package dev.firn.catalog.table;

import java.util.List;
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
 * gets an empty snapshot. A table that has no main branch yet gets it on {@link #BRANCH}.
 */
public final class TableFence {
  /** Stands in for the main branch until the table's first commit, which removes it. */
  public static final String BRANCH = "firn-fence";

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
          // If the table has changed since it was loaded, the catalog refuses this attempt.
          return TableMetadata.buildFrom(withoutBranch(base))
              .setProperties(Map.of(property(pipeline), fence))
              .setBranchSnapshot(
                  table.newFastAppend().apply(),
                  base.currentSnapshot() == null ? BRANCH : SnapshotRef.MAIN_BRANCH)
              .build();
        });
  }

  /** The table without {@link #BRANCH} and its snapshot. */
  public static TableMetadata withoutBranch(TableMetadata table) {
    SnapshotRef branch = table.ref(BRANCH);
    return branch == null
        ? table
        : TableMetadata.buildFrom(table)
            .removeRef(BRANCH)
            .removeSnapshots(List.of(branch.snapshotId()))
            .build();
  }

  private static String property(String pipeline) {
    return "firn.pipeline." + pipeline + ".fence";
  }
}
