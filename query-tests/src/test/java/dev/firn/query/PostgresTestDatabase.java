package dev.firn.query;

import dev.firn.servers.LocalPostgres;
import java.sql.Connection;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.List;
import java.util.concurrent.atomic.AtomicInteger;
import org.postgresql.core.NativeQuery;
import org.postgresql.core.Parser;

/** A fresh source database, with one session on it. */
final class PostgresTestDatabase implements AutoCloseable {
  private static final AtomicInteger COUNT = new AtomicInteger();
  private static final String EXACT_TEXT =
      "SET timezone = 'UTC'; SET intervalstyle = postgres; SET bytea_output = hex;"
          + " SET extra_float_digits = 3";

  private final LocalPostgres server;
  private final String name = "shop" + COUNT.incrementAndGet();
  private Connection session;

  PostgresTestDatabase(LocalPostgres server, String encoding) {
    this.server = server;
    server.createDatabase(name, encoding);
  }

  LocalPostgres server() {
    return server;
  }

  String name() {
    return name;
  }

  /** Another session, which prints values exactly whatever the database's defaults are. */
  Connection connect() throws SQLException {
    Connection connection = server.connect(name);
    execute(connection, EXACT_TEXT);
    return connection;
  }

  /** Runs a script as psql would: each statement is a transaction, unless it follows a BEGIN. */
  void execute(String script) {
    execute(session(), script);
  }

  static void execute(Connection connection, String script) {
    String current = script;
    try (Statement statement = connection.createStatement()) {
      statement.setEscapeProcessing(false);
      for (NativeQuery query : Parser.parseJdbcSql(script, true, false, true, false, false)) {
        current = query.nativeSql;
        statement.execute(current);
      }
    } catch (SQLException e) {
      throw JdbcRows.sqlFailure(current, e);
    }
  }

  /** See {@link JdbcRows#lines}. */
  List<String> query(String sql) {
    return JdbcRows.lines(session(), sql);
  }

  String value(String sql) {
    return query(sql).get(0);
  }

  /** The shared session, which is opened again if the server has ended it. */
  synchronized Connection session() {
    try {
      if (session == null || !session.isValid(0)) {
        session = connect();
      }
      return session;
    } catch (SQLException e) {
      throw new IllegalStateException("Cannot connect to " + name, e);
    }
  }

  /** Drops the database, and so its slots, which would otherwise hold the server's log. */
  @Override
  public void close() throws SQLException {
    if (session != null) {
      session.close();
    }
    try (Connection admin = server.connect("postgres")) {
      String senders =
          "SELECT pg_terminate_backend(active_pid) FROM pg_replication_slots"
              + " WHERE active AND database = "
              + JdbcRows.literal(name);
      Await.until("the slots are idle", () -> JdbcRows.read(admin, senders).isEmpty());
      execute(admin, "DROP DATABASE " + name + " WITH (FORCE)");
    }
  }
}
