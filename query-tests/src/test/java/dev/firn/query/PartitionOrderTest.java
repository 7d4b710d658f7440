package dev.firn.query;

import static org.assertj.core.api.Assertions.assertThat;

import dev.firn.engine.plan.TableState;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.admin.RecordsToDelete;
import org.apache.kafka.common.TopicPartition;
import org.junit.jupiter.api.Test;

/** Events about a whole table, whose rows lie in several partitions. */
class PartitionOrderTest extends FlinkFixture {
  @Test
  void aSecondSnapshotReplacesRowsWhicheverPartitionComesFirst() {
    tables("{match: public.t, key: id}, {match: public.bag}");
    for (String table : List.of("t", "bag")) {
      send(1, event(table, 2, "r", 2, "last"), event(table, 3, "c", 3, "false"));
      send(0, event(table, 1, "r", 1, "first"));
    }
    fixture.sync();
    assertThat(ids("bag")).containsExactly("1", "2", "3");
    for (String table : List.of("t", "bag")) {
      send(
          1,
          event(table, 4, "c", 4, "false"),
          event(table, 11, "r", 2, "true"),
          event(table, 12, "r", 5, "last"),
          event(table, 13, "c", 6, "false"));
    }
    fixture.sync();
    for (String table : List.of("t", "bag")) {
      send(0, event(table, 5, "c", 7, "false"), event(table, 10, "r", 1, "first"));
    }
    fixture.sync();
    assertThat(ids("t")).containsExactly("1", "2", "5", "6");
    assertThat(ids("bag")).containsExactly("1", "2", "5", "6");
  }

  @Test
  void aTruncationRemovesWhatWasProducedBeforeIt() {
    send(1, event("t", 1, "c", 1, "false"), event("t", 6, "c", 2, "false"));
    fixture.sync();
    try (BackgroundRun service = fixture.run()) {
      send(0, event("t", 5, "t", 0, "false"), event("t", 7, "c", 3, "false"));
      service.await("it is truncated", () -> ids("t").equals(List.of("2", "3")));
    }
    send(0, event("t", 20, "t", 0, "false"));
    fixture.sync();
    send(1, event("t", 19, "c", 4, "false"), event("t", 21, "c", 5, "false"));
    fixture.sync();
    assertThat(ids("t")).containsExactly("5");
  }

  @Test
  void anOldTruncationInAnotherTopicCostsNoRowsThatKafkaHasLost() {
    tables("{match: public.*, key: id}");
    send(0, event("gone", 1, "c", 1, "false"), event("gone", 6, "c", 2, "false"));
    send(0, event("gone", 7, "c", 3, "false"), event("later", 8, "c", 1, "false"));
    send(1, event("kept", 1, "c", 1, "false"), event("kept", 2, "c", 2, "false"));
    send(1, event("kept", 6, "c", 3, "false"));
    fixture.sync();
    KafkaTopics.await(
        topics
            .admin()
            .deleteRecords(
                Map.of(
                    new TopicPartition(topic, 0), RecordsToDelete.beforeOffset(2),
                    new TopicPartition(topic, 1), RecordsToDelete.beforeOffset(1)))
            .all());
    String statements = fixture.name() + ".ddl";
    topics.create(statements, 1);
    for (String table : List.of("gone", "later", "kept")) {
      String ddl = "{'ddl':'TRUNCATE %s','source':{'db':'north','schema':'public'},'ts_ms':5}";
      topics.send(statements, 0, null, DebeziumEvents.json(ddl.formatted(table)));
    }
    fixture.sourceKeys(fixture.sourceKeys().replace("[", "[" + statements + ", "));
    assertThat(fixture.syncExpectingParked("public.gone")).contains("no longer has all its events");
    assertThat(ids("gone")).containsExactly("1", "2", "3");
    assertThat(ids("later")).containsExactly("1");
    assertThat(ids("kept")).containsExactly("3");
  }

  @Test
  void aJobParksWhatOnlyTheCommandCanGoOnWith() {
    List<String> tables = List.of("again", "cut", "twice", "part", "ddl");
    tables("{match: public.*, key: id}");
    for (String table : tables) {
      send(0, event(table, 1, "r", 1, "first"));
      send(1, event(table, 2, "r", 2, "last"));
    }
    try (FlinkCluster.Job job = cluster.run(fixture, 2, null)) {
      catchUp(job);
      assertThat(parked()).isEmpty();
      send(1, event("again", 11, "r", 3, "last"), event("cut", 11, "c", 3, "false"));
      send(
          0,
          event("again", 10, "r", 1, "first"),
          event("cut", 10, "t", 0, "false"),
          event("twice", 10, "c", 3, "false").replace("north", "south"),
          event("part", 10, "u", 3, "false").replace("\"x\"", "\"__debezium_unavailable_value\""),
          DebeziumEvents.json(
              "{'ddl':'ALTER TABLE ddl DROP PARTITION"
                  + " p','source':{'db':'north','schema':'public'},'ts_ms':10}"));
      job.await("all are parked", () -> parked().size() == tables.size());
    }
    for (String table : tables) {
      assertThat(ids(table)).containsExactly("1", "2");
    }
    assertThat(fixture.engine().recopyAll().parked())
        .containsOnlyKeys("public.twice", "public.part", "public.ddl");
    assertThat(ids("again")).containsExactly("1", "3");
    assertThat(ids("cut")).containsExactly("3");
  }

  private List<String> parked() {
    return fixture.lake().tables().entrySet().stream()
        .filter(
            table ->
                TableState.of(table.getValue(), fixture.name()).status()
                    == TableState.Status.PARKED)
        .map(Map.Entry::getKey)
        .toList();
  }

  private static String event(String table, int time, String op, int id, String snapshot) {
    return DebeziumEvents.json(
        "{'op':'%s','after':%s,'source':{'db':'north','schema':'public','table':'%s','snapshot':'%s'},'ts_ms':%d}"
            .formatted(
                op, op.equals("t") ? null : "{'id':" + id + ",'s':'x'}", table, snapshot, time));
  }

  private List<String> ids(String table) {
    return fixture.lake().query("SELECT id FROM " + table + " ORDER BY id");
  }
}
