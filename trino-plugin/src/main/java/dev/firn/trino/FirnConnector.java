package dev.firn.trino;

import dev.firn.trino.changes.ChangesFunction;
import dev.firn.trino.changes.ChangesPageSourceProvider;
import dev.firn.trino.changes.ChangesSplitPlanner;
import dev.firn.trino.lake.CheckpointReader;
import dev.firn.trino.lake.LakeReader;
import dev.firn.trino.lake.Transactions;
import dev.firn.trino.lake.TrinoTypes;
import io.trino.spi.NodeManager;
import io.trino.spi.connector.Connector;
import io.trino.spi.connector.ConnectorMetadata;
import io.trino.spi.connector.ConnectorPageSourceProvider;
import io.trino.spi.connector.ConnectorSession;
import io.trino.spi.connector.ConnectorSplitManager;
import io.trino.spi.connector.ConnectorTransactionHandle;
import io.trino.spi.connector.SystemTable;
import io.trino.spi.function.table.ConnectorTableFunction;
import io.trino.spi.session.PropertyMetadata;
import io.trino.spi.transaction.IsolationLevel;
import java.util.List;
import java.util.Set;

/** One of the plugin's catalogs, on one node. It is read-only, and shows one pipeline. */
final class FirnConnector implements Connector {
  private final LakeReader lake;
  private final Transactions transactions;
  private final CheckpointViews views;
  private final ChangesFunction changes;
  private final NodeManager nodes;

  FirnConnector(PluginSettings settings, TrinoTypes types, NodeManager nodes) {
    this.lake = new LakeReader(settings.lake());
    this.transactions = new Transactions(new CheckpointReader(lake, settings.pipeline()));
    this.views = new CheckpointViews(settings, lake, types);
    this.changes =
        new ChangesFunction(
            settings.changes(),
            lake,
            transactions,
            types,
            CheckpointViews.ALLOW_STALE_TABLES.getName());
    this.nodes = nodes;
  }

  /** Every level is met: a transaction only reads, and all of it reads one checkpoint. */
  @Override
  public ConnectorTransactionHandle beginTransaction(
      IsolationLevel isolationLevel, boolean readOnly, boolean autoCommit) {
    return transactions.begin();
  }

  @Override
  public ConnectorMetadata getMetadata(
      ConnectorSession session, ConnectorTransactionHandle transaction) {
    return new FirnMetadata(() -> transactions.checkpoint(transaction), views);
  }

  @Override
  public Set<SystemTable> getSystemTables() {
    return Set.of(new TablesSystemTable(transactions));
  }

  @Override
  public Set<ConnectorTableFunction> getTableFunctions() {
    return Set.of(changes);
  }

  @Override
  public ConnectorSplitManager getSplitManager() {
    return new ChangesSplitPlanner(lake, nodes);
  }

  @Override
  public ConnectorPageSourceProvider getPageSourceProvider() {
    return new ChangesPageSourceProvider(lake);
  }

  @Override
  public List<PropertyMetadata<?>> getSessionProperties() {
    return List.of(CheckpointViews.ALLOW_STALE_TABLES);
  }

  @Override
  public void commit(ConnectorTransactionHandle transaction) {
    transactions.end(transaction);
  }

  @Override
  public void rollback(ConnectorTransactionHandle transaction) {
    transactions.end(transaction);
  }

  @Override
  public void shutdown() {
    lake.close();
  }
}
