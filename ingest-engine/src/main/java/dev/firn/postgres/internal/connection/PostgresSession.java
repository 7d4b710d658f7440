package dev.firn.postgres.internal.connection;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;

import dev.firn.catalog.FirnException;
import dev.firn.catalog.failure.Failures;
import java.io.IOException;
import java.io.InputStream;
import java.net.URLEncoder;
import java.sql.Connection;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.function.Supplier;
import org.postgresql.copy.CopyManager;
import org.postgresql.core.BaseConnection;
import org.postgresql.core.PGStream;
import org.postgresql.core.QueryExecutorBase;

/** A connection to the source, set up so that values print the same way everywhere. */
public final class PostgresSession implements AutoCloseable {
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

  /** Reads one row of a result. */
  @FunctionalInterface
  public interface RowReader<T> {
    T read(ResultSet row) throws SQLException;
  }

  private final PostgresSettings settings;
  private final Connection connection;

  private PostgresSession(PostgresSettings settings, Connection connection) {
    this.settings = settings;
    this.connection = connection;
  }

  public static PostgresSession open(PostgresSettings settings) {
    return open(settings, Map.of());
  }

  /** A connection that also takes the replication protocol's commands. */
  public static PostgresSession openForReplication(PostgresSettings settings) {
    return open(settings, Map.of("replication", "database", "preferQueryMode", "simple"));
  }

  public static String jdbcUrl(PostgresSettings settings) {
    return "jdbc:postgresql://"
        + settings.host()
        + ":"
        + settings.port()
        + "/"
        + URLEncoder.encode(settings.database(), UTF_8);
  }

  /** The driver's properties, with Firn's defaults where the URL has none. */
  public static Map<String, String> driverProperties(PostgresSettings settings) {
    Map<String, String> properties =
        new HashMap<>(Map.of("tcpKeepAlive", "true", "connectTimeout", "10", "loginTimeout", "30"));
    properties.putAll(settings.driver());
    return properties;
  }

  private static PostgresSession open(PostgresSettings settings, Map<String, String> more) {
    Properties properties = new Properties();
    properties.setProperty("ApplicationName", "firn");
    properties.setProperty("assumeMinServerVersion", "9.4");
    properties.putAll(driverProperties(settings));
    properties.putAll(more);
    PostgresSession session = null;
    try {
      session =
          new PostgresSession(
              settings,
              requireNonNull(new org.postgresql.Driver().connect(jdbcUrl(settings), properties)));
      int version = session.majorVersion();
      if (version < MIN_MAJOR_VERSION) {
        throw new FirnException.BadSettings(
            "%s runs PostgreSQL %d. Firn needs %d or later."
                .formatted(settings, version, MIN_MAJOR_VERSION));
      }
      session.execute(SETUP_SQL);
      return session;
    } catch (SQLException | FirnException e) {
      if (session != null) {
        session.close();
      }
      throw e instanceof SQLException refusal
          ? PostgresErrors.whileConnecting(settings, refusal)
          : (FirnException) e;
    }
  }

  public int majorVersion() {
    try {
      return connection.getMetaData().getDatabaseMajorVersion();
    } catch (SQLException e) {
      throw translate(e);
    }
  }

  public int minorVersion() {
    try {
      return connection.getMetaData().getDatabaseMinorVersion();
    } catch (SQLException e) {
      throw translate(e);
    }
  }

  public boolean isStandby() {
    return queryValue("SELECT pg_is_in_recovery()").equals("t");
  }

  public Connection connection() {
    return connection;
  }

  public CopyManager copyApi() throws SQLException {
    return connection.unwrap(BaseConnection.class).getCopyAPI();
  }

  /** The driver's own stream, to read messages without an array and a lock for each. */
  public PGStream wire() throws SQLException {
    return (PGStream)
        field(
            QueryExecutorBase.class,
            "pgStream",
            connection.unwrap(BaseConnection.class).getQueryExecutor());
  }

  /** To ask how much has arrived. The driver's own way of asking waits for a millisecond. */
  public static InputStream input(PGStream wire) {
    return (InputStream) field(PGStream.class, "pgInput", wire);
  }

  /** A failure of {@link #wire} as the driver would have reported it. */
  public static SQLException connectionFailure(String when, IOException failure) {
    return new SQLException(
        "the connection broke " + when + ": " + Failures.describe(failure), "08006");
  }

  public void execute(String sql) {
    try (Statement statement = statement()) {
      statement.execute(sql);
    } catch (SQLException e) {
      throw translate(e);
    }
  }

  public <T> List<T> query(String sql, RowReader<T> reader) {
    try (Statement statement = statement();
        ResultSet rows = statement.executeQuery(sql)) {
      List<T> results = new ArrayList<>();
      while (rows.next()) {
        results.add(reader.read(rows));
      }
      return results;
    } catch (SQLException e) {
      throw translate(e);
    }
  }

  /** The first column of a query that has exactly one row. */
  public String queryValue(String sql) {
    return query(sql, row -> row.getString(1)).get(0);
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

  public FirnException translate(SQLException failure) {
    return PostgresErrors.whileRunning(settings, failure);
  }

  /** Safe from another thread, where it ends the statement under way. */
  @Override
  public void close() {
    try {
      connection.abort(Runnable::run);
    } catch (SQLException e) {
      throw translate(e);
    }
  }

  /** Says goodbye first, which keeps the server's log quiet. Only for an idle session. */
  public void closeGracefully() {
    try {
      connection.close();
    } catch (SQLException e) {
      close();
    }
  }

  private Statement statement() throws SQLException {
    Statement statement = connection.createStatement();
    statement.setEscapeProcessing(false);
    return statement;
  }

  private static Object field(Class<?> owner, String name, Object instance) {
    try {
      java.lang.reflect.Field field = owner.getDeclaredField(name);
      field.setAccessible(true);
      return field.get(instance);
    } catch (ReflectiveOperationException e) {
      throw new IllegalStateException(
          "This is not the PostgreSQL driver that Firn was built with", e);
    }
  }
}
