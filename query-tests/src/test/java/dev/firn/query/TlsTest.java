package dev.firn.query;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.firn.catalog.FirnException;
import dev.firn.servers.LocalPostgres;
import dev.firn.source.CheckFinding;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.List;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;

/** Every connection to the source can be encrypted, and its certificate checked. */
class TlsTest extends OnBothReaders {
  @AutoClose private static final LocalPostgres SERVER = LocalPostgres.start();

  @AutoClose private final Pipeline pipeline = new Pipeline(SERVER);

  /** The server makes its own files, as it must own its key. */
  @BeforeAll
  static void takeOnlyTls() throws SQLException {
    try (Connection admin = SERVER.connect("postgres")) {
      for (String name : List.of("server", "stranger")) {
        Database.execute(
            admin,
            "COPY (SELECT WHERE false) TO PROGRAM 'openssl req -x509 -nodes -days 2 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=%s -addext subjectAltName=IP:127.0.0.1 -keyout %1$s.key -out %1$s.crt'"
                .formatted(name));
      }
      Database.execute(
          admin,
          "ALTER SYSTEM SET ssl = on; COPY (SELECT 'hostssl all all 127.0.0.1/32 trust') TO PROGRAM"
              + " 'cat > pg_hba.conf'");
    }
    SERVER.restart();
  }

  @Test
  void copiesStreamsAndChecksOverVerifiedTls() throws IOException {
    trust("server");
    pipeline.step(Ledger.TABLES);
    pipeline.step(Ledger.TRANSFER);

    assertThat(pipeline.lake().copies("accounts")).isOne();
    assertThat(pipeline.engine().check())
        .noneMatch(CheckFinding::isFailure)
        .anyMatch(finding -> finding.text().contains("with TLS"));
  }

  @Test
  void anotherCertificateIsRefused() throws IOException {
    trust("stranger");

    assertThatThrownBy(pipeline::sync)
        .isInstanceOf(FirnException.BadSettings.class)
        .hasMessageContaining("sslrootcert");
  }

  private void trust(String name) throws IOException {
    Path root =
        Files.writeString(
            pipeline.folder().resolve("root.crt"),
            pipeline.source().value("SELECT pg_read_file('" + name + ".crt')"));
    pipeline.url(SERVER.url(pipeline.name()) + "?sslmode=verify-full&sslrootcert=" + root);
  }
}
