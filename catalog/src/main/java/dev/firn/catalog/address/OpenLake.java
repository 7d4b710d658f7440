package dev.firn.catalog.address;

import dev.firn.catalog.Lake;
import org.apache.iceberg.catalog.Catalog;
import org.apache.iceberg.catalog.SupportsNamespaces;

/** A lake that is open: its catalog, and the action that closes its clients. */
public record OpenLake(Catalog catalog, SupportsNamespaces namespaces, Runnable onClose)
    implements Lake {
  public <C extends Catalog & SupportsNamespaces> OpenLake(C catalog, Runnable onClose) {
    this(catalog, catalog, onClose);
  }

  @Override
  public void close() {
    onClose.run();
  }

  /** The record's default would print the catalog, whose text may hold secrets. */
  @Override
  public String toString() {
    return "Lake";
  }
}
