package dev.firn.trino.changes;

import dev.firn.trino.lake.LakeReader;
import io.trino.spi.connector.ColumnHandle;
import io.trino.spi.connector.ConnectorPageSource;
import io.trino.spi.connector.ConnectorPageSourceProvider;
import io.trino.spi.connector.ConnectorSession;
import io.trino.spi.connector.ConnectorSplit;
import io.trino.spi.connector.ConnectorTableCredentials;
import io.trino.spi.connector.ConnectorTableHandle;
import io.trino.spi.connector.ConnectorTransactionHandle;
import io.trino.spi.connector.DynamicFilter;
import io.trino.spi.connector.MemoryContext;
import java.util.List;
import java.util.Optional;

/** Starts reading a split of changes on a worker. */
public final class ChangesPageSourceProvider implements ConnectorPageSourceProvider {
  private final LakeReader lake;

  public ChangesPageSourceProvider(LakeReader lake) {
    this.lake = lake;
  }

  @Override
  public ConnectorPageSource createPageSource(
      ConnectorTransactionHandle transaction,
      ConnectorSession session,
      ConnectorSplit split,
      ConnectorTableHandle table,
      Optional<ConnectorTableCredentials> credentials,
      List<ColumnHandle> handles,
      DynamicFilter dynamicFilter,
      MemoryContext memory) {
    List<ChangesColumn> columns = handles.stream().map(ChangesColumn.class::cast).toList();
    List<String> names = columns.stream().map(ChangesColumn::name).toList();
    return ChangesPageSource.start(
        lake,
        () -> ((ChangesTable) table).open(lake, ((ChangesSplit) split).part()).project(names),
        columns,
        memory);
  }
}
