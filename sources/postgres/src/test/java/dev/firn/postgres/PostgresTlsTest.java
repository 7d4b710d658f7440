package dev.firn.postgres;

import static dev.firn.columnar.batch.ChangeBatch.Operation.INSERT;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.firn.catalog.FirnException;
import dev.firn.servers.LocalPostgres;
import dev.firn.source.CheckFinding;
import dev.firn.source.Source;
import dev.firn.source.testing.TableCapture;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.Connection;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Every connection to the source can be encrypted, and its certificate checked. */
@Tag("server")
class PostgresTlsTest {
  @AutoClose private static LocalPostgres server;

  @TempDir Path folder;

  /** The server makes its own files, as it must own its key. */
  @BeforeAll
  static void takeOnlyTls() throws SQLException {
    server = LocalPostgres.start();
    for (String name : List.of("server", "stranger")) {
      execute(
          "postgres",
          "COPY (SELECT WHERE false) TO PROGRAM 'openssl req -x509 -nodes -days 2 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=%s -addext subjectAltName=IP:127.0.0.1 -keyout %1$s.key -out %1$s.crt'"
              .formatted(name));
    }
    execute(
        "postgres",
        "ALTER SYSTEM SET ssl = on",
        "COPY (SELECT 'hostssl all all 127.0.0.1/32 trust') TO PROGRAM 'cat > pg_hba.conf'");
    server.restart();
  }

  @ParameterizedTest
  @ValueSource(strings = {"debezium", "direct"})
  void copiesStreamsAndChecksOverVerifiedTls(String reader) throws IOException, SQLException {
    server.createDatabase(reader);
    execute(reader, "CREATE TABLE t (id int PRIMARY KEY)", "INSERT INTO t VALUES (1)");
    try (TableCapture capture = trusting("server", reader, reader)) {
      assertThat(capture.copy()).containsExactly(List.of(INSERT, 1));
      execute(reader, "INSERT INTO t VALUES (2)");
      assertThat(capture.stream()).containsExactly(List.of(INSERT, 2));

      try (Source source = capture.connect()) {
        assertThat(source.check(source.describeTables(name -> true)))
            .noneMatch(CheckFinding::isFailure)
            .anyMatch(finding -> finding.text().contains("with TLS"));
      }
    }
  }

  @ParameterizedTest
  @ValueSource(strings = {"debezium", "direct"})
  void anotherCertificateIsRefused(String reader) throws IOException, SQLException {
    try (TableCapture capture = trusting("stranger", "postgres", reader)) {
      assertThatThrownBy(capture::connect)
          .isInstanceOf(FirnException.BadSettings.class)
          .hasMessageContaining("sslrootcert");
    }
  }

  private TableCapture trusting(String certificate, String database, String reader)
      throws IOException, SQLException {
    Path root = folder.resolve("root.crt");
    try (Connection admin = server.connect("postgres");
        Statement statement = admin.createStatement();
        ResultSet file = statement.executeQuery("SELECT pg_read_file('" + certificate + ".crt')")) {
      file.next();
      Files.writeString(root, file.getString(1));
    }
    String url = server.url(database) + "?sslmode=verify-full&sslrootcert=" + root;
    return new TableCapture(
        new PostgresSourceFactory(), database, Map.of("url", url, "reader", reader));
  }

  private static void execute(String database, String... script) throws SQLException {
    try (Connection connection = server.connect(database);
        Statement statement = connection.createStatement()) {
      for (String sql : script) {
        statement.execute(sql);
      }
    }
  }
}
