package dev.firn.catalog;

import dev.firn.catalog.internal.Failures;
import dev.firn.catalog.internal.remote.OpenCatalog;
import dev.firn.catalog.internal.remote.RemoteLake;
import dev.firn.catalog.internal.storage.LocalFileIO;
import dev.firn.catalog.internal.storage.MetadataCache;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Predicate;
import java.util.function.Supplier;
import org.apache.iceberg.CatalogProperties;
import org.apache.iceberg.Table;
import org.apache.iceberg.catalog.Catalog;
import org.apache.iceberg.catalog.Namespace;
import org.apache.iceberg.catalog.SupportsNamespaces;
import org.apache.iceberg.catalog.TableIdentifier;
import org.apache.iceberg.exceptions.NoSuchNamespaceException;
import org.apache.iceberg.exceptions.NoSuchTableException;
import org.apache.iceberg.exceptions.NotFoundException;
import org.apache.iceberg.jdbc.JdbcCatalog;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.slf4j.event.Level;

/** An Iceberg catalog with its storage, read through a cache of immutable metadata. Thread-safe. */
public final class Lake implements AutoCloseable {
  private static final String CATALOG_NAME = "firn";
  private static final String CATALOG_FILE = "catalog.db";
  private static final Logger LOG = LoggerFactory.getLogger(Lake.class);

  private final Catalog catalog;
  private final SupportsNamespaces namespaces;
  private final Runnable onClose;

  private Lake(Catalog catalog, SupportsNamespaces namespaces, Runnable onClose) {
    this.catalog = catalog;
    this.namespaces = namespaces;
    this.onClose = onClose;
  }

  /** A lake in a catalog that the caller has opened, and will close. */
  public static <C extends Catalog & SupportsNamespaces> Lake of(C catalog) {
    return new Lake(catalog, catalog, () -> {});
  }

  /** Opens the embedded lake in a folder, a SQLite catalog beside its tables. Creates it if new. */
  public static Lake embedded(Path folder) {
    JdbcCatalog catalog =
        new JdbcCatalog(unused -> new MetadataCache(new LocalFileIO()), null, true);
    try {
      Files.createDirectories(folder);
      catalog.initialize(
          CATALOG_NAME,
          Map.of(
              CatalogProperties.URI,
              catalogUri(folder),
              CatalogProperties.WAREHOUSE_LOCATION,
              warehouse(folder),
              "jdbc.schema-version",
              "V1"));
    } catch (IOException | RuntimeException e) {
      catalog.close();
      throw new FirnException.OutsideFailure(
          "Cannot open the lake in %s: %s. Check that lake.path is a folder that this user can write."
              .formatted(folder, Failures.describe(e)),
          e);
    }
    return new Lake(catalog, catalog, catalog::close);
  }

  /**
   * Opens a catalog that Iceberg's own properties describe, as {@code lake.catalog} does: {@code
   * type} is {@code rest}, {@code jdbc} or {@code glue}, or {@code catalog-impl} names a class.
   *
   * @throws FirnException.BadSettings if the properties are wrong, or the credentials refused
   * @throws FirnException.OutsideFailure if the catalog cannot be reached
   */
  public static Lake connect(Map<String, String> properties) {
    OpenCatalog catalog;
    try {
      catalog = new RemoteLake(properties).connect();
    } catch (RemoteLake.Invalid e) {
      throw new FirnException.BadSettings("The catalog " + e.getMessage() + ".", e);
    }
    return new Lake(catalog, catalog, catalog::close);
  }

  /** Whether a folder holds an embedded lake. */
  public static boolean existsIn(Path folder) {
    return Files.exists(folder.resolve(CATALOG_FILE));
  }

  /** The Trino catalog properties that read the embedded lake in a folder. */
  public static Map<String, String> trinoProperties(Path folder) {
    Map<String, String> properties = new LinkedHashMap<>();
    properties.put("connector.name", "iceberg");
    properties.put("iceberg.catalog.type", "jdbc");
    properties.put("iceberg.jdbc-catalog.catalog-name", CATALOG_NAME);
    properties.put("iceberg.jdbc-catalog.driver-class", "org.sqlite.JDBC");
    properties.put("iceberg.jdbc-catalog.connection-url", catalogUri(folder));
    properties.put("iceberg.jdbc-catalog.default-warehouse-dir", warehouse(folder));
    properties.put("fs.local.enabled", "true");
    properties.put("local.location", "/");
    return Collections.unmodifiableMap(properties);
  }

  public Catalog catalog() {
    return catalog;
  }

  public SupportsNamespaces namespaces() {
    return namespaces;
  }

  /** The tables of some top-level namespaces, apart from namespaces that may not be listed. */
  public List<TableIdentifier> tables(Predicate<Namespace> wanted) {
    return namespaces.listNamespaces().stream()
        .filter(wanted)
        .flatMap(namespace -> ifReadable(namespace, () -> catalog.listTables(namespace)).stream())
        .flatMap(List::stream)
        .toList();
  }

  /**
   * Loads a table, unless it is gone, broken or may not be read, as others' in a shared catalog
   * are. An outage is still thrown.
   */
  public Optional<Table> loadIfReadable(TableIdentifier id) {
    return ifReadable(id, () -> catalog.loadTable(id));
  }

  @Override
  public void close() {
    onClose.run();
  }

  private static <T> Optional<T> ifReadable(Object name, Supplier<T> read) {
    try {
      return Optional.of(read.get());
    } catch (NoSuchTableException | NoSuchNamespaceException gone) {
      return Optional.empty();
    } catch (FirnException.BadSettings | NotFoundException e) {
      // A refusal is everyday life in a shared catalog; a missing file is not.
      LOG.atLevel(e instanceof NotFoundException ? Level.WARN : Level.INFO)
          .log("Leaving out {}, which cannot be read: {}.", name, Failures.describe(e));
      return Optional.empty();
    }
  }

  private static String catalogUri(Path folder) {
    Path file = folder.toAbsolutePath().normalize().resolve(CATALOG_FILE);
    // The driver would take a question mark in a bare path for the start of its options.
    String name = file.toString().contains("?") ? file.toUri().toString() : file.toString();
    // Write-ahead logging lets Trino read the catalog while a commit is under way.
    return "jdbc:sqlite:%s?journal_mode=WAL&busy_timeout=30000".formatted(name);
  }

  private static String warehouse(Path folder) {
    return LocalFileIO.location(folder);
  }
}
