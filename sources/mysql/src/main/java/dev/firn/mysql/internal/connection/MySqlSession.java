package dev.firn.mysql.internal.connection;

import dev.firn.catalog.FirnException;
import dev.firn.source.jdbc.JdbcSession;
import dev.firn.source.jdbc.MySqlJdbcOptions;
import dev.firn.source.jdbc.WatchedSocket;
import dev.firn.source.jdbc.WatchedSocketFactory;
import java.sql.Connection;
import java.sql.DatabaseMetaData;
import java.sql.SQLException;
import java.sql.SQLWarning;
import java.sql.Statement;
import java.util.Locale;
import java.util.Map;
import java.util.Properties;
import org.mariadb.jdbc.Configuration;

/** A connection to the source, set up so that values print the same way everywhere. */
public final class MySqlSession extends JdbcSession {
  /**
   * A table that is locked for longer is tried again later. The server must wait with its rows for
   * as long as a slow lake, or {@code copy.max-rate}, keeps Firn from reading them.
   */
  private static final String SETUP_SQL =
      """
      SET SESSION time_zone = '+00:00', sql_mode = 'ALLOW_INVALID_DATES', autocommit = 1,
        sql_select_limit = 18446744073709551615, sql_big_selects = 1, sql_quote_show_create = 1,
        lock_wait_timeout = 2, net_write_timeout = 86400, wait_timeout = 2000000,
      """;

  private static final String MYSQL_SETUP =
      "max_execution_time = 0, information_schema_stats_expiry = 0, transaction_isolation ="
          + " 'REPEATABLE-READ'";
  private static final String MARIADB_SETUP =
      "max_statement_time = 0, idle_transaction_timeout = 0, idle_readonly_transaction_timeout = 0";

  /** A connection whose answer cannot be delivered is in one of these states. */
  private static final String WORKING_SQL =
      """
      SELECT 1 FROM information_schema.PROCESSLIST WHERE ID = %s AND COMMAND <> 'Sleep' AND COALESCE(STATE, '')
        NOT IN ('Sending to client', 'Receiving from client', 'Writing to net', 'Reading from net')
      """;

  private final MySqlSettings settings;

  private final boolean mariaDb;

  private MySqlSession(MySqlSettings settings, Connection connection, boolean mariaDb) {
    super(connection);
    this.settings = settings;
    this.mariaDb = mariaDb;
  }

  public static MySqlSession open(MySqlSettings settings) {
    return open(settings, true);
  }

  private static MySqlSession open(MySqlSettings settings, boolean probed) {
    try {
      return MySqlJdbcOptions.connect(
          settings.driver(), driver -> connect(settings.withDriver(driver), probed));
    } catch (SQLException e) {
      throw MySqlErrors.whileConnecting(settings, e);
    }
  }

  public static Configuration configuration(MySqlSettings settings) throws SQLException {
    Properties properties = new Properties();
    properties.putAll(settings.driver());
    properties.put("database", settings.database());
    properties.put("connectionAttributes", "program_name:firn");
    properties.put("transactionIsolation", "REPEATABLE-READ");
    properties.put("tcpKeepAlive", "true");
    properties.put("maxAllowedPacket", Long.toString(RowSizeLimit.maxBytes()));
    properties.put("socketFactory", WatchedSocketFactory.class.getName());
    properties.put("allowLocalInfile", "false");
    properties.put("permitRedirect", "false");
    properties.put("allowPublicKeyRetrieval", "true");
    return Configuration.parse(
        "jdbc:mariadb://" + settings.host() + ":" + settings.port() + "/", properties);
  }

  private static MySqlSession connect(MySqlSettings settings, boolean probed) throws SQLException {
    org.mariadb.jdbc.Connection connection =
        org.mariadb.jdbc.Driver.connect(configuration(settings));
    WatchedSocket socket = WatchedSocketFactory.takeLast();
    if (probed) {
      long id = connection.getThreadId();
      settings.sockets().add(socket);
      socket.setProbe(() -> isWorking(settings, id));
    }
    try {
      DatabaseMetaData server = connection.getMetaData();
      String version = server.getDatabaseProductVersion();
      boolean mariaDb = version.contains("MariaDB");
      if (server.getDatabaseMajorVersion() * 100 + server.getDatabaseMinorVersion()
          < (mariaDb ? 1005 : 800)) {
        throw new FirnException.BadSettings(
            "%s runs version %s. Firn needs MySQL 8.0 or MariaDB 10.5, or later."
                .formatted(settings, version));
      }
      MySqlSession session = new MySqlSession(settings, connection, mariaDb);
      session.execute(SETUP_SQL + (mariaDb ? MARIADB_SETUP : MYSQL_SETUP));
      return session;
    } catch (SQLException | RuntimeException e) {
      connection.close();
      throw e;
    }
  }

  private static boolean isWorking(MySqlSettings settings, long connectionId) {
    try (MySqlSession probe = open(settings, false)) {
      boolean working = probe.hasRows(WORKING_SQL.formatted(connectionId));
      if (working) {
        settings.sockets().progressed();
      }
      return working;
    }
  }

  /** Runs a SELECT, given without that word, and has it fail almost at once at a lock. */
  public boolean selectWithoutWaiting(String rest) {
    return hasRows(
        (mariaDb
                ? "SET STATEMENT lock_wait_timeout = 0 FOR SELECT "
                : "SELECT /*+ MAX_EXECUTION_TIME(200) */ ")
            + rest);
  }

  /** The settings, with the TLS mode that the server has agreed to. */
  public MySqlSettings settings() {
    return settings;
  }

  public boolean isMariaDb() {
    return mariaDb;
  }

  /** The result of a {@code SHOW} that lists names and values, by the names in lower case. */
  public Map<String, String> show(String sql) {
    return queryMap(
        sql, row -> textOrEmpty(row, 1).toLowerCase(Locale.ROOT), row -> textOrEmpty(row, 2));
  }

  @Override
  public FirnException translate(SQLException failure) {
    return MySqlErrors.whileRunning(settings, failure);
  }

  @Override
  protected void checkWarnings(Statement statement) throws SQLException {
    SQLWarning warning = statement.getWarnings();
    while (warning != null) {
      if (MySqlErrors.isTableSkipped(warning)) {
        throw warning;
      }
      warning = warning.getNextWarning();
    }
  }
}
