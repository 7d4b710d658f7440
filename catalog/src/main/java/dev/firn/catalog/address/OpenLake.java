package dev.firn.catalog.address;

import dev.firn.catalog.Lake;
import dev.firn.catalog.storage.LakeUsage;
import org.apache.iceberg.catalog.Catalog;
import org.apache.iceberg.catalog.SupportsNamespaces;

/** A lake that is open: its catalog, and the action that closes its clients. */
public record OpenLake(
    Catalog catalog, SupportsNamespaces namespaces, Runnable onClose, LakeUsage usage)
    implements Lake {
  public <C extends Catalog & SupportsNamespaces> OpenLake(C catalog, Runnable onClose) {
    this(catalog, catalog, onClose, new LakeUsage());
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
