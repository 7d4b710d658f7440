package dev.firn.trino.changes;

import dev.firn.feed.ChangeSplit;
import dev.firn.trino.lake.LakeReader;
import io.trino.spi.NodeManager;
import io.trino.spi.connector.ColumnHandle;
import io.trino.spi.connector.ConnectorSession;
import io.trino.spi.connector.ConnectorSplitManager;
import io.trino.spi.connector.ConnectorSplitSource;
import io.trino.spi.connector.ConnectorTableHandle;
import io.trino.spi.connector.ConnectorTransactionHandle;
import io.trino.spi.connector.Constraint;
import io.trino.spi.connector.FixedSplitSource;
import java.util.List;
import java.util.Set;

/** Divides the changes into about one split for each processor of the cluster. */
public final class ChangesSplitPlanner implements ConnectorSplitManager {
  /** Each split loads the table and reads its manifests, which less data would not repay. */
  private static final long MIN_SPLIT_BYTES = 8 << 20;

  private final LakeReader lake;
  private final NodeManager nodes;

  public ChangesSplitPlanner(LakeReader lake, NodeManager nodes) {
    this.lake = lake;
    this.nodes = nodes;
  }

  @Override
  public ConnectorSplitSource getSplits(
      ConnectorTransactionHandle transaction,
      ConnectorSession session,
      ConnectorTableHandle handle,
      Set<ColumnHandle> dynamicFilterColumns,
      Constraint constraint) {
    ChangesTable table = (ChangesTable) handle;
    if (table.range().isEmpty()) {
      return FixedSplitSource.emptySplitSource();
    }
    // Trino does not tell a worker's processors. They are taken to be like the coordinator's.
    int processors = nodes.getWorkerNodes().size() * Runtime.getRuntime().availableProcessors();
    List<ChangeSplit> parts =
        ChangesErrors.call(
            lake,
            () ->
                table
                    .open(lake, table.range().get())
                    .splits(Math.max(2, processors), MIN_SPLIT_BYTES));
    return new FixedSplitSource(parts.stream().map(ChangesSplit::new).toList());
  }
}
