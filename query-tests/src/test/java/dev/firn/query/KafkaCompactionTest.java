package dev.firn.query;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.firn.catalog.FirnException;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicInteger;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/** Topics that the broker really compacts. */
class KafkaCompactionTest {
  private static final AtomicInteger COUNT = new AtomicInteger();
  private static final Duration BRIEFLY = Duration.ofMillis(1);

  @AutoClose
  private final PipelineFixture fixture =
      new PipelineFixture("compacted" + COUNT.incrementAndGet());

  @AutoClose private final KafkaTopics topics = new KafkaTopics();
  private final String topic = fixture.name() + ".public.t";

  @BeforeEach
  void readTheTopic() {
    topics.create(topic, 1);
    fixture.sourceKeys(
        "{type: kafka, brokers: '%s', format: debezium-json, topics: [%s]}"
            .formatted(topics.brokers(), topic));
  }

  @Test
  void lostDeletesAreAGapThatRecopyMends() {
    topics.compact(topic, BRIEFLY);
    read(1, "large", "first");
    read(2, "gone", "true");
    read(0, "idle", "last");
    fixture.sync();
    put(1, "__debezium_unavailable_value");
    delete(2);
    topics.awaitCompaction(topic, List.of(2L, 3L), () -> put(3, "last"));
    topics.compact(topic, Duration.ofDays(7));

    assertThatThrownBy(fixture::sync)
        .isInstanceOf(FirnException.NeedsDecision.class)
        .hasMessageContainingAll("gap", topic, "delete.retention.ms", "firn recopy --all");
    assertThat(rows()).containsExactly("0|idle", "1|large", "2|gone");

    topics.compact(topic, BRIEFLY);
    topics.pauseCompaction(topic);
    fixture.engine().recopyAll();
    assertThat(rows()).containsExactly("0|idle", "1|large", "3|last");
    put(4, "later");
    fixture.sync();
    assertThat(rows()).containsExactly("0|idle", "1|large", "3|last", "4|later");
  }

  @Test
  void compactionIsNoGapWhileTheTombstonesAreKept() {
    topics.compact(topic, Duration.ofDays(1));
    put(1, "gone");
    put(2, "first");
    fixture.sync();
    put(2, "second");
    put(2, "third");
    delete(1);
    topics.awaitCompaction(topic, List.of(3L, 5L), () -> put(3, "last"));

    fixture.sync();
    assertThat(rows()).containsExactly("2|third", "3|last");
  }

  @Test
  void aLongPauseIsNoGapWhereOnlyMarkersAndAbortedRecordsAreSkipped() {
    topics.compact(topic, BRIEFLY);
    topics.pauseCompaction(topic);
    put(1, "first");
    fixture.sync();
    fixture.sync();
    try (KafkaProducer<String, String> producer =
        topics.producer(Map.of("transactional.id", fixture.name()))) {
      producer.initTransactions();
      producer.beginTransaction();
      KafkaTopics.await(producer.send(record(2, "aborted")));
      producer.abortTransaction();
      producer.beginTransaction();
      KafkaTopics.await(producer.send(record(3, "committed")));
      producer.commitTransaction();
    }

    Await.until("the commit is visible", () -> fixture.sync().changes() > 0);
    assertThat(rows()).containsExactly("1|first", "3|committed");
  }

  @Test
  void aTableThatWasParkedForLongerThanTombstonesAreKeptDoesNotJustGoOn() {
    topics.compact(topic, BRIEFLY);
    topics.pauseCompaction(topic);
    put(1, "gone");
    topics.send(topic, 0, "{\"id\":2}", DebeziumEvents.update("t", "{'id':2,'v':1,'v':2}"));
    delete(1);
    put(2, "mended");
    assertThat(fixture.syncExpectingParked("public.t")).contains("offset 1", "twice");

    assertThat(fixture.syncExpectingParked("public.t"))
        .contains("delete.retention.ms", "firn recopy");
    assertThat(rows()).containsExactly("1|gone");
  }

  private void read(int id, String value, String marker) {
    String row = DebeziumEvents.json("{'id':%d,'v':'%s'}".formatted(id, value));
    String source = DebeziumEvents.json("'source':{");
    topics.send(
        topic,
        0,
        "{\"id\":" + id + "}",
        DebeziumEvents.of("t", "r", "null", row)
            .replace(source, source + DebeziumEvents.json("'snapshot':'" + marker + "',")));
  }

  private void put(int id, String value) {
    topics.send(List.of(record(id, value)));
  }

  private ProducerRecord<String, String> record(int id, String value) {
    return new ProducerRecord<>(
        topic,
        "{\"id\":" + id + "}",
        DebeziumEvents.update("t", "{'id':%d,'v':'%s'}".formatted(id, value)));
  }

  private void delete(int id) {
    topics.send(topic, 0, "{\"id\":" + id + "}", DebeziumEvents.delete("t", "{'id':" + id + "}"));
    topics.send(topic, 0, "{\"id\":" + id + "}", null);
  }

  private List<String> rows() {
    return fixture.lake().query("SELECT id, v FROM t ORDER BY id");
  }
}
