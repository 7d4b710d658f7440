package dev.firn.catalog;

import dev.firn.catalog.internal.Failures;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.Map;
import org.apache.iceberg.CatalogProperties;
import org.apache.iceberg.catalog.Catalog;
import org.apache.iceberg.catalog.SupportsNamespaces;
import org.apache.iceberg.jdbc.JdbcCatalog;

/** An Iceberg catalog with its storage, read through a cache of immutable metadata. Thread-safe. */
public final class Lake implements AutoCloseable {
  private static final String CATALOG_NAME = "firn";
  private static final String CATALOG_FILE = "catalog.db";
  private static final long CACHE_BYTES = 64L << 20;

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
        new JdbcCatalog(unused -> new MetadataCache(new LocalFileIO(), CACHE_BYTES), null, true);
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

  @Override
  public void close() {
    onClose.run();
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
