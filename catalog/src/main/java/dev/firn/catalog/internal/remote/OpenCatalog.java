package dev.firn.catalog.internal.remote;

import org.apache.iceberg.catalog.Catalog;
import org.apache.iceberg.catalog.SupportsNamespaces;

/** A catalog with namespaces, and with the clients that closing it ends. */
interface OpenCatalog extends Catalog, SupportsNamespaces, AutoCloseable {
  @Override
  void close();
}
