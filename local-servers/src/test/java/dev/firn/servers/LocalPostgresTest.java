package dev.firn.servers;

import static dev.firn.servers.Queries.run;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.firn.servers.process.LocalServerException;
import java.nio.file.Path;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.SQLException;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

@Tag("server")
class LocalPostgresTest {
  @Test
  void isReadyForLogicalReplicationOnLoopbackOnly() throws SQLException {
    try (var postgres = LocalPostgres.start()) {
      assertThat(
              run(
                  postgres.connect("postgres"),
                  "SHOW wal_level",
                  "SHOW fsync",
                  "SHOW server_encoding",
                  "SHOW max_replication_slots",
                  "SHOW max_wal_senders",
                  "SHOW listen_addresses",
                  "SELECT slot_name FROM pg_create_logical_replication_slot('slot', 'pgoutput')"))
          .containsExactly("logical", "off", "UTF8", "100", "20", "127.0.0.1", "slot");
      assertThat(postgres.url("shop"))
          .isEqualTo("postgresql://postgres@127.0.0.1:" + postgres.port() + "/shop");
    }
  }

  @Test
  void appliesSettingsAndEncodings() throws SQLException {
    try (var postgres =
        LocalPostgres.builder()
            .setting("wal_level", "replica")
            .setting("shared_buffers", "16MB")
            .setting("firn.note", "it's a \\ b")
            .start()) {
      postgres.createDatabase("Old \"Shop\"", "LATIN1");

      assertThat(
              run(
                  postgres.connect("Old \"Shop\""),
                  "SHOW wal_level",
                  "SHOW shared_buffers",
                  "SHOW firn.note",
                  "SHOW server_encoding",
                  "SELECT current_database()"))
          .containsExactly("replica", "16MB", "it's a \\ b", "LATIN1", "Old \"Shop\"");
    }
  }

  @Test
  void refusesAWrongPassword() throws SQLException {
    try (var postgres = LocalPostgres.builder().password("right").start()) {
      String url = "jdbc:postgresql://127.0.0.1:" + postgres.port() + "/postgres";

      assertThat(
              run(
                  postgres.connect("postgres"),
                  "SELECT DISTINCT auth_method FROM pg_hba_file_rules"))
          .containsExactly("scram-sha-256");
      assertThatThrownBy(() -> DriverManager.getConnection(url, "postgres", "wrong"))
          .hasMessageContaining("password authentication failed");
    }
  }

  @Test
  void restartEndsConnectionsAndKeepsData() throws SQLException {
    try (var postgres = LocalPostgres.start();
        Connection before = postgres.connect("postgres")) {
      run(postgres.connect("postgres"), "CREATE TABLE kept AS SELECT 'value' AS v");

      postgres.restart();

      assertThat(before.isValid(5)).isFalse();
      assertThat(run(postgres.connect("postgres"), "SELECT v FROM kept")).containsExactly("value");
    }
  }

  @Test
  void closeRemovesEvenARestartedServer() throws SQLException {
    var postgres = LocalPostgres.start();
    Path data;
    try (postgres) {
      postgres.restart();
      data = Path.of(run(postgres.connect("postgres"), "SHOW data_directory").get(0));
    }

    assertThat(data.getParent()).doesNotExist();
    assertThatThrownBy(() -> postgres.connect("postgres")).hasMessageContaining("refused");
    assertThatThrownBy(postgres::restart).hasMessage("PostgreSQL is closed");
    postgres.close();
  }

  @Test
  void aFailedStartShowsTheLog() {
    assertThatThrownBy(() -> LocalPostgres.builder().setting("wal_level", "loud").start())
        .isInstanceOf(LocalServerException.class)
        .hasMessageContaining("PostgreSQL exited with status 1")
        .hasMessageContaining("invalid value for parameter \"wal_level\": \"loud\"");
  }

  @ParameterizedTest
  @ValueSource(ints = {14, 18})
  void runsTheRequestedVersion(int version) throws SQLException {
    try (var postgres = LocalPostgres.builder().majorVersion(version).start()) {
      assertThat(postgres.majorVersion()).isEqualTo(version);
      assertThat(
              run(
                  postgres.connect("postgres"),
                  "SELECT current_setting('server_version_num')::int / 10000",
                  "SELECT slot_name FROM pg_create_logical_replication_slot('slot', 'pgoutput')"))
          .containsExactly(String.valueOf(version), "slot");
    }
  }

  @Test
  void anUnavailableVersionNamesTheChoices() {
    assertThatThrownBy(() -> LocalPostgres.builder().majorVersion(99).start())
        .hasMessageContainingAll("PostgreSQL 99 is not installed", "[14, 15, 16, 17, 18]");
  }
}
