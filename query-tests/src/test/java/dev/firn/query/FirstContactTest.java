package dev.firn.query;

import static org.assertj.core.api.Assertions.assertThat;

import dev.firn.engine.config.PipelineFile;
import dev.firn.servers.LocalPostgres;
import dev.firn.source.support.JsonTrees;
import dev.firn.source.table.TableName;
import java.io.StringReader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.Connection;
import java.sql.SQLException;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.stream.Collectors;
import org.junit.jupiter.api.Test;

/** The README's way for a new user, with real processes. */
class FirstContactTest {
  private static final String PASSWORD = "p@ss/w:rd #1?${x}";

  @Test
  void threeCommandsBringATableToTrino() throws Exception {
    try (LocalPostgres server = LocalPostgres.builder().password(PASSWORD).start();
        PostgresPipeline pipeline = new PostgresPipeline(server)) {
      pipeline.sql(
          """
          CREATE TABLE orders (id int PRIMARY KEY, note text); INSERT INTO orders VALUES (1, 'first');
          CREATE TABLE "odd: ${name} ""#
          x" (n int);
          """);
      Path home = Files.createDirectory(pipeline.folder().resolve("home"));
      String url =
          server.url(pipeline.name()).replace("postgres@", "postgres:" + PASSWORD + "@")
              + "?sslpassword=w:rd2&sslrootcert=/no/root.crt";

      assertThat(firn(home, "init", url).assertExits(0).out())
          .contains("Set PGPASSWORD", "Set FIRN_SSLPASSWORD");
      Path file = home.resolve("firn.yaml");
      String written = Files.readString(file);
      assertThat(written)
          .startsWith("name: " + pipeline.name() + "\n")
          .contains(
              "?sslpassword=${FIRN_SSLPASSWORD}&",
              "# 0 MB, key id\n  - match: \"public.orders\"",
              "REPLICA IDENTITY FULL")
          .doesNotContain("w:rd");
      assertThat(
              PipelineFile.load(file, Map.of("FIRN_SSLPASSWORD", ""))
                  .ruleFor(new TableName("public", "odd: ${name} \"#\nx"))
                  .orElseThrow()
                  .match())
          .isNotEqualTo("*");
      assertThat(firn(home, "init", url).assertExits(2).err()).contains("left as it is");
      Files.writeString(file, written.replace("8181", Integer.toString(HttpServiceRun.freePort())));
      assertThat(firn(home, "check").assertExits(0).out())
          .contains("ok    wal_level", "warn  identity", "is ready to sync");

      try (FirnProcess run = firn(home, "run", "--log-format", "json")) {
        Properties printed = new Properties();
        printed.load(new StringReader(firn(home, "trino-config").assertExits(0).out()));
        Await.until(
            "the copy is done", () -> !run.isAlive() || run.err().contains("Copied public.orders"));
        assertThat(printed).containsEntry("iceberg.catalog.type", "rest");
        SharedServers.trino()
            .addCatalog(
                "first",
                printed.stringPropertyNames().stream()
                    .collect(Collectors.toMap(key -> key, printed::getProperty)));
        assertThat(orders()).containsExactly("1|first");

        run.signal("TERM");
        assertThat(run.assertExits(0).err().lines().map(JsonTrees::parse))
            .allSatisfy(line -> assertThat(Instant.parse(line.path("time").asText())).isInThePast())
            .extracting(line -> line.path("level").asText() + " " + line.path("message").asText())
            .anyMatch(line -> line.startsWith("WARN") && line.contains("\"#\nx"))
            .noneMatch(line -> line.contains("w:rd"));
      }

      try (FirnProcess serve = firn(home, "serve")) {
        Await.until("it listens", () -> !serve.isAlive() || serve.err().contains("Listening"));
        assertThat(orders()).containsExactly("1|first");
        serve.signal("TERM");
        serve.assertExits(0);
      } finally {
        SharedServers.trino().dropCatalog("first");
      }
    }
  }

  private static List<String> orders() throws SQLException {
    try (Connection trino = SharedServers.trino().connect()) {
      assertThat(JdbcRows.lines(trino, "SHOW TABLES FROM first.public")).contains("orders");
      return JdbcRows.lines(trino, "SELECT * FROM first.public.orders");
    }
  }

  private static FirnProcess firn(Path home, String... arguments) {
    return new FirnProcess(
        home,
        List.of(),
        Map.of(
            "FIRN_SSLPASSWORD", "w:rd2", "PGPASSWORD", arguments[0].equals("init") ? "" : PASSWORD),
        List.of(arguments));
  }
}
