package dev.firn.catalog.internal.remote;

import org.apache.iceberg.catalog.Catalog;
import org.apache.iceberg.catalog.SupportsNamespaces;

/** A catalog that supports namespaces, and whose {@code close} also closes its storage clients. */
interface OpenCatalog extends Catalog, SupportsNamespaces, AutoCloseable {
  @Override
  void close();
}
