package dev.firn.catalog.internal;

import dev.firn.catalog.Lake;
import org.apache.iceberg.catalog.Catalog;
import org.apache.iceberg.catalog.SupportsNamespaces;

/** A catalog, with what ends its clients. */
public record OpenLake(Catalog catalog, SupportsNamespaces namespaces, Runnable onClose)
    implements Lake {
  public <C extends Catalog & SupportsNamespaces> OpenLake(C catalog, Runnable onClose) {
    this(catalog, catalog, onClose);
  }

  @Override
  public void close() {
    onClose.run();
  }

  /** A catalog's own may print its properties. */
  @Override
  public String toString() {
    return "Lake";
  }
}
