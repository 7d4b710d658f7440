package dev.firn.catalog.address;

import dev.firn.catalog.Lake;
import dev.firn.catalog.storage.LakeUsage;
import dev.firn.catalog.transaction.CatalogTransactions;
import java.util.Optional;
import org.apache.iceberg.catalog.Catalog;
import org.apache.iceberg.catalog.SupportsNamespaces;

/**
 * A lake that is open: its catalog, and the action that closes its clients.
 *
 * @param transactions empty if the catalog commits only one table at a time
 */
public record OpenLake(
    Catalog catalog,
    SupportsNamespaces namespaces,
    Runnable onClose,
    LakeUsage usage,
    Optional<CatalogTransactions> transactions)
    implements Lake {
  public OpenLake(
      Catalog catalog, SupportsNamespaces namespaces, Runnable onClose, LakeUsage usage) {
    this(catalog, namespaces, onClose, usage, Optional.empty());
  }

  public <C extends Catalog & SupportsNamespaces> OpenLake(C catalog, Runnable onClose) {
    this(catalog, catalog, onClose, new LakeUsage());
  }

  public static Optional<CatalogTransactions> transactionsOf(Lake lake) {
    return lake instanceof OpenLake open ? open.transactions : Optional.empty();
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
