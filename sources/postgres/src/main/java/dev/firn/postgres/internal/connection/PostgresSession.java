package dev.firn.postgres.internal.connection;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;

import dev.firn.catalog.FirnException;
import dev.firn.catalog.failure.Failures;
import dev.firn.source.jdbc.JdbcSession;
import java.io.IOException;
import java.net.URLEncoder;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.Map;
import java.util.Properties;
import java.util.function.Supplier;
import org.postgresql.copy.CopyManager;
import org.postgresql.core.BaseConnection;

/** A connection to the source, set up so that values print the same way everywhere. */
public final class PostgresSession extends JdbcSession {
  /** Also for the replication connection, whose settings decide how the log prints values. */
  public static final String SETUP_SQL =
      """
      SET TimeZone = 'UTC'; SET DateStyle = 'ISO, YMD'; SET IntervalStyle = 'postgres';
      SET extra_float_digits = 3; SET bytea_output = 'hex'; SET standard_conforming_strings = on;
      SET statement_timeout = 0; SET lock_timeout = 0; SET row_security = off; SET jit = off;
      SET idle_in_transaction_session_timeout = 0; SET idle_session_timeout = 0;
      SET quote_all_identifiers = off; SET default_transaction_isolation = 'read committed';
      SELECT pg_catalog.set_config(name, '0', false) FROM pg_catalog.pg_settings WHERE name = 'transaction_timeout'
      """;

  private static final int MIN_MAJOR_VERSION = 14;

  private final PostgresSettings settings;

  private PostgresSession(PostgresSettings settings, Connection connection) {
    super(connection);
    this.settings = settings;
  }

  public static PostgresSession open(PostgresSettings settings) {
    return open(settings, Map.of());
  }

  /** A connection that also takes the replication protocol's commands. */
  public static PostgresSession openForReplication(PostgresSettings settings) {
    return open(settings, Map.of("replication", "database", "preferQueryMode", "simple"));
  }

  /** Connects with the URL's properties, Firn's defaults where it has none, and some overrides. */
  public static Connection connect(PostgresSettings settings, Map<String, String> overrides)
      throws SQLException {
    Properties properties = new Properties();
    properties.setProperty("ApplicationName", "firn");
    properties.setProperty("assumeMinServerVersion", "9.4");
    properties.putAll(Map.of("tcpKeepAlive", "true", "connectTimeout", "10", "loginTimeout", "30"));
    properties.putAll(settings.driver());
    properties.putAll(overrides);
    String database = URLEncoder.encode(settings.database(), UTF_8);
    String url = "jdbc:postgresql://" + settings.host() + ":" + settings.port() + "/" + database;
    return requireNonNull(new org.postgresql.Driver().connect(url, properties));
  }

  private static PostgresSession open(PostgresSettings settings, Map<String, String> overrides) {
    PostgresSession session;
    try {
      session = new PostgresSession(settings, connect(settings, overrides));
    } catch (SQLException e) {
      throw PostgresErrors.whileConnecting(settings, e);
    }
    try {
      int version = session.majorVersion();
      if (version < MIN_MAJOR_VERSION) {
        throw new FirnException.BadSettings(
            "%s runs PostgreSQL %d. Firn needs %d or later."
                .formatted(settings, version, MIN_MAJOR_VERSION));
      }
      session.execute(SETUP_SQL);
      return session;
    } catch (FirnException e) {
      session.abort();
      throw e;
    }
  }

  public int majorVersion() {
    try {
      return connection().getMetaData().getDatabaseMajorVersion();
    } catch (SQLException e) {
      throw translate(e);
    }
  }

  public int minorVersion() {
    try {
      return connection().getMetaData().getDatabaseMinorVersion();
    } catch (SQLException e) {
      throw translate(e);
    }
  }

  public boolean isStandby() {
    return queryValue("SELECT pg_is_in_recovery()").equals("t");
  }

  public CopyManager copyApi() throws SQLException {
    return connection().unwrap(BaseConnection.class).getCopyAPI();
  }

  /** A failure of {@link PgjdbcInternals#stream} as the driver would have reported it. */
  public static SQLException connectionFailure(String when, IOException failure) {
    return new SQLException(
        "the connection broke " + when + ": " + Failures.describe(failure), "08006");
  }

  /** Runs statements in a transaction that begins as given, and is rolled back if they fail. */
  public <T> T inTransaction(String begin, Supplier<T> work) {
    try {
      execute(begin);
      T result = work.get();
      execute("COMMIT");
      return result;
    } catch (RuntimeException e) {
      try {
        execute("ROLLBACK");
      } catch (FirnException broken) {
        e.addSuppressed(broken);
      }
      throw e;
    }
  }

  @Override
  public FirnException translate(SQLException failure) {
    return PostgresErrors.whileRunning(settings, failure);
  }
}
