package dev.firn.cli;

import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import dev.firn.servers.LocalPostgres;
import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.Connection;
import java.sql.Statement;
import java.time.Duration;
import java.time.Instant;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** {@code firn wait}, with a pipeline file whose source it cannot use. */
class WaitIT {
  private static final Duration SKEW = Duration.ofHours(3);

  private static final String SCHEDULERS_FILE =
      """
      name: shop
      source: {type: %s, url: "${NOT_SET_URL}", password: "${NOT_SET_PASSWORD}"}
      mask-key: ${NOT_SET_KEY}
      lake: {path: ./lake}
      """;

  @Test
  void itGoesByTheSourcesClockPastIdleTablesAndAnOpenTransaction(@TempDir Path folder)
      throws Exception {
    try (LocalPostgres postgres = LocalPostgres.start()) {
      // To every new session, the server's clock is ahead.
      CliTestDatabase database =
          CliTestDatabase.create(
              postgres,
              "shop",
              """
              CREATE TABLE t (id int PRIMARY KEY); CREATE TABLE idle (id int PRIMARY KEY);
              CREATE FUNCTION public.clock_timestamp() RETURNS timestamptz
                AS $$ SELECT pg_catalog.clock_timestamp() + interval '3 hours' $$ LANGUAGE sql;
              ALTER DATABASE shop SET search_path = public, pg_catalog
              """);
      Launcher firn = new Launcher(folder);
      firn.writePipeline("shop", database.url(), "", "commit: {interval: 200ms}");
      Files.writeString(folder.resolve("wait.yaml"), SCHEDULERS_FILE.formatted("postgres"));
      Instant began = Instant.now().plus(SKEW);

      try (Launcher.Running beforeTheLake =
          firn.start("wait", "-c", "wait.yaml", "--until", began.toString())) {
        firn.run("sync").exited(0);
        assertThat(beforeTheLake.await().exited(0).out()).startsWith("Complete through ");
      }
      assertThat(
              firn.run("wait", "-c", "wait.yaml", "--until", "now", "--timeout", "0")
                  .exited(1)
                  .err())
          .contains("public.idle is live, and complete through", "firn sync");

      try (Connection open = postgres.connect("shop");
          Statement statement = open.createStatement()) {
        statement.execute("BEGIN; INSERT INTO t VALUES (1)");
        database.execute("SET synchronous_commit = off; INSERT INTO t VALUES (2)");
        Instant written = Instant.now().plus(SKEW);
        try (Launcher.Running waiting = firn.start("wait", "-c", "wait.yaml", "--until", "now");
            Launcher.Running service = firn.start("run")) {
          waiting.await().exited(0);
          service.terminate().exited(0);
        }

        JsonNode status = firn.run("status", "--json").json();
        assertThat(status.get("tables").findValuesAsText("rows")).containsExactly("0", "1");
        assertThat(status.findValuesAsText("complete_through"))
            .hasSize(3)
            .allSatisfy(
                time ->
                    assertThat(Instant.parse(time)).isBetween(written, Instant.now().plus(SKEW)));
      }
    }
  }

  @Test
  void aSourceOfEventsIsRefusedAtOnce(@TempDir Path folder) throws Exception {
    Files.writeString(folder.resolve("firn.yaml"), SCHEDULERS_FILE.formatted("kafka"));

    assertThat(new Launcher(folder).run("wait", "--until", "now").refusal(2))
        .contains("kafka cannot tell", "complete_through is null");
    assertThat(folder.resolve("lake")).doesNotExist();
  }
}
