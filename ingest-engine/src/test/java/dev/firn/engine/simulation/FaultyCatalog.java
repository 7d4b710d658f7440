package dev.firn.engine.simulation;

import java.io.IOException;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Supplier;
import org.apache.iceberg.BaseMetastoreCatalog;
import org.apache.iceberg.BaseMetastoreTableOperations;
import org.apache.iceberg.TableMetadata;
import org.apache.iceberg.TableOperations;
import org.apache.iceberg.catalog.Namespace;
import org.apache.iceberg.catalog.SupportsNamespaces;
import org.apache.iceberg.catalog.TableIdentifier;
import org.apache.iceberg.exceptions.AlreadyExistsException;
import org.apache.iceberg.exceptions.CommitFailedException;
import org.apache.iceberg.exceptions.CommitStateUnknownException;
import org.apache.iceberg.exceptions.ServiceUnavailableException;
import org.apache.iceberg.io.FileIO;
import org.apache.iceberg.metrics.MetricsReporter;

/** One instance's way to the lake's tables, on the same base classes as Iceberg's own catalogs. */
final class FaultyCatalog extends BaseMetastoreCatalog implements SupportsNamespaces {
  private final MemoryLake lake;
  private final SimulatedProcess instance;
  private final FileIO io;

  private final TableTrouble trouble;

  FaultyCatalog(MemoryLake lake, SimulatedProcess instance) {
    this(lake, instance, new TableTrouble());
  }

  FaultyCatalog(MemoryLake lake, SimulatedProcess instance, TableTrouble trouble) {
    this.trouble = trouble;
    this.lake = lake;
    this.instance = instance;
    this.io = new FaultyFileIO(lake, instance);
  }

  @Override
  public String name() {
    return "firn";
  }

  @Override
  public List<TableIdentifier> listTables(Namespace namespace) {
    return list(
        () -> lake.tables().stream().filter(table -> table.namespace().equals(namespace)).toList());
  }

  @Override
  public List<Namespace> listNamespaces(Namespace parent) {
    return list(() -> List.copyOf(lake.namespaces()));
  }

  @Override
  public boolean namespaceExists(Namespace namespace) {
    return list(() -> lake.namespaces().contains(namespace));
  }

  @Override
  public void createNamespace(Namespace namespace, Map<String, String> properties) {
    if (!instance.call(
        FaultPoint.CREATE_NAMESPACE,
        "",
        () -> lake.namespaces().add(namespace),
        FaultyCatalog::unavailable)) {
      throw new AlreadyExistsException("Namespace already exists: %s", namespace);
    }
  }

  @Override
  public Map<String, String> loadNamespaceMetadata(Namespace namespace) {
    throw new UnsupportedOperationException();
  }

  @Override
  public boolean dropNamespace(Namespace namespace) {
    throw new UnsupportedOperationException();
  }

  @Override
  public boolean setProperties(Namespace namespace, Map<String, String> properties) {
    throw new UnsupportedOperationException();
  }

  @Override
  public boolean removeProperties(Namespace namespace, Set<String> properties) {
    throw new UnsupportedOperationException();
  }

  @Override
  public boolean dropTable(TableIdentifier table, boolean purge) {
    throw new UnsupportedOperationException();
  }

  @Override
  public void renameTable(TableIdentifier from, TableIdentifier to) {
    throw new UnsupportedOperationException();
  }

  @Override
  protected TableOperations newTableOps(TableIdentifier table) {
    return new Operations(table);
  }

  @Override
  protected String defaultWarehouseLocation(TableIdentifier table) {
    return MemoryLake.location(table);
  }

  @Override
  protected MetricsReporter metricsReporter() {
    return report -> {};
  }

  private <T> T list(Supplier<T> effect) {
    return instance.call(FaultPoint.LIST_TABLES, "", effect, FaultyCatalog::unavailable);
  }

  private static RuntimeException unavailable(Fault fault) {
    return new ServiceUnavailableException("Injected %s", fault);
  }

  private final class Operations extends BaseMetastoreTableOperations {
    private final TableIdentifier table;

    Operations(TableIdentifier table) {
      this.table = table;
    }

    @Override
    public FileIO io() {
      return io;
    }

    @Override
    protected String tableName() {
      return table.toString();
    }

    @Override
    protected void doRefresh() {
      trouble.requireServed(tableName(), FaultPoint.LOAD_TABLE);
      String location =
          instance.call(
              FaultPoint.LOAD_TABLE,
              tableName(),
              () -> lake.pointer(table),
              FaultyCatalog::unavailable);
      // Without Iceberg's retries, which would sleep and hide the fault.
      refreshFromMetadataLocation(location, 0);
    }

    @Override
    protected void doCommit(TableMetadata base, TableMetadata next) {
      trouble.requireServed(tableName(), FaultPoint.COMMIT);
      MemoryLake.Swap swap =
          new MemoryLake.Swap(
              table,
              base == null ? null : base.metadataFileLocation(),
              writeNewMetadataIfRequired(base == null, next),
              next);
      if (!instance.call(
          base == null ? FaultPoint.CREATE_TABLE : FaultPoint.COMMIT,
          tableName(),
          () -> lake.swap(swap),
          fault -> fail(swap, fault))) {
        throw new CommitFailedException("%s has changed", table);
      }
    }

    private RuntimeException fail(MemoryLake.Swap swap, Fault fault) {
      if (fault == Fault.LANDS_LATE) {
        lake.delay(List.of(swap));
      }
      return fault == Fault.REFUSED_AFTER
          ? new CommitFailedException("Injected %s", fault)
          : new CommitStateUnknownException(new IOException("Injected " + fault));
    }
  }
}
