package dev.firn.catalog.remote;

import static java.util.Objects.requireNonNull;

import dev.firn.catalog.FirnException;
import dev.firn.catalog.internal.client.ClientFailureTranslator;
import dev.firn.catalog.internal.client.SecretRedactor;
import java.sql.DriverManager;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.TreeSet;
import org.apache.iceberg.CatalogProperties;

/** Translates a lake's Iceberg properties into those of a Trino catalog. */
final class TrinoCatalogProperties {
  private final Map<String, String> iceberg;
  private final Map<String, String> trino = new LinkedHashMap<>();

  private TrinoCatalogProperties(Map<String, String> iceberg) {
    this.iceberg = iceberg;
  }

  static Map<String, String> of(RemoteLake lake) {
    boolean jdbc = lake.catalogType() == RemoteLake.CatalogType.JDBC;
    TrinoCatalogProperties catalog =
        new TrinoCatalogProperties(jdbc ? JdbcCatalogs.properties(lake) : lake.properties());
    catalog.trino.put("connector.name", "iceberg");
    catalog.trino.put("iceberg.catalog.type", lake.catalogType().name().toLowerCase(Locale.ROOT));
    switch (lake.catalogType()) {
      case REST -> catalog.rest();
      case JDBC -> catalog.jdbc(lake.name());
      case GLUE -> catalog.glue();
      case OTHER ->
          throw new FirnException.BadSettings(
              "Firn does not know Trino's settings for %s. Write that catalog file by hand."
                  .formatted(lake.get(CatalogProperties.CATALOG_IMPL)));
    }
    catalog.storage(lake.get(CatalogProperties.WAREHOUSE_LOCATION));
    return Collections.unmodifiableMap(catalog.trino);
  }

  private void rest() {
    String prefix = "iceberg.rest-catalog.";
    copy("uri", prefix + "uri");
    copy("warehouse", prefix + "warehouse");
    copy("prefix", prefix + "prefix");
    if (iceberg.containsKey("credential") || iceberg.containsKey("token")) {
      trino.put(prefix + "security", "OAUTH2");
      if (iceberg.containsKey("credential")) {
        copy("credential", prefix + "oauth2.credential");
        copy("scope", prefix + "oauth2.scope");
      } else {
        copy("token", prefix + "oauth2.token");
      }
      copy("oauth2-server-uri", prefix + "oauth2.server-uri");
      copy("token-exchange-enabled", prefix + "oauth2.token-exchange-enabled");
    } else if ("sigv4".equalsIgnoreCase(iceberg.get("rest.auth.type"))
        || Boolean.parseBoolean(iceberg.get("rest.sigv4-enabled"))) {
      trino.put(prefix + "security", "SIGV4");
      copy("rest.signing-name", prefix + "signing-name");
      copy("rest.signing-region", "s3.region");
    }
    List<String> headers = new ArrayList<>();
    for (String key : new TreeSet<>(iceberg.keySet())) {
      if (key.equalsIgnoreCase("header.X-Iceberg-Access-Delegation")) {
        trino.put(
            prefix + "vended-credentials-enabled",
            Boolean.toString(value(key).contains("vended-credentials")));
      } else if (key.startsWith("header.")) {
        headers.add(key.substring("header.".length()) + ":" + value(key));
      }
    }
    if (!headers.isEmpty()) {
      trino.put(prefix + "http-headers", String.join(",", headers));
    }
  }

  private void jdbc(String name) {
    String prefix = "iceberg.jdbc-catalog.";
    trino.put(prefix + "catalog-name", name);
    try {
      trino.put(
          prefix + "driver-class",
          DriverManager.getDriver(iceberg.get("uri")).getClass().getName());
    } catch (SQLException e) {
      throw new ClientFailureTranslator(iceberg).translate("The catalog's uri", e);
    }
    copy("uri", prefix + "connection-url");
    copy("jdbc.user", prefix + "connection-user");
    copy(JdbcCatalogs.PASSWORD, prefix + "connection-password");
    copy(JdbcCatalogs.SCHEMA_VERSION, prefix + "schema-version");
    copy("warehouse", prefix + "default-warehouse-dir");
  }

  private void glue() {
    String prefix = "hive.metastore.glue.";
    copy("client.assume-role.region", prefix + "region");
    copy("client.region", prefix + "region");
    copy("glue.endpoint", prefix + "endpoint-url");
    copy("glue.id", prefix + "catalogid");
    copy("client.assume-role.arn", prefix + "iam-role");
    copy("client.assume-role.external-id", prefix + "external-id");
    copy("warehouse", prefix + "default-warehouse-dir");
  }

  /** A REST catalog's warehouse may be a mere name, and is then taken to be on S3. */
  private void storage(String warehouse) {
    if (warehouse.startsWith("file:")) {
      trino.put("fs.local.enabled", "true");
      trino.put("local.location", "/");
    } else if (warehouse.startsWith("gs:")) {
      trino.put("fs.gcs.enabled", "true");
    } else if (warehouse.startsWith("abfs")) {
      trino.put("fs.azure.enabled", "true");
    } else {
      trino.put("fs.s3.enabled", "true");
      copy("client.assume-role.region", "s3.region");
      copy("client.region", "s3.region");
      copy("s3.endpoint", "s3.endpoint");
      copy("s3.path-style-access", "s3.path-style-access");
      copy("s3.access-key-id", "s3.aws-access-key");
      copy("s3.secret-access-key", "s3.aws-secret-key");
      copy("client.assume-role.arn", "s3.iam-role");
      copy("client.assume-role.external-id", "s3.external-id");
    }
  }

  private void copy(String key, String trinoKey) {
    if (iceberg.containsKey(key)) {
      trino.put(trinoKey, value(key));
    }
  }

  private String value(String key) {
    String value = requireNonNull(iceberg.get(key));
    return SecretRedactor.isSecret(key)
            || (key.endsWith("uri") && SecretRedactor.containsSecret(value))
        ? variable(key)
        : value;
  }

  /** Stands for a property's value, which Trino then takes from its environment. */
  static String variable(String key) {
    return "${ENV:LAKE_" + key.toUpperCase(Locale.ROOT).replaceAll("\\W", "_") + "}";
  }
}
