package dev.firn.query;

import static org.assertj.core.api.Assertions.assertThat;

import dev.firn.feed.ChangeFeed;
import dev.firn.servers.LocalPostgres;
import dev.firn.writer.maintenance.TableMaintenance;
import java.sql.SQLException;
import java.time.OffsetDateTime;
import java.util.ArrayList;
import java.util.List;
import org.apache.iceberg.Table;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

class MetadataColumnsTest {
  private static final String SOFT =
      "tables: [{match: public.t, deletes: soft, metadata-columns: true}]";

  @AutoClose private final PostgresPipeline pipeline = new PostgresPipeline();

  @BeforeEach
  void createTable() {
    pipeline.sql(
        "CREATE TABLE t (id int PRIMARY KEY, v text); INSERT INTO t VALUES (1, 'a'), (2, 'b'), (3,"
            + " 'c'), (4, 'd')");
  }

  @Test
  void eachRowSaysHowAndWhenItLastChanged() throws SQLException {
    try (LocalPostgres server =
            LocalPostgres.builder().setting("track_commit_timestamp", "on").start();
        PostgresPipeline timed = new PostgresPipeline(server).settings(SOFT)) {
      timed.sql(
          "CREATE TABLE t (id int PRIMARY KEY, v text); INSERT INTO t VALUES (1, 'a'), (2, 'b'),"
              + " (3, 'c')");
      long started = System.currentTimeMillis();
      timed.sync();
      String before = timed.source().value("SELECT pg_current_wal_lsn() - '0/0'");
      timed.step(
          "BEGIN; UPDATE t SET v = 'a2' WHERE id = 1; DELETE FROM t WHERE id = 2; COMMIT; SELECT"
              + " pg_sleep(0.01); INSERT INTO t VALUES (4, 'd')");
      String origin =
          "SELECT xmin::text, floor(extract(epoch FROM pg_xact_commit_timestamp(xmin)) * 1000) FROM"
              + " t WHERE id = ";

      assertThat(
              timed
                  .lake()
                  .query(
                      "SELECT id, v, _change_operation_type, _event_tx_id, _event_origin_ts_ms FROM"
                          + " t ORDER BY id"))
          .containsExactly(
              "1|a2|u|" + timed.source().value(origin + 1),
              "2|b|d|" + timed.source().value(origin + 1),
              "3|c|r|null|null",
              "4|d|c|" + timed.source().value(origin + 4));
      assertThat(
              timed
                  .lake()
                  .query(
                      "SELECT DISTINCT db_shard_source_partition, _event_xmin, CAST(_upstream_event_processed_ts_ms AS bigint) BETWEEN %s AND %s, coalesce(_event_lsn > %s, id = 3) FROM t"
                          .formatted(
                              Long.toString(started),
                              Long.toString(System.currentTimeMillis()),
                              before)))
          .containsExactly(timed.name() + "|null|true|true");

      // In the feed a written row has its own transaction's time, and a delete that of its commit's
      // last.
      Table table = timed.lake().table("t");
      List<String> times = new ArrayList<>();
      ChangeFeed.of(table)
          .select(List.of("id", "v"))
          .between(table.currentSnapshot().parentId(), table.currentSnapshot().snapshotId())
          .forEachRow(
              row ->
                  times.add(
                      row.get(0)
                          + "|"
                          + row.get(2)
                          + "|"
                          + ((OffsetDateTime) row.get(3)).toInstant().toEpochMilli()));
      String last = timed.source().value(origin + 4).split("\\|", -1)[1];
      String first = timed.source().value(origin + 1).split("\\|", -1)[1];
      assertThat(times)
          .containsExactly(
              "1|update_preimage|" + first,
              "1|update_postimage|" + first,
              "2|delete|" + last,
              "4|create|" + last);
    }
  }

  @Test
  void theSequenceGivesCompleteIncrementsAcrossCompactionRecopyTruncateAndRepair() {
    pipeline.settings(SOFT).sync();
    String seen = highest();
    pipeline.step("UPDATE t SET v = 'a2' WHERE id = 1; UPDATE t SET id = 20 WHERE id = 2");
    assertThat(pipeline.engine().maintain(TableMaintenance.Effort.EVERYTHING)).isOne();
    assertThat(since(seen)).containsExactly("1|a2|u|false", "2|b|d|true", "20|b|u|false");

    seen = highest();
    pipeline.sql("DELETE FROM t WHERE id IN (3, 20)");
    pipeline.recopy("public.t");
    assertThat(since(seen)).containsExactly("3|c|d|true", "20|b|d|true");

    seen = highest();
    pipeline.sql(
        "DELETE FROM t WHERE id = 1; UPDATE t SET v = 'd2'; SELECT pg_drop_replication_slot("
            + TransferWorkload.slot(pipeline)
            + ")");
    pipeline.engine().verify(true, verdict -> assertThat(verdict.repaired()).isTrue());
    assertThat(since(seen)).containsExactly("1|a2|d|true", "4|d2|r|false");

    pipeline.engine().recopyAll();
    seen = highest();
    pipeline.step("TRUNCATE t");
    assertThat(since(seen)).containsExactly("4|d2|d|true");
  }

  @Test
  void aRecopyIsNoChangeToTheFeedJustBecauseItsStampsAreNew() {
    pipeline.settings("tables: [{match: public.t, metadata-columns: true}]").sync();
    long first = pipeline.lake().table("t").currentSnapshot().snapshotId();
    pipeline.sql("UPDATE t SET v = 'b2' WHERE id = 2");
    pipeline.recopy("public.t");

    Table table = pipeline.lake().table("t");
    List<Object> values = new ArrayList<>();
    ChangeFeed.of(table)
        .between(first, table.currentSnapshot().snapshotId())
        .forEachRow(row -> values.add(row.get(1)));
    assertThat(values).containsExactly("b", "b2");
  }

  @Test
  void turningThemOnAsksForARecopyAndMovesASourceColumnOutOfTheWay() {
    pipeline.step(
        "ALTER TABLE t ADD _event_lsn text; UPDATE t SET _event_lsn = 'mine'; CREATE TABLE log (n"
            + " int); ALTER TABLE log REPLICA IDENTITY FULL; INSERT INTO log VALUES (1), (1)");
    pipeline.settings("tables: [{match: public.t, metadata-columns: true}]");
    assertThat(pipeline.syncExpectingParked("public.t")).contains("metadata-columns to true");

    pipeline
        .settings("tables: [{match: public.*, metadata-columns: true}]")
        .recopy("public.t", "public.log");
    pipeline.step("UPDATE log SET n = 2 WHERE ctid = '(0,1)'");

    assertThat(pipeline.lake().query("SELECT DISTINCT _event_lsn_2, _event_lsn FROM t"))
        .containsExactly("mine|null");
    assertThat(pipeline.lake().query("SELECT n, _change_operation_type FROM log ORDER BY n"))
        .containsExactly("1|r", "2|u");
  }

  private String highest() {
    return pipeline.lake().value("SELECT max(_firn_seq) FROM t");
  }

  private List<String> since(String sequence) {
    return pipeline
        .lake()
        .query(
            "SELECT id, v, _change_operation_type, _firn_deleted FROM t WHERE _firn_seq > "
                + sequence
                + " ORDER BY id");
  }
}
