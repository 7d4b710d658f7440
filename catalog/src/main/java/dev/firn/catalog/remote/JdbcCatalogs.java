package dev.firn.catalog.remote;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.firn.catalog.FirnException;
import dev.firn.catalog.concurrent.StallLimit;
import dev.firn.catalog.internal.client.JdbcDrivers;
import dev.firn.catalog.internal.client.JdbcSetup;
import dev.firn.catalog.storage.LakeStorage;
import java.net.URLDecoder;
import java.sql.Connection;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.iceberg.CatalogProperties;
import org.apache.iceberg.ClientPool;
import org.apache.iceberg.catalog.Catalog;
import org.apache.iceberg.jdbc.JdbcCatalog;
import org.apache.iceberg.jdbc.JdbcClientPool;
import org.apache.iceberg.jdbc.UncheckedInterruptedException;
import org.apache.iceberg.jdbc.UncheckedSQLException;

/** Opens Iceberg's JDBC catalog, which is stored as two tables in a database. */
final class JdbcCatalogs {
  static final String PASSWORD = "jdbc.password";
  static final String SCHEMA_VERSION = "jdbc.schema-version";
  static final String POSTGRES = "jdbc:postgresql:";

  private static final Pattern PASSWORD_IN_URI = Pattern.compile("(?<=[?&])password=([^&]*)&?");

  private JdbcCatalogs() {}

  /**
   * The lake's properties, with limits on waiting, and with a PostgreSQL password out of the URI,
   * which libraries log.
   */
  static Map<String, String> properties(RemoteLake lake) {
    Map<String, String> properties = new HashMap<>(lake.properties());
    String uri = lake.get(CatalogProperties.URI);
    Duration limit = StallLimit.get();
    if (uri.startsWith(POSTGRES)) {
      Matcher password = PASSWORD_IN_URI.matcher(uri);
      if (password.find()) {
        properties.put(PASSWORD, decode(password.group(1)));
        properties.put(CatalogProperties.URI, password.replaceAll("").replaceFirst("[?&]$", ""));
      }
      properties.putIfAbsent("jdbc.ApplicationName", "firn catalog");
      properties.putIfAbsent("jdbc.socketTimeout", Long.toString(Math.max(1, limit.toSeconds())));
      properties.putIfAbsent("jdbc.loginTimeout", "30");
      properties.putIfAbsent("jdbc.tcpKeepAlive", "true");
      // The server has ended an idle connection, or restarted.
      properties.putIfAbsent("retryable_status_codes", "57P01,57P05");
    } else if (uri.startsWith("jdbc:mysql:") || uri.startsWith("jdbc:mariadb:")) {
      properties.putIfAbsent("jdbc.connectTimeout", "30000");
      properties.putIfAbsent("jdbc.socketTimeout", Long.toString(limit.toMillis()));
    }
    return properties;
  }

  /** The pool is the catalog's to close. */
  static Catalog open(RemoteLake lake, LakeStorage storage, JdbcClientPool pool) {
    Map<String, String> properties = properties(lake);
    try {
      // Trino needs V1. An existing catalog may have other users, so its schema is not upgraded.
      if (!exists(pool)) {
        properties.putIfAbsent(SCHEMA_VERSION, "V1");
      }
      return JdbcSetup.retry(
          () -> {
            JdbcCatalog catalog = new JdbcCatalog(storage::newFileIO, unused -> pool, true);
            catalog.initialize(lake.name(), properties);
            return catalog;
          });
    } catch (RuntimeException e) {
      pool.close();
      throw e;
    }
  }

  static boolean exists(RemoteLake lake) {
    try (JdbcClientPool pool = pool(properties(lake))) {
      return exists(pool);
    }
  }

  private static boolean exists(JdbcClientPool pool) {
    return JdbcSetup.retry(() -> run(pool, JdbcCatalogs::hasTables));
  }

  /** Checks that this user may create the catalog's tables, and throws if not. */
  static boolean canCreate(RemoteLake lake) {
    try (JdbcClientPool pool = pool(properties(lake))) {
      return run(
          pool,
          connection -> {
            String table = LakeWriteCheck.newName();
            try (Statement statement = connection.createStatement()) {
              statement.execute("CREATE TABLE " + table + " (id INTEGER)");
              statement.execute("DROP TABLE " + table);
            }
            return true;
          });
    }
  }

  private static String decode(String password) {
    try {
      return URLDecoder.decode(password, UTF_8);
    } catch (IllegalArgumentException quotesThePassword) {
      throw new FirnException.BadSettings(
          "The password in lake.catalog.uri has a bare %. Put it under jdbc.password instead.");
    }
  }

  static JdbcClientPool pool(Map<String, String> properties) {
    JdbcDrivers.register();
    return new JdbcClientPool(properties.get(CatalogProperties.URI), properties);
  }

  private static boolean hasTables(Connection connection) throws SQLException {
    for (String name : List.of("iceberg_tables", "ICEBERG_TABLES")) {
      try (ResultSet tables = connection.getMetaData().getTables(null, null, name, null)) {
        if (tables.next()) {
          return true;
        }
      }
    }
    return false;
  }

  private static boolean run(
      JdbcClientPool pool, ClientPool.Action<Boolean, Connection, SQLException> action) {
    try {
      return pool.run(action);
    } catch (SQLException e) {
      throw new UncheckedSQLException(e, "The catalog's database failed");
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
      throw new UncheckedInterruptedException(e, "Interrupted");
    }
  }
}
