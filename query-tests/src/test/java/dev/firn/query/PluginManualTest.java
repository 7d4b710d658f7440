package dev.firn.query;

import static org.assertj.core.api.Assertions.assertThat;

import dev.firn.engine.config.PipelineFile;
import dev.firn.engine.runtime.IngestEngine;
import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.Connection;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;

/** Does what docs/trino.md says, with its own SQL. */
class PluginManualTest {
  @AutoClose private final PostgresPipeline pipeline = new PostgresPipeline();
  private final LakeView lake = pipeline.lake();

  @Test
  void theQueriesGiveWhatTheManualSays() throws Exception {
    pipeline.settings(
        "tables: [{match: public.orders, history: true}, {match: public.order_lines}]");
    pipeline.sql(
        """
        CREATE TABLE orders (id int PRIMARY KEY, total int);
        CREATE TABLE order_lines (id serial PRIMARY KEY, order_id int, amount int);
        INSERT INTO orders VALUES (1, 5); INSERT INTO order_lines VALUES (DEFAULT, 1, 5);
        """);
    pipeline.sync();
    String plugin = lake.pluginCatalog(pipeline.name(), Map.of());
    ManualSql manual = new ManualSql(lake.catalog(), plugin);
    String join = manual.under("A consistent join").get(0);
    String then =
        pipeline.source().value("SELECT (clock_timestamp() AT TIME ZONE 'UTC')::text || ' UTC'");
    pipeline.start("tag", "january").assertExits(0);

    try (Connection transaction = lake.connect()) {
      transaction.setAutoCommit(false);
      assertThat(JdbcRows.lines(transaction, "SHOW TABLES FROM " + plugin + ".public"))
          .containsExactly("order_lines", "orders", "orders_history");
      pipeline.sql("UPDATE orders SET total = 8; INSERT INTO order_lines VALUES (DEFAULT, 1, 3)");
      pipeline.sync();
      assertThat(JdbcRows.lines(transaction, join)).containsExactly("1|5|5");
      transaction.commit();
      assertThat(JdbcRows.lines(transaction, join)).containsExactly("1|8|8");
      transaction.commit();
    }

    List<String> status = manual.under("Status and completeness");
    assertThat(
            lake.query(
                "SELECT status, complete_through > TIMESTAMP '%s' FROM (%s)"
                    .formatted(then, status.get(0))))
        .containsExactly("live|true", "live|true", "live|true");
    lake.execute(status.get(1));
    assertThat(manual.under("As of a source time"))
        .hasSize(2)
        .allSatisfy(
            sql ->
                assertThat(lake.query(sql.replace("2026-01-31 00:00:00 UTC", then)))
                    .containsExactly("1|5"));

    aSecondPipelineHasACatalogOfItsOwn(plugin);
  }

  private void aSecondPipelineHasACatalogOfItsOwn(String first) throws Exception {
    Path events = Files.createDirectory(pipeline.folder().resolve("events"));
    Files.writeString(events.resolve("1.jsonl"), "not an event\n");
    Path file =
        Files.writeString(
            pipeline.folder().resolve("second.yaml"),
            """
            name: second
            source: {type: files, path: events, format: debezium-json, on-bad-event: dead-letter}
            lake: {path: ./lake}
            cache-dir: ./cache
            """);
    new IngestEngine(PipelineFile.load(file, Map.of())).sync();

    String second = lake.pluginCatalog("second", Map.of());
    assertThat(lake.query("SELECT table_name, complete_through FROM " + second + ".system.tables"))
        .containsExactly("dead_letters_second|null");
    assertThat(lake.query("SELECT count(*) FROM " + second + ".firn_meta.dead_letters_second"))
        .containsExactly("1");
    assertThat(lake.query("SHOW SCHEMAS FROM " + first)).doesNotContain("firn_meta");
  }
}
