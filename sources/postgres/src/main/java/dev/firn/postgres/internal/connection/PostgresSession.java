package dev.firn.postgres.internal.connection;

import static java.util.Objects.requireNonNull;

import dev.firn.catalog.FirnException;
import dev.firn.catalog.failure.Failures;
import dev.firn.source.jdbc.JdbcSession;
import dev.firn.source.jdbc.WatchedSocket;
import java.io.IOException;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import org.postgresql.copy.CopyManager;
import org.postgresql.core.BaseConnection;

/** A connection to the source, set up so that values print the same way everywhere. */
public final class PostgresSession extends JdbcSession {
  /**
   * Also for the replication connection, whose settings decide how the log prints values.
   * Keep-alives free a backend's locks within a minute of this machine vanishing, and a walsender
   * must not wait for it without end either, as the server's shutdown would wait too.
   */
  private static final String SETUP_SQL =
      """
      SET TimeZone = 'UTC'; SET DateStyle = 'ISO, YMD'; SET IntervalStyle = 'postgres';
      SET extra_float_digits = 3; SET bytea_output = 'hex'; SET standard_conforming_strings = on;
      SET statement_timeout = 0; SET lock_timeout = 0; SET row_security = off; SET jit = off;
      SET idle_in_transaction_session_timeout = 0; SET idle_session_timeout = 0;
      SET quote_all_identifiers = off; SET default_transaction_isolation = 'read committed';
      SET tcp_keepalives_idle = 30; SET tcp_keepalives_interval = 10; SET tcp_keepalives_count = 3;
      SELECT pg_catalog.set_config(name, CASE name WHEN 'transaction_timeout' THEN '0' ELSE '90s' END, false)
      FROM pg_catalog.pg_settings WHERE name = 'transaction_timeout'
        OR CASE name WHEN 'wal_sender_timeout' THEN setting::int NOT BETWEEN 1 AND 90000 END
      """;

  private static final int MIN_MAJOR_VERSION = 14;

  private final PostgresServer server;
  private final WatchedSocket socket;
  private @Nullable Backend backend;

  private PostgresSession(PostgresServer server, Connection connection) throws SQLException {
    super(connection);
    this.server = server;
    this.socket =
        ((PostgresSocketFactory) new PgjdbcInternals().stream(connection).getSocketFactory())
            .lastSocket();
  }

  /** Takes over a new connection, and sets nothing on it. */
  static PostgresSession of(PostgresServer server, Connection connection) throws SQLException {
    PostgresSession session = new PostgresSession(server, connection);
    try {
      int version = session.majorVersion();
      if (version < MIN_MAJOR_VERSION) {
        throw new FirnException.BadSettings(
            "%s runs PostgreSQL %d. Firn needs %d or later."
                .formatted(server, version, MIN_MAJOR_VERSION));
      }
      session.backend =
          Backend.of(session, connection.unwrap(BaseConnection.class).getBackendPID());
      return session;
    } catch (FirnException e) {
      session.abort();
      throw e;
    }
  }

  public PostgresServer server() {
    return server;
  }

  /** The process id of its backend. Asking runs no command. */
  public long pid() {
    return backend().pid();
  }

  public String applicationName() {
    return queryValue("SHOW application_name");
  }

  /** The application name with which each of the source's connections begins. */
  public String initialApplicationName() {
    return backend().applicationName();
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
    return server.translate(failure);
  }

  /** Closes the socket underneath any TLS first, as closing that may wait for the server. */
  @Override
  public void abort() {
    socket.giveUp("the connection was closed");
    super.abort();
  }

  public boolean isClosed() {
    return socket.isClosed();
  }

  void setUp() {
    execute(SETUP_SQL);
  }

  Backend backend() {
    return requireNonNull(backend);
  }

  WatchedSocket socket() {
    return socket;
  }
}
