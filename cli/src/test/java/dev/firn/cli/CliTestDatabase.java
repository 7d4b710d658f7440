package dev.firn.cli;

import dev.firn.servers.LocalPostgres;
import java.sql.Connection;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;

/** One test's database, as its superuser sees it. */
record CliTestDatabase(LocalPostgres server, String name) {
  static CliTestDatabase create(LocalPostgres server, String name, String sql) throws SQLException {
    server.createDatabase(name);
    CliTestDatabase database = new CliTestDatabase(server, name);
    database.execute(sql);
    return database;
  }

  String url() {
    return server.url(name);
  }

  String url(String role) {
    return url().replace("//postgres@", "//" + role + "@");
  }

  void execute(String sql) throws SQLException {
    try (Connection connection = server.connect(name);
        Statement statement = connection.createStatement()) {
      statement.execute(sql);
    }
  }

  String value(String query) throws SQLException {
    try (Connection connection = server.connect(name);
        Statement statement = connection.createStatement();
        ResultSet row = statement.executeQuery(query)) {
      row.next();
      return row.getString(1);
    }
  }

  boolean holds(String condition) throws SQLException {
    return "t".equals(value("SELECT " + condition));
  }

  int slots() throws SQLException {
    return Integer.parseInt(
        value("SELECT count(*) FROM pg_replication_slots WHERE database = current_database()"));
  }
}
