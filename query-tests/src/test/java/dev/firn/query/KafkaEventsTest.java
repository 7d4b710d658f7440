package dev.firn.query;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.firn.catalog.FirnException;
import dev.firn.engine.runtime.IngestEngine;
import java.io.IOException;
import java.nio.file.Files;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicInteger;
import org.apache.kafka.clients.admin.NewPartitions;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

class KafkaEventsTest {
  private static final AtomicInteger COUNT = new AtomicInteger();

  @AutoClose
  private final PipelineFixture fixture = new PipelineFixture("topics" + COUNT.incrementAndGet());

  @AutoClose private final KafkaTopics topics = new KafkaTopics();
  private final String a = fixture.name() + ".public.a";
  private final String b = fixture.name() + ".public.b";

  @BeforeEach
  void readThePattern() {
    source("topics: '" + fixture.name() + "\\..*'");
    fixture.settings("commit: {interval: 100ms}\ntables: [{match: public.*, mode: append}]");
    topics.create(a, 1);
    send(a, 0, 1);
  }

  @Test
  void aServiceFindsNewPartitionsAndTopics() {
    fixture.sync();
    try (BackgroundRun service = fixture.run()) {
      send(a, 0, 2);
      service.await("it runs", () -> ids("a").size() == 2);
      KafkaTopics.await(
          topics.admin().createPartitions(Map.of(a, NewPartitions.increaseTo(2))).all());
      topics.create(b, 1);
      try (KafkaProducer<String, String> fresh = topics.producer(Map.of())) {
        KafkaTopics.await(fresh.send(record(a, 1, 3)));
      }
      send(b, 0, 4);
      service.await(
          "both are read", () -> fixture.lake().has("b") && ids("a").size() + ids("b").size() == 4);
    }
    source("topics: [" + b + "]");
    send(b, 0, 5);
    fixture.sync();
    assertThat(ids("a")).containsExactly("1", "2", "3");
    assertThat(ids("b")).containsExactly("4", "5");
  }

  /** Adding partitions moves keys between them, in both directions. */
  @Test
  void aKeysEventsAreAppliedInOrderFromSeveralPartitions() {
    fixture.settings("commit: {interval: 100ms}");
    topics.create(b, 2);
    sendMovingKeys(0);
    fixture.sync();
    assertThat(fixture.lake().query("SELECT v, count(*) FROM b GROUP BY v"))
        .containsExactly("1|3000");

    sendMovingKeys(2);
    send(b, 0, -1);
    send(b, 1, -2);
    try (BackgroundRun service = fixture.run()) {
      service.await("both partitions are read", () -> ids("b").size() == 3002);
    }
    assertThat(fixture.lake().query("SELECT v, count(*) FROM b WHERE id >= 0 GROUP BY v"))
        .containsExactly("3|3000");
  }

  private void sendMovingKeys(int firstVersion) {
    long now = System.currentTimeMillis() - 10_000;
    List<ProducerRecord<String, String>> records = new ArrayList<>();
    for (int version = firstVersion; version < firstVersion + 2; version++) {
      for (int id = 0; id < 3000; id++) {
        records.add(
            new ProducerRecord<>(
                b,
                (id + version) % 2,
                now + version,
                "{\"id\":" + id + "}",
                DebeziumEvents.update("b", "{'id':%d,'v':%d}".formatted(id, version))));
      }
    }
    topics.send(records);
  }

  @Test
  void readsOnlyCommittedTransactions() {
    try (KafkaProducer<String, String> producer =
        topics.producer(Map.of("transactional.id", fixture.name()))) {
      producer.initTransactions();
      producer.beginTransaction();
      KafkaTopics.await(producer.send(record(a, 0, 2)));
      producer.abortTransaction();
      producer.beginTransaction();
      KafkaTopics.await(producer.send(record(a, 0, 3)));
      fixture.sync();
      assertThat(ids("a")).containsExactly("1");
      producer.commitTransaction();
    }
    Await.until("the commit is visible", () -> fixture.sync().changes() > 0);
    assertThat(ids("a")).containsExactly("1", "3");
  }

  @Test
  void afterATopicIsMadeAnewTheOthersGoOnWhereTheyWere() {
    topics.create(b, 1);
    send(b, 0, 1);
    fixture.sync();
    KafkaTopics.await(topics.admin().deleteTopics(List.of(b)).all());
    topics.create(b, 1);
    try (KafkaProducer<String, String> fresh = topics.producer(Map.of())) {
      List.of(2, 3).forEach(id -> KafkaTopics.await(fresh.send(record(b, 0, id))));
    }
    send(a, 0, 2);
    assertThatThrownBy(fixture::sync)
        .isInstanceOf(FirnException.NeedsDecision.class)
        .hasMessageContaining(b + " has been deleted, or made anew");
    fixture.engine().recopyAll();
    assertThat(ids("a")).containsExactly("1", "2");
    assertThat(fixture.lake().query("SELECT __commit_event, id FROM b ORDER BY __event_number"))
        .containsExactly("create|1", "gap|null", "create|2", "create|3");
  }

  /** An aborted record leaves the same hole in the offsets as one that compaction has removed. */
  @Test
  void aTombstoneDeletesWhereItsDeleteIsGone() {
    fixture.settings(
        "tables: [{match: public.a, metadata-columns: true, version-column: _event_origin_ts_ms}]");
    send(a, 0, 2);
    try (KafkaProducer<String, String> producer =
        topics.producer(Map.of("transactional.id", fixture.name()))) {
      producer.initTransactions();
      producer.beginTransaction();
      KafkaTopics.await(producer.send(record(a, 0, 9)));
      producer.abortTransaction();
    }
    topics.send(a, 0, "{\"id\":1}", null);
    send(a, 0, 3);
    Await.until(
        "the abort is visible",
        () -> fixture.sync().checkpoint().isPresent() && ids("a").contains("3"));
    assertThat(ids("a")).containsExactly("2", "3");
    topics.send(
        a,
        0,
        "{\"id\":1}",
        DebeziumEvents.insert("a", "{'id':1}").replace("1750000000000", "1750000000001"));
    fixture.sync();
    assertThat(ids("a")).containsExactly("1", "2", "3");
  }

  @Test
  void aNewTablesFirstRowsArePublishedAsInserts() {
    source("topics: " + a);
    fixture.settings(
        "publish: {brokers: '%s', topic-prefix: out_%s, operations: [insert]}"
            .formatted(topics.brokers(), fixture.name()));
    fixture.sync();
    assertThat(new TopicReader("out_" + a).values())
        .map(value -> value.get("after").toString())
        .containsExactly("{\"id\":1}");
  }

  @Test
  void aBadRecordIsNamedByItsOffset() {
    topics.send(a, 0, null, "not JSON");
    assertThat(fixture.syncExpectingParked("public.a"))
        .contains("topic " + a + ", partition 0, offset 1: it is not valid JSON");
  }

  @Test
  void aBrokenLoginStaysOutOfMessages() {
    source(
        "topics: "
            + a
            + ", properties: {security.protocol: SASL_PLAINTEXT, sasl.mechanism: PLAIN,"
            + " sasl.jaas.config: 'x.Login required username=me password=hunter2 hunter3;'}");
    assertThatThrownBy(fixture::sync)
        .isInstanceOf(FirnException.BadSettings.class)
        .hasMessageContaining("***")
        .hasNoCause()
        .message()
        .doesNotContain("hunter");
    assertThat(fixture.log()).doesNotContain("hunter");
  }

  @Test
  void theExampleRuns() throws IOException {
    topics.create("shop.public.orders", 2);
    topics.send(
        Files.readAllLines(Examples.FOLDER.resolve("kafka/records.txt")).stream()
            .map(line -> line.split("\t", 2))
            .map(parts -> new ProducerRecord<>("shop.public.orders", parts[0], parts[1]))
            .toList());
    new IngestEngine(Examples.load("kafka", fixture, Map.of("BROKERS", topics.brokers()))).sync();
    assertThat(fixture.lake().query("SELECT id, status FROM orders ORDER BY id"))
        .containsExactly("1|shipped");
    assertThat(fixture.lake().query("SELECT from_utf8(record) FROM firn_meta.dead_letters_shop"))
        .containsExactly("not an event");
  }

  private void source(String keys) {
    fixture.sourceKeys(
        "{type: kafka, brokers: '%s', format: debezium-json, %s}"
            .formatted(topics.brokers(), keys));
  }

  private void send(String topic, int partition, int id) {
    topics.send(List.of(record(topic, partition, id)));
  }

  private static ProducerRecord<String, String> record(String topic, int partition, int id) {
    return new ProducerRecord<>(
        topic,
        partition,
        "{\"id\":" + id + "}",
        DebeziumEvents.insert(topic.substring(topic.length() - 1), "{'id':" + id + "}"));
  }

  private List<String> ids(String table) {
    return fixture.lake().query("SELECT id FROM " + table + " WHERE id IS NOT NULL ORDER BY id");
  }
}
