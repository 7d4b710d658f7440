package dev.firn.query;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.firn.catalog.FirnException;
import dev.firn.engine.checkpoint.Checkpoint;
import dev.firn.engine.checkpoint.CheckpointTable;
import dev.firn.engine.config.PipelineFile;
import dev.firn.source.SourceNote;
import dev.firn.source.support.JsonTrees;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.atomic.AtomicInteger;
import org.apache.arrow.memory.RootAllocator;
import org.apache.kafka.common.acl.AclOperation;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/** One topic's trouble stays with its table, and no wait is endless. */
class KafkaTroubleTest {
  private static final AtomicInteger COUNT = new AtomicInteger();

  @AutoClose
  private final PipelineFixture fixture = new PipelineFixture("denied" + COUNT.incrementAndGet());

  @AutoClose private final KafkaTopics topics = new KafkaTopics();

  @BeforeEach
  void createTopics() {
    for (String table : List.of("good", "t")) {
      topics.create(topic(table), 1);
      insert(table, 1);
    }
  }

  /** Without Describe a topic looks deleted, and without Read only a fetch of it fails. */
  @Test
  void aTopicThatMayNotBeReadParksItsTableAndLosesNothing() {
    source("");
    fixture.sync();
    insert("t", 2);
    int id = 1;
    for (AclOperation left : List.of(AclOperation.CREATE, AclOperation.DESCRIBE)) {
      topics.allowOnly(topic("t"), left);
      insert("good", ++id);
      assertThat(fixture.syncExpectingParked("public.t")).contains(topic("t"), "Read");
      assertThat(fixture.lake().query("SELECT id FROM good")).hasSize(id);
    }

    topics.allowOnly(topic("t"), AclOperation.ALL);
    fixture.sync();
    assertThat(fixture.lake().query("SELECT id FROM t ORDER BY id")).containsExactly("1", "2");
  }

  /** The table that comes back starts before where the lake is in the topic that is closed. */
  @Test
  void aTableComesBackWhileAnotherTopicMayNotBeRead() {
    source("");
    topics.send(topic("good"), 0, "{\"id\":2}", DebeziumEvents.insert("good", "{'id':2,'id':2}"));
    fixture.syncExpectingParked("public.good");
    insert("good", 3);
    insert("t", 2);
    fixture.syncExpectingParked("public.good");

    topics.allowOnly(topic("t"), AclOperation.DESCRIBE);
    source("on-bad-event: dead-letter");
    fixture.syncExpectingParked("public.t");

    assertThat(fixture.lake().query("SELECT id FROM good ORDER BY id")).containsExactly("1", "3");
    assertThat(
            CheckpointTable.last(fixture.lake().open(), fixture.name())
                .orElseThrow()
                .position()
                .text())
        .as("the checkpoint has not gone back in the closed topic")
        .containsPattern("\\.public\\.t@\\w+=2");
  }

  /** The first release and a Flink job do not note which tables a topic has had. */
  @Test
  void aTableThatGoesBackWaitsForATopicWhoseTablesWereNotNoted() {
    source("");
    topics.send(topic("t"), 0, "{\"id\":2}", DebeziumEvents.insert("good", "{'id':2}"));
    fixture.sync();
    forgetTablesOfTopics();

    topics.allowOnly(topic("t"), AclOperation.DESCRIBE);
    insert("good", 3);
    fixture.syncExpectingParked("public.t");
    assertThat(fixture.lake().query("SELECT id FROM good")).hasSize(3);
    fixture.engine().recopy(Set.of("public.good"));
    assertThat(fixture.lake().query("SELECT id FROM good")).contains("2");

    topics.allowOnly(topic("t"), AclOperation.ALL);
    fixture.sync();
    assertThat(fixture.lake().query("SELECT id FROM good ORDER BY id"))
        .containsExactly("1", "2", "3");
  }

  @Test
  void aRebuildWaitsForATopicThatHasRowsOfItsTable() {
    source("");
    topics.send(topic("t"), 0, "{\"id\":2}", DebeziumEvents.insert("good", "{'id':2}"));
    fixture.sync();
    forgetTablesOfTopics();

    topics.allowOnly(topic("t"), AclOperation.DESCRIBE);
    Map<Integer, String> markers = Map.of(3, "first", 4, "last");
    for (int id = 3; id <= 4; id++) {
      String key = "{\"id\":" + id + "}";
      String later = "1760000000000,\"snapshot\":\"" + markers.get(id) + "\"";
      String read = DebeziumEvents.of("good", "r", "null", key).replace("1750000000000", later);
      topics.send(topic("good"), 0, key, read);
    }
    assertThat(fixture.engine().sync().parked().get("public.good")).contains(topic("t"), "Read");

    topics.allowOnly(topic("t"), AclOperation.ALL);
    fixture.sync();
    assertThat(fixture.lake().query("SELECT id FROM good ORDER BY id")).containsExactly("3", "4");
  }

  /** As after a crash, t has committed past the first event of a table that has not. */
  @Test
  void allWaitIfATableIsBeyondTheCheckpointInATopicThatMayNotBeRead() {
    source("");
    fixture.sync();
    Checkpoint beforeCrash = lastCheckpoint();
    topics.send(topic("t"), 0, "{\"id\":1}", DebeziumEvents.insert("guest", "{'id':1}"));
    insert("t", 2);
    fixture.settings("tables: [{match: public.t}, {match: public.good}]");
    fixture.sync();
    write(beforeCrash, beforeCrash.note());
    fixture.settings("tables: [{match: public.*}]");

    topics.allowOnly(topic("t"), AclOperation.DESCRIBE);
    insert("good", 2);
    assertThatThrownBy(() -> fixture.engine().sync()).hasMessageContaining("all wait");

    topics.allowOnly(topic("t"), AclOperation.ALL);
    fixture.sync();
    assertThat(fixture.lake().query("SELECT id FROM guest")).containsExactly("1");
  }

  @Test
  void aTopicThatIsNamedForNoTableParksTheTablesThatItHasHad() {
    String mixed = fixture.name() + "-mixed";
    topics.create(mixed, 1);
    sourceOf(topic("good") + ", " + mixed, "");
    topics.send(mixed, 0, "{\"id\":1}", "no JSON");
    assertThatThrownBy(fixture::sync)
        .isInstanceOf(FirnException.NeedsDecision.class)
        .hasMessageContainingAll("offset 0", "all wait");

    sourceOf(topic("good") + ", " + mixed, "on-bad-event: dead-letter");
    topics.send(mixed, 0, "{\"id\":1}", DebeziumEvents.insert("u", "{'id':1}"));
    fixture.sync();
    sourceOf(topic("good") + ", " + mixed, "");
    topics.send(mixed, 0, "{\"id\":2}", "no JSON");
    topics.send(mixed, 0, "{\"id\":3}", DebeziumEvents.insert("u", "{'id':3}"));

    topics.allowOnly(mixed, AclOperation.DESCRIBE);
    insert("good", 2);
    assertThat(fixture.syncExpectingParked("public.u")).contains(mixed, "Read");
    topics.allowOnly(mixed, AclOperation.ALL);
    insert("good", 3);
    assertThat(fixture.syncExpectingParked("public.u")).contains(mixed, "offset 2");
    assertThat(fixture.lake().query("SELECT id FROM good")).hasSize(3);

    sourceOf(topic("good") + ", " + mixed, "on-bad-event: dead-letter");
    fixture.sync();
    assertThat(fixture.lake().query("SELECT id FROM u ORDER BY id")).containsExactly("1", "3");
    assertThat(fixture.lake().query("SELECT place FROM firn_meta.dead_letters_" + fixture.name()))
        .hasSize(2);
  }

  @Test
  void anEventThatNamesTheTableOfDeadLettersBecomesOne() {
    String letters = "dead_letters_" + fixture.name();
    source("on-bad-event: dead-letter");
    topics.send(
        topic("t"),
        0,
        "{\"id\":2}",
        DebeziumEvents.insert(letters, "{'id':2}").replace("\"public\"", "\"firn_meta\""));
    insert("t", 3);
    fixture.sync();

    assertThat(fixture.lake().query("SELECT id FROM t ORDER BY id")).containsExactly("1", "3");
    assertThat(fixture.lake().query("SELECT place FROM firn_meta." + letters)).hasSize(1);
  }

  /** The broker keeps back its answer to each fetch, and answers all other requests. */
  @Test
  void aPartitionThatSendsNothingIsNotIdle() {
    source("properties: {fetch.min.bytes: 1000000, fetch.max.wait.ms: 60000}");

    LoweredLimits.withShortStall(
        () ->
            assertThatThrownBy(fixture::sync)
                .isInstanceOf(FirnException.OutsideFailure.class)
                .hasMessageContaining("has sent nothing of the topic"));
  }

  private void forgetTablesOfTopics() {
    Checkpoint last = lastCheckpoint();
    ObjectNode note = (ObjectNode) JsonTrees.parse(last.note().text());
    write(last, new SourceNote(note.retain("format", "kind", "since", "log", "met").toString()));
  }

  private Checkpoint lastCheckpoint() {
    return CheckpointTable.last(fixture.lake().open(), fixture.name()).orElseThrow();
  }

  private void write(Checkpoint old, SourceNote note) {
    try (RootAllocator memory = new RootAllocator();
        CheckpointTable table =
            CheckpointTable.open(
                PipelineFile.load(fixture.file(), Map.of()), fixture.lake().open(), memory)) {
      table.write(
          new Checkpoint(
              old.position(),
              old.time(),
              old.tables(),
              old.incarnation(),
              old.lastTransaction(),
              note));
    }
  }

  private void source(String more) {
    sourceOf(topic("good") + ", " + topic("t"), more);
  }

  private void sourceOf(String names, String more) {
    fixture.sourceKeys(
        "{type: kafka, brokers: '%s', format: debezium-json, topics: [%s], %s}"
            .formatted(topics.brokers(), names, more));
  }

  private void insert(String table, int id) {
    topics.send(
        topic(table), 0, "{\"id\":" + id + "}", DebeziumEvents.insert(table, "{'id':" + id + "}"));
  }

  private String topic(String table) {
    return fixture.name() + ".public." + table;
  }
}
