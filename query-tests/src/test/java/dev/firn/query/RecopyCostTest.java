package dev.firn.query;

import static org.assertj.core.api.Assertions.assertThat;

import dev.firn.feed.ChangeFeed;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.iceberg.Snapshot;
import org.apache.iceberg.Table;
import org.junit.jupiter.api.Test;

/** A new copy costs the lake and its consumers only the rows that changed. */
class RecopyCostTest {
  private static final List<String> TABLES = List.of("parted", "soft", "rewritten", "keyless");

  @Test
  void afterAGapOnlyTheChangedRowsAreWrittenAndFed() throws SQLException {
    try (PostgresPipeline pipeline = new PostgresPipeline()) {
      pipeline.settings(
          """
          tables:
            - {match: public.parted, partition-by: ["bucket(4, id)"], metadata-columns: true}
            - {match: public.soft, deletes: soft}
            - {match: public.rewritten, write: copy-on-write}
            - {match: public.keyless}
          """);
      for (String table : TABLES) {
        pipeline.sql(
            """
            CREATE TABLE %1$s (id int %2$s, v text, n numeric(9, 2));
            ALTER TABLE %1$s REPLICA IDENTITY FULL;
            INSERT INTO %1$s SELECT g, 'v' || g, CASE WHEN g = 9 THEN 'NaN' ELSE g * 0.5 END
            FROM generate_series(1, 500) g
            """
                .formatted(table, table.equals("keyless") ? "" : "PRIMARY KEY"));
      }
      pipeline.sql("INSERT INTO keyless SELECT * FROM keyless WHERE id IN (2, 3)");
      pipeline.sync();
      Map<String, Long> before = new HashMap<>();
      for (String table : TABLES) {
        before.put(table, pipeline.lake().table(table).currentSnapshot().snapshotId());
        pipeline.sql(
            """
            UPDATE %1$s SET v = 'changed' WHERE id = 1;
            DELETE FROM %1$s WHERE ctid = (SELECT min(ctid) FROM %1$s WHERE id = 2);
            INSERT INTO %1$s VALUES (501, 'new', 0); ALTER TABLE %1$s ADD memo text
            """
                .formatted(table));
      }
      pipeline.sql("SELECT pg_drop_replication_slot(" + TransferWorkload.slot(pipeline) + ")");

      // The commits, and so the comparisons before them, need no snapshot of the source.
      String open =
          "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database()"
              + " AND pid <> pg_backend_pid() AND backend_type <> 'autovacuum worker'"
              + " AND backend_xmin IS NOT NULL";
      new FaultyLake(pipeline)
          .onCommit(
              (table, commit) -> {
                if (table.equals("soft")) {
                  Await.until(
                      "the snapshot has ended", () -> pipeline.source().value(open).equals("0"));
                }
                commit.run();
              })
          .engine()
          .recopyAll();

      for (String table : List.of("parted", "soft", "rewritten")) {
        assertThat(events(pipeline.lake().table(table), before.get(table)))
            .containsExactly("update_preimage 1", "update_postimage 1", "delete 2", "create 501");
      }
      assertThat(events(pipeline.lake().table("keyless"), before.get("keyless")))
          .containsExactlyInAnyOrder("delete 1", "create 1", "delete 2", "create 501");
      for (String table : List.of("parted", "soft", "keyless")) {
        assertThat(pipeline.lake().snapshots(table, "copy").get(1).summary())
            .containsEntry("added-records", table.equals("soft") ? "3" : "2")
            .containsEntry("added-position-deletes", "2");
      }
      assertThat(pipeline.lake().query("SELECT id FROM parted WHERE _firn_seq > 1 ORDER BY id"))
          .containsExactly("1", "501");
      assertThat(pipeline.lake().table("rewritten").currentSnapshot().summary())
          .containsEntry("total-delete-files", "0");

      TABLES.forEach(table -> pipeline.sql("UPDATE " + table + " SET n = 1 WHERE id IN (1, 3)"));
      pipeline.sync();
      List<Long> differences = new ArrayList<>();
      pipeline.engine().verify(false, result -> differences.add(result.differences()));
      assertThat(differences).containsExactly(0L, 0L, 0L, 0L);
      pipeline.assertEqual("keyless", "rewritten");
    }
  }

  @Test
  void aTableThatIsCopiedAtEachSyncChangesOnlyWithItsSourceAndIsCompacted() throws SQLException {
    try (PostgresPipeline pipeline = new PostgresPipeline()) {
      pipeline.settings("maintenance: {min-files: 2}");
      pipeline.step("CREATE TABLE tags AS SELECT g % 400 AS n FROM generate_series(1, 500) g");
      List<Snapshot> first = pipeline.lake().history("tags");

      pipeline.sync();
      assertThat(pipeline.lake().history("tags")).isEqualTo(first);

      // No sync follows this service, whose copy is all that ever writes to the table.
      pipeline.sql("INSERT INTO tags VALUES (1)");
      try (BackgroundRun service = pipeline.run()) {
        service.await(
            "it is compacted", () -> !pipeline.lake().snapshots("tags", "compact").isEmpty());
      }
      assertThat(pipeline.lake().snapshots("tags", "copy").get(1).summary())
          .containsEntry("added-records", "1");
      pipeline.assertEqual();
    }
  }

  private static List<String> events(Table table, long from) {
    List<String> events = new ArrayList<>();
    ChangeFeed.of(table)
        .between(from, table.currentSnapshot().snapshotId())
        .forEachRow(row -> events.add(row.get(row.size() - 3) + " " + row.get(0)));
    return events;
  }
}
