package dev.firn.query;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.firn.catalog.FirnException;
import java.util.List;
import java.util.concurrent.atomic.AtomicInteger;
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

  private void source(String more) {
    fixture.sourceKeys(
        "{type: kafka, brokers: '%s', format: debezium-json, topics: [%s, %s], %s}"
            .formatted(topics.brokers(), topic("good"), topic("t"), more));
  }

  private void insert(String table, int id) {
    topics.send(
        topic(table), 0, "{\"id\":" + id + "}", DebeziumEvents.insert(table, "{'id':" + id + "}"));
  }

  private String topic(String table) {
    return fixture.name() + ".public." + table;
  }
}
