package dev.firn.query;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.firn.catalog.FirnException;
import dev.firn.engine.verify.VerifyResult;
import dev.firn.feed.ChangeFeed;
import dev.firn.writer.maintenance.TableMaintenance;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;
import org.apache.iceberg.Table;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

class AppendModeTest {
  private static final String APPEND =
      "compatibility: none\ntables: [{match: public.t, mode: append%s}]";

  @AutoClose private final PostgresPipeline pipeline = new PostgresPipeline();

  @BeforeEach
  void createTable() {
    pipeline.sql("CREATE TABLE t (id int PRIMARY KEY, v text); INSERT INTO t VALUES (1, 'a')");
  }

  @Test
  void keepsEveryEventInOrderWithThePreImagesThatTheSourceSends() {
    pipeline.settings(APPEND.formatted(", partition-by: [day(__event_timestamp)]")).sync();
    pipeline.sql(
        "INSERT INTO t VALUES (2, 'b'); UPDATE t SET v = 'b2' WHERE id = 2; UPDATE t SET id = 3"
            + " WHERE id = 2; DELETE FROM t WHERE id = 3");
    pipeline.sync();
    long middle = pipeline.lake().table("t").currentSnapshot().snapshotId();
    pipeline.sql(
        "ALTER TABLE t REPLICA IDENTITY FULL; UPDATE t SET v = v; DELETE FROM t; INSERT INTO t"
            + " VALUES (1, 'a'); TRUNCATE t");
    pipeline.sync();
    pipeline.engine().maintain(TableMaintenance.Effort.THOROUGH);

    List<String> later =
        List.of(
            "update_preimage|1|a",
            "update_postimage|1|a",
            "delete|1|a",
            "create|1|a",
            "truncate|null|null");
    assertThat(events("id, v").subList(0, 6))
        .containsExactly(
            "read|1|a",
            "create|2|b",
            "update_postimage|2|b2",
            "update_preimage|2|null",
            "update_postimage|3|b2",
            "delete|3|null");
    assertThat(events("id, v").stream().skip(6)).isEqualTo(later);
    assertThat(pipeline.lake().query("SELECT __event_number FROM t ORDER BY __event_timestamp, 1"))
        .isEqualTo(IntStream.rangeClosed(1, 11).mapToObj(String::valueOf).toList());

    Table table = pipeline.lake().table("t");
    List<String> feed = new ArrayList<>();
    ChangeFeed.of(table)
        .select(List.of("id", "v"))
        .between(middle, table.currentSnapshot().snapshotId())
        .forEachRow(row -> feed.add(row.get(2) + "|" + row.get(0) + "|" + row.get(1)));
    assertThat(feed).isEqualTo(later);
  }

  @Test
  void namesTheColumnsThatAnUpdateLeftOut() {
    pipeline.sql(
        "ALTER TABLE t ADD n int, ALTER v SET STORAGE EXTERNAL; UPDATE t SET v = repeat('x',"
            + " 9000)");
    pipeline.settings(APPEND.formatted("")).sync();
    pipeline.sql("UPDATE t SET n = 1; UPDATE t SET v = NULL");
    pipeline.sync();

    assertThat(events("length(v), __unchanged_columns"))
        .containsExactly(
            "read|9000|null", "update_postimage|null|[v]", "update_postimage|null|null");
  }

  @Test
  void aNewColumnsDefaultDoesNotReachEarlierEvents() {
    pipeline.settings(APPEND.formatted("")).sync();
    pipeline.sql("ALTER TABLE t ADD n int DEFAULT 5; UPDATE t SET v = 'b'");
    pipeline.sync();

    assertThat(events("n")).containsExactly("read|null", "update_postimage|5");
  }

  @Test
  void operationsFilterEventsAndTheCopy() {
    pipeline
        .settings(APPEND.formatted(", operations: [create, delete], metadata-columns: true"))
        .sync();
    pipeline.sql(
        "INSERT INTO t VALUES (2, 'b'); UPDATE t SET id = 3 WHERE id = 2; DELETE FROM t WHERE id ="
            + " 1; TRUNCATE t");
    pipeline.sync();

    assertThat(events("id, _change_operation_type")).containsExactly("create|2|c", "delete|1|d");
  }

  @Test
  void aRecopyMarksTheGapAndKeepsTheHistoryWithItsOldColumns() {
    pipeline.sql("ALTER TABLE t ADD n int, ADD gone text; UPDATE t SET n = 5, gone = 'once'");
    pipeline.settings(APPEND.formatted("")).sync();
    pipeline.sql("ALTER TABLE t DROP gone; INSERT INTO t VALUES (2, 'b', 6)");
    pipeline.sync();
    pipeline.sql("ALTER TABLE t ALTER n TYPE text USING 'n' || n");
    pipeline.sync();
    pipeline.sql("DELETE FROM t WHERE id = 1");
    pipeline.sync();

    assertThat(events("id, n, n_2, gone"))
        .containsExactly(
            "read|1|null|5|once",
            "create|2|null|6|null",
            "gap|null|null|null|null",
            "read|1|n5|null|null",
            "read|2|n6|null|null",
            "delete|1|null|null|null");
    List<VerifyResult> verdicts = new ArrayList<>();
    pipeline.engine().verify(false, verdicts::add);
    assertThat(verdicts.get(0).notCompared().orElseThrow()).contains("events");
  }

  @Test
  void aCrashBeforeTheCheckpointRepeatsNoEvent() {
    pipeline.settings(APPEND.formatted("")).sync();
    pipeline.sql("INSERT INTO t VALUES (2, 'b')");
    FaultyLake lake =
        new FaultyLake(pipeline)
            .onCommit(
                (table, commit) -> {
                  if (!table.equals("t")) {
                    throw new UncheckedIOException(new IOException("gone"));
                  }
                  commit.run();
                });
    assertThatThrownBy(lake.engine()::sync).isInstanceOf(FirnException.OutsideFailure.class);
    pipeline.deleteCache();
    pipeline.sql("INSERT INTO t VALUES (3, 'c')");
    pipeline.sync();

    assertThat(events("id, __event_number"))
        .containsExactly("read|1|1", "create|2|2", "create|3|3");
  }

  @Test
  void needsTheLogAndParksATableThatLosesIt() {
    pipeline.settings(APPEND.formatted("")).sync();
    pipeline.sql("ALTER TABLE t REPLICA IDENTITY NOTHING");

    assertThat(pipeline.syncExpectingParked("public.t"))
        .contains("mode: append needs the log", "REPLICA IDENTITY FULL");
    pipeline.sql("UPDATE t SET v = 'works again'");
  }

  @Test
  void aChangeOfModeAsksForARecopy() {
    pipeline.sync();
    pipeline.settings(APPEND.formatted(""));
    assertThat(pipeline.syncExpectingParked("public.t")).contains("mode to append");
    pipeline.recopy("public.t");
    assertThat(events("id, v")).containsExactly("read|1|a");

    pipeline.settings("").recopy("public.t");
    pipeline.step("UPDATE t SET v = 'a2'");
  }

  private List<String> events(String columns) {
    return pipeline
        .lake()
        .query("SELECT __commit_event, " + columns + " FROM t ORDER BY __event_number");
  }
}
