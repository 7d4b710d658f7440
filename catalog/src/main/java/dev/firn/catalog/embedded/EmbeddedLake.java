package dev.firn.catalog.embedded;

import dev.firn.catalog.FirnException;
import dev.firn.catalog.Lake;
import dev.firn.catalog.address.LakeAddress;
import dev.firn.catalog.address.OpenLake;
import dev.firn.catalog.failure.Failures;
import dev.firn.catalog.internal.client.JdbcDrivers;
import dev.firn.catalog.internal.client.JdbcSetup;
import dev.firn.catalog.storage.LocalFileIO;
import dev.firn.catalog.storage.MetadataCache;
import dev.firn.catalog.transaction.JdbcTransactions;
import java.io.IOException;
import java.nio.file.AccessMode;
import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.SQLException;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.UnaryOperator;
import org.apache.iceberg.CatalogProperties;
import org.apache.iceberg.catalog.Namespace;
import org.apache.iceberg.jdbc.JdbcCatalog;
import org.apache.iceberg.jdbc.JdbcClientPool;

/** A SQLite catalog in a folder, beside its tables. */
public record EmbeddedLake(Path path) implements LakeAddress {
  public static final String CATALOG_NAME = "firn";
  private static final String CATALOG_FILE = "catalog.db";

  @Override
  public Optional<Path> folder() {
    return Optional.of(path);
  }

  @Override
  public boolean exists() {
    return Files.exists(path.resolve(CATALOG_FILE));
  }

  @Override
  public Lake open() {
    JdbcDrivers.register();
    return JdbcSetup.retry(this::openOnce);
  }

  private Lake openOnce() {
    MetadataCache files = new MetadataCache(new LocalFileIO());
    JdbcClientPool pool = new JdbcClientPool(catalogUri(), Map.of());
    JdbcCatalog catalog = new JdbcCatalog(unused -> files, unused -> pool, true);

    try {
      Files.createDirectories(path);
      catalog.initialize(
          CATALOG_NAME,
          Map.of(
              CatalogProperties.URI,
              catalogUri(),
              CatalogProperties.WAREHOUSE_LOCATION,
              LocalFileIO.location(path),
              "jdbc.schema-version",
              "V1"));
      MovedLakeDetector.check(path.toAbsolutePath().normalize(), catalogUri());
      return new OpenLake(
          catalog,
          catalog,
          catalog::close,
          files.usage(),
          Optional.of(new JdbcTransactions(pool, CATALOG_NAME, UnaryOperator.identity())));
    } catch (FirnException e) {
      catalog.close();
      throw e;
    } catch (IOException | SQLException | RuntimeException e) {
      catalog.close();
      throw new FirnException.OutsideFailure(
          "Cannot open the lake in %s: %s. Check that lake.path is a folder that this user can write."
              .formatted(path, Failures.describe(e)),
          e);
    }
  }

  @Override
  public List<String> checkWritable(Namespace namespace, int formatVersion, long metadataBytes) {
    Path folder = LocalFileIO.nearestExisting(path);
    try {
      Files.delete(Files.createTempFile(folder, "firn-check-", ""));
      if (exists()) {
        open().close();
        // Does not open the file, because closing it would drop this process's SQLite locks on it.
        Path catalog = path.resolve(CATALOG_FILE);
        catalog.getFileSystem().provider().checkAccess(catalog, AccessMode.WRITE);
      }
      return List.of();
    } catch (IOException e) {
      throw new FirnException.BadSettings(
          "Cannot write in %s: %s. Make lake.path a folder that this user can write."
              .formatted(folder, Failures.describe(e)),
          e);
    }
  }

  @Override
  public Map<String, String> trinoProperties() {
    if (exists()) {
      // Opening refuses a lake that was moved, whose old folder Trino would read.
      open().close();
    }
    Map<String, String> properties = new LinkedHashMap<>();
    properties.put("connector.name", "iceberg");
    properties.put("iceberg.catalog.type", "jdbc");
    properties.put("iceberg.jdbc-catalog.catalog-name", CATALOG_NAME);
    properties.put("iceberg.jdbc-catalog.driver-class", "org.sqlite.JDBC");
    properties.put("iceberg.jdbc-catalog.connection-url", catalogUri());
    properties.put("iceberg.jdbc-catalog.default-warehouse-dir", LocalFileIO.location(path));
    properties.put("fs.local.enabled", "true");
    properties.put("local.location", "/");
    return Collections.unmodifiableMap(properties);
  }

  @Override
  public String toString() {
    return path.toString();
  }

  public Path catalogFile() {
    return path.toAbsolutePath().normalize().resolve(CATALOG_FILE);
  }

  private String catalogUri() {
    Path file = catalogFile();
    // The driver would take a question mark in a bare path for the start of its options.
    String name = file.toString().contains("?") ? file.toUri().toString() : file.toString();
    // Write-ahead logging lets Trino read the catalog while a commit is under way.
    return "jdbc:sqlite:%s?journal_mode=WAL&busy_timeout=30000".formatted(name);
  }
}
