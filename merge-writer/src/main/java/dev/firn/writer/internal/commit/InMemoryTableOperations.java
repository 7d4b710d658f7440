package dev.firn.writer.internal.commit;

import dev.firn.writer.internal.files.UncommittedFiles;
import org.apache.iceberg.BaseTable;
import org.apache.iceberg.Table;
import org.apache.iceberg.TableMetadata;
import org.apache.iceberg.TableOperations;
import org.apache.iceberg.io.FileIO;
import org.apache.iceberg.io.LocationProvider;

/** A table in memory. Iceberg's operations commit to it, and nothing reaches the catalog. */
public final class InMemoryTableOperations implements TableOperations {

  private final TableOperations real;
  private TableMetadata current;

  InMemoryTableOperations(TableOperations real, TableMetadata start) {
    this.real = real;
    this.current = start;
  }

  /** A table that stays at one version. */
  public static Table table(TableOperations real, TableMetadata version, String name) {
    return new InMemoryTableOperations(real, version).table(name);
  }

  Table table(String name) {
    return new BaseTable(this, name, report -> {});
  }

  @Override
  public TableMetadata current() {
    return current;
  }

  @Override
  public TableMetadata refresh() {
    return current;
  }

  @Override
  public void commit(TableMetadata base, TableMetadata next) {
    current = next;
  }

  @Override
  public FileIO io() {
    return real.io();
  }

  @Override
  public String metadataFileLocation(String name) {
    return real.metadataFileLocation(UncommittedFiles.prefix(current) + name);
  }

  @Override
  public LocationProvider locationProvider() {
    return real.locationProvider();
  }
}
