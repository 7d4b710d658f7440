package dev.firn.catalog.remote;

import dev.firn.catalog.address.LakeAddress;
import dev.firn.catalog.internal.client.SecretRedactor;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.TreeMap;
import java.util.regex.Pattern;

/** The properties of a catalog of Firn's Trino plugin: their names, and their values for a lake. */
public final class PluginCatalogProperties {
  public static final String CONNECTOR = "firn";
  public static final String PIPELINE = "firn.pipeline";
  public static final String ICEBERG_CATALOG = "firn.iceberg-catalog";
  public static final String LAKE_PATH = "firn.lake.path";
  public static final String LAKE_CATALOG_PREFIX = "firn.lake.catalog.";

  /** What Trino's JVM must be started with, because the plugin reads through Arrow. */
  public static final String JVM_OPTION = "--add-opens=java.base/java.nio=ALL-UNNAMED";

  /** A lake may have any property, so one that is not known to be harmless counts as a secret. */
  private static final Pattern PRINTABLE_KEY =
      Pattern.compile(
          "type|name|uri|warehouse|prefix|scope|oauth2-server-uri|clients|jdbc\\.(user|schema-version)"
              + "|rest\\.(auth\\.type|signing-name|signing-region)|glue\\.(id|endpoint)"
              + "|s3\\.(endpoint|path-style-access)|client\\.(region|assume-role\\.(region|arn|external-id))"
              + "|(?i:header\\.x-iceberg-access-delegation)|.*-(impl|enabled|ms)");

  private PluginCatalogProperties() {}

  /**
   * Secrets are {@code ${ENV:NAME}}, with the names that {@link LakeAddress#trinoProperties} gives.
   *
   * @param icebergCatalog the name in Trino of the Iceberg catalog for the same lake
   */
  public static Map<String, String> of(LakeAddress lake, String pipeline, String icebergCatalog) {
    Map<String, String> properties = new LinkedHashMap<>();
    properties.put("connector.name", CONNECTOR);
    properties.put(PIPELINE, pipeline);
    properties.put(ICEBERG_CATALOG, icebergCatalog);
    if (lake instanceof RemoteLake remote) {
      withPasswordApart(remote)
          .forEach((key, value) -> properties.put(LAKE_CATALOG_PREFIX + key, printed(key, value)));
    } else {
      properties.put(
          LAKE_PATH, lake.folder().orElseThrow().toAbsolutePath().normalize().toString());
    }
    return properties;
  }

  private static Map<String, String> withPasswordApart(RemoteLake lake) {
    Map<String, String> properties = new TreeMap<>(lake.properties());
    if (lake.catalogType() == RemoteLake.CatalogType.JDBC) {
      JdbcCatalogs.properties(lake)
          .forEach(
              (key, value) -> {
                if (properties.containsKey(key) || key.equals(JdbcCatalogs.PASSWORD)) {
                  properties.put(key, value);
                }
              });
    }
    return properties;
  }

  private static String printed(String key, String value) {
    return PRINTABLE_KEY.matcher(key).matches()
            && !SecretRedactor.isSecret(key)
            && !(key.endsWith("uri") && SecretRedactor.containsSecret(value))
        ? value
        : TrinoCatalogProperties.variable(key);
  }
}
