package dev.firn.query;

import static org.assertj.core.api.Assertions.assertThat;

import dev.firn.source.support.JsonTrees;
import java.net.http.HttpResponse;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/** A service takes other settings without a restart, or refuses them whole. */
class LiveSettingsTest {
  private static final String TABLES =
      """
      CREATE TABLE a (id int PRIMARY KEY, note text); INSERT INTO a VALUES (1, 'one');
      CREATE TABLE b (id int PRIMARY KEY, note text); INSERT INTO b VALUES (1, 'one');
      """;

  @AutoClose private final PostgresPipeline pipeline = new PostgresPipeline();
  private final String http = "http: {port: " + HttpServiceRun.freePort() + "}\n";

  @BeforeEach
  void createTables() {
    pipeline.sql(TABLES);
  }

  @Test
  void commitLimitsAndAPauseHoldAtOnce() {
    try (HttpServiceRun firn = serve("commit: {interval: 1h}")) {
      firn.awaitRows("public.a", 1);
      pipeline.sql("INSERT INTO a VALUES (2, 'by size')");
      assertThat(
              JsonTrees.parse(accepted(firn, "{'commit': {'max-rows': 1}}"))
                  .path("commit")
                  .toString())
          .isEqualTo("{\"interval\":\"3600s\",\"max-rows\":1}");
      firn.awaitRows("public.a", 2);
      accepted(firn, "{'commit': {'max-rows': null, 'interval': '50 ms'}}");
      pipeline.sql("INSERT INTO a VALUES (3, 'by time')");
      firn.awaitRows("public.a", 3);

      accepted(firn, "{'paused': true}");
      firn.await("it has paused", () -> pipeline.log().contains("Paused."));
      pipeline.sql("INSERT INTO a VALUES (4, 'while paused')");
      assertThat(firn.json("/status").path("state").asText()).isEqualTo("paused");
      // A paused service lets go of the pipeline, and has left this change alone.
      assertThat(pipeline.recopy("public.b").changes()).isOne();

      accepted(firn, "{'paused': false}");
      pipeline.sql("INSERT INTO a VALUES (5, 'resumed')");
      firn.awaitRows("public.a", 5);
    }
    pipeline.assertEqual();
  }

  @Test
  void tablesComeAndGoAndFiltersChangeWithoutLosingAChange() {
    try (HttpServiceRun firn = serve("commit: {interval: 50ms}\ntables: [{match: public.a}]")) {
      firn.awaitRows("public.a", 1);
      String rules =
          "{'tables': [{'match': 'public.a'}, {'match': 'public.b', 'mode': 'append', 'operations':"
              + " [%s]}]}";
      try (BackgroundLoad unused =
          new BackgroundLoad(pipeline, "INSERT INTO a SELECT max(id) + 1 FROM a")) {
        accepted(firn, rules.formatted("'read', 'create'"));
        firn.awaitRows("public.b", 1);
        pipeline.sql("DELETE FROM b WHERE id = 1; INSERT INTO b VALUES (2), (3)");
        firn.awaitRows("public.b", 3);

        accepted(firn, rules.formatted("'delete'"));
        pipeline.sql("INSERT INTO b VALUES (4); DELETE FROM b WHERE id = 2");
        firn.awaitRows("public.b", 4);
        accepted(firn, "{'tables': [{'match': 'public.a'}]}");
        firn.await(
            "b has left the publication",
            () ->
                pipeline
                    .source()
                    .query("SELECT tablename FROM pg_publication_tables")
                    .equals(List.of("a")));
      }
      firn.awaitRows("public.a", Long.parseLong(pipeline.source().value("SELECT count(*) FROM a")));
    }
    pipeline.assertEqual("a");
    assertThat(pipeline.lake().copies("a")).isOne();
    assertThat(pipeline.lake().query("SELECT __commit_event, id FROM b ORDER BY __event_number"))
        .containsExactly("read|1", "create|2", "create|3", "delete|2");
  }

  @Test
  void anInvalidRequestIsRefusedWhole() {
    Map<String, String> refusals =
        Map.of(
            "{'paused': true, 'commit': {'interval': 'soon'}}", "commit.interval must be a time",
            "{'paused': true, 'comit': {}}", "Did you mean \\\"commit\\\"",
            "{'paused': true, 'lake': {'path': 'elsewhere'}}", "lake is not a known key",
            "{'paused': true, 'tables': [{'match': 'public.a', 'partition-by': ['day(nte)']}]}",
                "not a column",
            "{'paused': true, 'tables': [{'match': 'public.a', 'mode': 'append'}]}",
                "firn recopy public.a",
            "{'paused': true, 'commit': {'interval': '${HOME}'}}", "${HOME}",
            "{'paused': true, 'paused': false}", "no key twice",
            "paused=true", "one JSON object");
    pipeline.sync();
    try (HttpServiceRun firn = serve("commit: {interval: 50ms}")) {
      String before = firn.get("/config");

      refusals.forEach(
          (patch, reason) -> {
            HttpResponse<String> response = firn.configure(patch);
            assertThat(response.statusCode()).as(patch).isEqualTo(400);
            assertThat(response.body()).contains(reason);
          });

      assertThat(firn.get("/config")).isEqualTo(before);
      pipeline.sql("INSERT INTO a VALUES (2, 'still running')");
      firn.awaitRows("public.a", 2);
    }
  }

  @Test
  void aBrokersLoginIsNeitherShownNorSentElsewhere() {
    try (HttpServiceRun firn =
        serve(
            "paused: true\n"
                + "publish: {brokers: '127.0.0.1:1', properties: {ssl.key.password: hunter2}}")) {
      assertThat(accepted(firn, "{'publish': {'batch-size': 5}}"))
          .contains("\"batch-size\" : 5")
          .doesNotContain("hunter2");
      assertThat(firn.configure("{'publish': {'brokers': '127.0.0.1:2'}}").body())
          .contains("in the pipeline file");
      assertThat(firn.json("/config").at("/publish/brokers").asText()).isEqualTo("127.0.0.1:1");
    }
  }

  @Test
  void aChangedFileAppliesItsChangedKeysOrNone() {
    try (HttpServiceRun firn = serve("tables: [{match: public.a}]")) {
      firn.awaitRows("public.a", 1);
      accepted(firn, "{'commit': {'interval': '70ms'}}");

      pipeline.settings(http + "recopy-max-size: 1GB\ntables: [{match: 'public.*'}]").file();
      firn.await(
          "it is refused",
          () ->
              firn.json("/status")
                  .path("problems")
                  .toString()
                  .contains("recopy-max-size takes a restart"));
      assertThat(firn.json("/config").at("/tables/0/match").asText()).isEqualTo("public.a");

      pipeline.settings(http + "tables: [{match: 'public.*'}]").file();
      firn.awaitRows("public.b", 1);
      assertThat(firn.json("/status").path("problems")).isEmpty();
      assertThat(firn.json("/config").at("/commit/interval").asText()).isEqualTo("70ms");
    }
    pipeline.assertEqual();
  }

  @Test
  void aScheduleSyncsAtTheStartAndThenOnlyWhenDue() {
    try (HttpServiceRun firn = serve("schedule: '0 0 29 2 *'")) {
      firn.await("it waits", () -> firn.json("/status").path("state").asText().equals("waiting"));
      assertThat(firn.json("/status").path("next_sync_at").asText()).endsWith("-02-29T00:00:00Z");
      pipeline.assertEqual();
      pipeline.sql("INSERT INTO a VALUES (2, 'left for the next sync')");
      assertThat(pipeline.engine().sync().changes()).isOne();

      // Far shorter than a sync, so that a second one at the same time would be refused.
      accepted(firn, "{'schedule': '1ms'}");
      for (int id = 3; id <= 4; id++) {
        pipeline.sql("INSERT INTO a VALUES (" + id + ", 'scheduled')");
        firn.awaitRows("public.a", id);
      }
    }
    pipeline.assertEqual();
    assertThat(pipeline.log()).doesNotContain("already being written");
  }

  private HttpServiceRun serve(String settings) {
    return new HttpServiceRun(pipeline.settings(http + settings));
  }

  private static String accepted(HttpServiceRun firn, String patch) {
    HttpResponse<String> response = firn.configure(patch);
    assertThat(response.statusCode()).as(response.body()).isEqualTo(200);
    return response.body();
  }
}
