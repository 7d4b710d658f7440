package dev.firn.trino;

import static dev.firn.catalog.remote.PluginCatalogProperties.ICEBERG_CATALOG;
import static dev.firn.catalog.remote.PluginCatalogProperties.LAKE_CATALOG_PREFIX;
import static dev.firn.catalog.remote.PluginCatalogProperties.LAKE_PATH;
import static dev.firn.catalog.remote.PluginCatalogProperties.PIPELINE;
import static io.trino.spi.StandardErrorCode.CONFIGURATION_INVALID;

import dev.firn.catalog.address.LakeAddress;
import dev.firn.catalog.embedded.EmbeddedLake;
import dev.firn.catalog.remote.RemoteLake;
import io.trino.spi.TrinoException;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.Map;
import java.util.TreeSet;

/**
 * The properties of one of the plugin's catalogs.
 *
 * @param catalog its own name in Trino
 * @param icebergCatalog the name of Trino's Iceberg catalog for the same lake
 * @param changes the properties of {@code system.changes}, without their prefix
 */
record PluginSettings(
    String catalog,
    String pipeline,
    String icebergCatalog,
    LakeAddress lake,
    Map<String, String> changes) {
  private static final String CHANGES_PREFIX = "firn.changes.";

  static PluginSettings read(String catalog, Map<String, String> properties) {
    Map<String, String> unread = new HashMap<>(properties);
    String pipeline = unread.remove(PIPELINE);
    String icebergCatalog = unread.remove(ICEBERG_CATALOG);
    String path = unread.remove(LAKE_PATH);
    Map<String, String> remote = removePrefixed(unread, LAKE_CATALOG_PREFIX);
    Map<String, String> changes = removePrefixed(unread, CHANGES_PREFIX);
    if (!unread.isEmpty()) {
      throw invalid(catalog, "has unknown properties: " + new TreeSet<>(unread.keySet()));
    }
    if (pipeline == null || pipeline.isBlank()) {
      throw invalid(catalog, "needs " + PIPELINE + ", the name in the pipeline file");
    }
    if (icebergCatalog == null
        || icebergCatalog.isBlank()
        || icebergCatalog.equalsIgnoreCase(catalog)) {
      throw invalid(
          catalog,
          "needs " + ICEBERG_CATALOG + ", the name of the lake's Iceberg catalog in Trino");
    }
    if ((path == null) == remote.isEmpty()) {
      throw invalid(catalog, "needs either " + LAKE_PATH + " or " + LAKE_CATALOG_PREFIX + "*");
    }
    LakeAddress lake = path == null ? remote(catalog, remote) : embedded(catalog, Path.of(path));
    return new PluginSettings(catalog, pipeline, icebergCatalog, lake, changes);
  }

  private static LakeAddress embedded(String catalog, Path folder) {
    if (!folder.isAbsolute()) {
      throw invalid(catalog, "needs an absolute path in " + LAKE_PATH);
    }
    return new EmbeddedLake(folder);
  }

  private static LakeAddress remote(String catalog, Map<String, String> properties) {
    // EmbeddedCatalogProcess says why SQLite must stay out of Trino's process.
    if (properties.getOrDefault("uri", "").regionMatches(true, 0, "jdbc:sqlite:", 0, 12)) {
      throw invalid(catalog, "can read SQLite only as an embedded lake, with " + LAKE_PATH);
    }
    Map<String, String> readOnly = new HashMap<>(properties);
    if (properties.getOrDefault("uri", "").startsWith("jdbc:")) {
      // Opening a JDBC catalog would otherwise create its tables, or migrate them.
      readOnly.put("jdbc.init-catalog-tables", "false");
      readOnly.remove("jdbc.schema-version");
    }
    try {
      return new RemoteLake(readOnly);
    } catch (RemoteLake.InvalidPropertiesException e) {
      throw invalid(catalog, "has a lake (" + LAKE_CATALOG_PREFIX + "*) that " + e.getMessage());
    }
  }

  private static Map<String, String> removePrefixed(Map<String, String> properties, String prefix) {
    Map<String, String> found = new HashMap<>();
    properties.forEach(
        (key, value) -> {
          if (key.startsWith(prefix)) {
            found.put(key.substring(prefix.length()), value);
          }
        });
    properties.keySet().removeIf(key -> key.startsWith(prefix));
    return Map.copyOf(found);
  }

  private static TrinoException invalid(String catalog, String complaint) {
    return new TrinoException(
        CONFIGURATION_INVALID,
        "The catalog %s %s. firn trino-config --plugin prints its file."
            .formatted(catalog, complaint));
  }
}
