package dev.firn.query;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.firn.catalog.FirnException;
import dev.firn.flink.FirnJob;
import dev.firn.writer.maintenance.TableMaintenance;
import java.util.Map;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

/** What a pipeline file says holds on Flink too, or is refused. */
class FlinkRulesTest extends FlinkFixture {
  @Test
  void routersThatKnowFewerColumnsStillWriteTheRightRows() {
    source("mongodb-change-stream", "");
    tables("{match: public.t, partition-by: ['bucket(5, _id)']}");
    try (FlinkCluster.Job job = cluster.run(fixture, 4, null)) {
      send(0, document("insert", 1, "'fullDocument':{'_id':1,'a':'one','later':null}"));
      send(1, document("insert", 2, "'fullDocument':{'_id':2,'a':'two','later':null}"));
      catchUp(job);
      send(
          1,
          document("update", 1, "'updateDescription':{'updatedFields':{'b':7,'later':true}}"),
          document("insert", 3, "'fullDocument':{'_id':3,'a':'three','b':8,'later':true}"),
          document("insert", 4, "'fullDocument':{'_id':4,'a':'four','b':9,'later':true}"));
      catchUp(job);
      // This router has not heard of b, nor that later is a boolean.
      send(
          0,
          document("update", 1, "'updateDescription':{'updatedFields':{'a':'uno'}}"),
          document("replace", 3, "'fullDocument':{'_id':3,'a':'tres'}"),
          document("update", 4, "'updateDescription':{'updatedFields':{'later':null}}"));
      catchUp(job);
      job.await("it has counts", () -> !fixture.lake().table("t").statisticsFiles().isEmpty());
    }
    assertThat(fixture.lake().query("SELECT _id, a, b, later FROM t"))
        .containsExactlyInAnyOrder(
            "1|uno|7|true", "2|two|null|null", "3|tres|null|null", "4|four|9|null");
  }

  @Test
  void rescuesMasksTruncatesAndSetsBadEventsAside() {
    source(", on-bad-event: dead-letter");
    tables("{" + BUCKETED + ", columns: {secret: {exclude: true}, n: {type: long}}}");
    IntStream.range(0, 20)
        .forEach(id -> send(0, DebeziumEvents.insert("t", "{'id':%d,'n':1}".formatted(id))));
    try (FlinkCluster.Job job = cluster.run(fixture, 3, null)) {
      catchUp(job);
      send(
          0,
          DebeziumEvents.insert("t", "{'id':20,'n':1}"),
          DebeziumEvents.of("t", "t", "null", "null"),
          DebeziumEvents.insert("t", "{'id':1,'n':'many','secret':'s'}"),
          "not json",
          DebeziumEvents.insert("t", "{'n':3}"),
          DebeziumEvents.insert("t", "{'id':2,'n':2,'held':'s'}"),
          DebeziumEvents.of(
              "t", "u", DebeziumEvents.json("{'id':2}"), DebeziumEvents.json("{'id':3,'n':4}")),
          DebeziumEvents.insert("unmatched", "{'id':1}"));
      catchUp(job);
    }
    assertThat(fixture.lake().query("SELECT * FROM t"))
        .containsExactlyInAnyOrder("1|null|{n=many}", "3|4|null");
    assertThat(fixture.lake().query("SELECT place FROM firn_meta.dead_letters_" + fixture.name()))
        .containsExactlyInAnyOrder(
            "topic " + topic + ", partition 0, offset 23",
            "topic " + topic + ", partition 0, offset 24");

    tables(
        "{"
            + BUCKETED
            + ", columns: {secret: {exclude: true}, n: {type: long}}}, {match: public.unmatched,"
            + " key: id}");
    assertThatThrownBy(() -> cluster.run(fixture, 2, null))
        .isInstanceOf(FirnException.NeedsDecision.class)
        .hasMessageContainingAll("public.unmatched", "firn sync");
    fixture.sync();
    assertThat(fixture.lake().query("SELECT id FROM unmatched")).containsExactly("1");
  }

  @Test
  void remembersATableWithoutARuleWhoseOnlyEventWasBad() {
    tables("{match: public.t, key: id}");
    send(0, DebeziumEvents.insert("u", "{'id':1,'id':1}"), DebeziumEvents.insert("t", "{'id':1}"));
    try (FlinkCluster.Job job = cluster.run(fixture, 1, null)) {
      catchUp(job);
    }
    tables("{match: public.*, key: id}");
    assertThat(fixture.syncExpectingParked("public.u")).contains("partition 0, offset 0");
  }

  @Test
  void remembersVersionsOfDeletesAcrossJobs() {
    tables("{" + BUCKETED + ", version-column: v}");
    try (FlinkCluster.Job job = cluster.run(fixture, 4, null)) {
      IntStream.range(0, 9)
          .forEach(id -> send(0, DebeziumEvents.insert("t", "{'id':%d,'v':5}".formatted(id))));
      IntStream.range(0, 6)
          .forEach(id -> send(1, DebeziumEvents.delete("t", "{'id':%d,'v':6}".formatted(id))));
      catchUp(job);
    }
    try (FlinkCluster.Job job = cluster.run(fixture, 2, null)) {
      IntStream.range(0, 8)
          .forEach(
              id ->
                  send(
                      0,
                      DebeziumEvents.update(
                          "t", "{'id':%d,'v':%d}".formatted(id, id == 0 ? 7 : 4))));
      catchUp(job);
    }
    send(1, DebeziumEvents.update("t", "{'id':1,'v':6}"));
    fixture.sync();
    assertThat(fixture.lake().query("SELECT * FROM t"))
        .containsExactlyInAnyOrder("0|7", "6|5", "7|5", "8|5");
  }

  @Test
  void aParkedTableHoldsBackNoOtherAndARecopyRevivesIt() {
    tables("{" + BUCKETED + ", compatibility: full}, {match: public.u, key: id}");
    send(0, typed("int32", 1), DebeziumEvents.insert("u", "{'id':1}"));
    try (FlinkCluster.Job job = cluster.run(fixture, 2, null)) {
      catchUp(job);
      send(0, typed("int64", 2), DebeziumEvents.insert("u", "{'id':2}"));
      send(1, typed("int32", 3));
      catchUp(job);
    }
    assertThat(fixture.lake().query("SELECT id FROM u")).containsExactlyInAnyOrder("1", "2");
    assertThat(fixture.lake().query("SELECT id FROM t")).contains("1").doesNotContain("2");
    assertThat(fixture.syncExpectingParked("public.t")).contains("compatibility: full");
    tables("{" + BUCKETED + "}, {match: public.u, key: id}");
    fixture.recopy("public.t");
    assertThat(fixture.lake().query("SELECT * FROM t"))
        .containsExactlyInAnyOrder("1|1", "2|2", "3|3");
  }

  @Test
  void aNumberThatOutgrowsItsColumnParksTheTableUntilARecopy() {
    send(0, EventNumbersTest.described(1, "0.000000000123", "1.25"));
    try (FlinkCluster.Job job = cluster.run(fixture, 2, null)) {
      catchUp(job);
      send(0, EventNumbersTest.described(2, "0.0000000000001", "1.25"));
      catchUp(job);
    }
    String query = "SELECT CAST(free AS varchar) FROM t ORDER BY id";
    assertThat(fixture.lake().query(query)).containsExactly("0.000000000123");
    assertThat(fixture.syncExpectingParked("public.t")).contains("free", "firn recopy public.t");
    fixture.recopy("public.t");
    assertThat(fixture.lake().query(query)).containsExactly("0.0000000001230", "0.0000000000001");
  }

  @Test
  void widensAColumnWhileOthersStillSendTheNarrowOne() {
    try (FlinkCluster.Job job = cluster.run(fixture, 2, null)) {
      send(0, typed("int32", 1));
      send(1, typed("int32", 2));
      catchUp(job);
      send(0, typed("int64", 1L << 40));
      catchUp(job);
      IntStream.range(3, 9).forEach(id -> send(1, typed("int32", id)));
      catchUp(job);
    }
    assertThat(
            fixture
                .lake()
                .query("SELECT typeof(n), count(*), sum(n) FROM t WHERE n = id GROUP BY 1"))
        .containsExactly("bigint|9|" + ((1L << 40) + 36));
  }

  @Test
  void stopsAtABadEventAndAtAGap() {
    send(0, DebeziumEvents.insert("t", "{'id':1}"), "not json");
    try (FlinkCluster.Job job = cluster.run(fixture, 2, null)) {
      assertThat(job.awaitFailure()).contains("partition 0, offset 1", "on-bad-event: dead-letter");
      assertThat(job.restores()).isZero();
    }
    topics.expire(topic, 0);
    assertThatThrownBy(() -> cluster.run(fixture, 2, null))
        .isInstanceOf(FirnException.NeedsDecision.class)
        .hasMessageContaining("There is a gap in the log");
  }

  @Test
  void aBadEventParksItsTableWhichThenGetsEachOtherEventOnce() {
    tables("{match: public.t, mode: append}, {match: public.u, key: id}");
    send(0, DebeziumEvents.insert("t", "{'id':1}"), DebeziumEvents.insert("u", "{'id':1}"));
    try (FlinkCluster.Job job = cluster.run(fixture, 2, null)) {
      catchUp(job);
      send(1, DebeziumEvents.insert("t", "{'id':2}"));
      send(
          0, DebeziumEvents.insert("t", "{'id':3,'id':3}"), DebeziumEvents.insert("t", "{'id':4}"));
      send(0, DebeziumEvents.insert("u", "{'id':2}"));
      catchUp(job);
      job.await("a gauge shows it", () -> job.metric("firnParkedTables") == 1);
    }
    assertThat(fixture.lake().query("SELECT id FROM u")).containsExactlyInAnyOrder("1", "2");
    assertThat(fixture.syncExpectingParked("public.t"))
        .contains("partition 0, offset 2", "dead-letter", "firn recopy public.t");

    source(", on-bad-event: dead-letter");
    fixture.recopy("public.t");
    assertThat(fixture.lake().query("SELECT id FROM t")).containsExactlyInAnyOrder("1", "2", "4");
    assertThat(
            fixture
                .lake()
                .query("SELECT source_table FROM firn_meta.dead_letters_" + fixture.name()))
        .containsExactly("public.t");
  }

  @Test
  void filesFromBeforeTheBucketsMustBeRewritten() {
    tables("{match: public.t, key: id}");
    IntStream.range(0, 10)
        .forEach(id -> send(0, DebeziumEvents.insert("t", "{'id':%d,'n':0}".formatted(id))));
    fixture.sync();
    tables("{" + BUCKETED + "}");
    IntStream.range(0, 5)
        .forEach(id -> send(0, DebeziumEvents.update("t", "{'id':%d,'n':1}".formatted(id))));
    try (FlinkCluster.Job job = cluster.run(fixture, 2, null)) {
      assertThat(job.awaitFailure()).contains("firn maintain --all-files");
    }
    fixture.engine().maintain(TableMaintenance.Effort.EVERYTHING);
    try (FlinkCluster.Job job = cluster.run(fixture, 2, null)) {
      catchUp(job);
    }
    assertThat(fixture.lake().query("SELECT n, count(*), sum(id) FROM t GROUP BY n"))
        .containsExactlyInAnyOrder("0|5|35", "1|5|10");
  }

  @Test
  void refusesWhatCannotRunThere() {
    tables("{" + BUCKETED + ", shared: true}");
    assertThatThrownBy(() -> cluster.run(fixture, 2, null))
        .isInstanceOf(FirnException.BadSettings.class)
        .hasMessageContaining("shared: true cannot run on Flink");
    tables("{" + BUCKETED + ", history: true}");
    assertThatThrownBy(() -> cluster.run(fixture, 2, null))
        .isInstanceOf(FirnException.BadSettings.class)
        .hasMessageContaining("history: true cannot run on Flink");
    tables("{" + BUCKETED + "}");
    assertThatThrownBy(
            () ->
                cluster.submit(
                    fixture,
                    2,
                    null,
                    environment -> {
                      environment.getCheckpointConfig().enableUnalignedCheckpoints();
                      FirnJob.addTo(environment, fixture.file(), Map.of());
                    }))
        .isInstanceOf(FirnException.BadSettings.class)
        .hasMessageContaining("aligned checkpoints");
    fixture.sourceKeys("{type: files, path: in, format: debezium-json}");
    assertThatThrownBy(() -> cluster.run(fixture, 2, null))
        .isInstanceOf(FirnException.BadSettings.class)
        .hasMessageContaining("type: kafka");
  }

  private static String document(String operation, int id, String rest) {
    return DebeziumEvents.json(
        "{'operationType':'%s','ns':{'db':'public','coll':'t'},'documentKey':{'_id':%d},%s}"
            .formatted(operation, id, rest));
  }

  /** An insert whose schema gives n a type. */
  private static String typed(String type, long id) {
    return DebeziumEvents.json(
            "{'schema':{'type':'struct','fields':[{'field':'after','type':'struct','fields':[{'field':'id','type':'int64'},{'field':'n','type':'%s'}]}]},'payload':"
                .formatted(type))
        + DebeziumEvents.insert("t", "{'id':%d,'n':%d}".formatted(id, id))
        + "}";
  }
}
