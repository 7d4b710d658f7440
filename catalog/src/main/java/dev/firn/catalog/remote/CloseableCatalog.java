package dev.firn.catalog.remote;

import org.apache.iceberg.catalog.Catalog;
import org.apache.iceberg.catalog.SupportsNamespaces;

/** A catalog that supports namespaces, and whose {@code close} also closes its storage clients. */
interface CloseableCatalog extends Catalog, SupportsNamespaces, AutoCloseable {
  @Override
  void close();
}
