package dev.firn.servers;

import static org.assertj.core.api.Assertions.assertThat;

import java.sql.Connection;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

@Tag("other-servers")
class ChosenReleaseTest {
  @Test
  void postgresIsTheReleaseAskedFor() throws SQLException {
    try (LocalPostgres server = LocalPostgres.builder().release("16.4").start()) {
      assertThat(version(server.connect("postgres"))).startsWith("PostgreSQL 16.4 ");
    }
  }

  @Test
  void mySqlIsTheReleaseAskedFor() throws SQLException {
    try (LocalMySql server = LocalMySql.builder(LocalMySql.Flavor.MYSQL).release("8.4").start()) {
      assertThat(version(server.connect("mysql"))).startsWith("8.4.");
    }
  }

  private static String version(Connection connection) throws SQLException {
    try (connection;
        Statement statement = connection.createStatement();
        ResultSet rows = statement.executeQuery("SELECT version()")) {
      rows.next();
      return rows.getString(1);
    }
  }
}
