package dev.firn.intent;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.firn.intent.IntentProducer.Outcome;
import dev.firn.intent.IntentProducer.Write;
import dev.firn.servers.LocalKafka;
import java.math.BigDecimal;
import java.math.BigInteger;
import java.sql.SQLException;
import java.time.Duration;
import java.time.LocalDateTime;
import java.time.OffsetDateTime;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicBoolean;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

@Tag("server")
class IntentProducerTest {
  private static final Intent ORDER = Intent.update("shop.orders", Map.of("id", 7));
  private static final String KEY = "{\"table\":\"shop.orders\",\"key\":{\"id\":7}}";
  private static final String RECORD =
      KEY + " {\"table\":\"shop.orders\",\"key\":{\"id\":7},\"op\":\"update\",\"time\":T}";

  @AutoClose private static LocalKafka kafka;

  @BeforeAll
  static void startKafka() {
    kafka = LocalKafka.start();
  }

  @Test
  void aTransactionalWriteFindsItsIntentInKafkaAndIsFollowedUp() throws Exception {
    try (IntentProducer producer = producer("first", Duration.ofMinutes(1))) {
      Outcome<List<String>> outcome = producer.transactional(ORDER, () -> records("first"));
      assertThat(outcome.write()).isEqualTo(Write.DONE);
      assertThat(outcome.intent()).isCompleted();
      assertThat(outcome.orThrow()).containsExactly(RECORD);
    }
    assertThat(records("first")).containsExactly(RECORD, RECORD);
  }

  @Test
  void aWriteThatThrowsIsFollowedUpOnTheTablesNewTopic() {
    SQLException failure = new SQLException("The connection broke during the commit");
    try (IntentProducer producer = producer("usual", Duration.ofMinutes(1))) {
      Intent customer = Intent.delete("shop.customers", Map.of("id", "a"));
      Outcome<Void> outcome =
          producer.transactional(
              List.of(ORDER, customer),
              () -> {
                producer.route("shop.orders", "other");
                throw failure;
              });
      assertThat(outcome.write()).isEqualTo(Write.FAILED);
      assertThatThrownBy(outcome::orThrow).isSameAs(failure);
      outcome.followUp().join();
      producer.unroute("shop.orders");
      producer.independent(ORDER, () -> 0);
    }
    assertThat(records("other")).containsExactly(RECORD);
    assertThat(records("usual"))
        .extracting(record -> record.equals(RECORD) ? "order" : record.replaceAll(".* ", ""))
        .containsExactly(
            "order",
            "{\"table\":\"shop.customers\",\"key\":{\"id\":\"a\"},\"op\":\"delete\",\"time\":T}",
            "{\"table\":\"shop.customers\",\"key\":{\"id\":\"a\"},\"op\":\"delete\",\"time\":T}",
            "order",
            "order");
  }

  @Test
  void withoutABrokerOnlyAnIndependentWriteRunsAndItsIntentsComeLater() {
    try (IntentProducer patient = producer("later", Duration.ofMinutes(1));
        IntentProducer hasty = producer("never", Duration.ofMillis(200))) {
      Outcome<String> waiting;
      kafka.stop();
      try {
        AtomicBoolean ran = new AtomicBoolean();
        Outcome<Boolean> refused = hasty.transactional(ORDER, () -> ran.getAndSet(true));
        assertThat(ran).isFalse();
        assertThat(refused.write()).isEqualTo(Write.NOT_RUN);
        assertThat(refused.intent()).isCompletedExceptionally();
        assertThatThrownBy(refused::orThrow).hasMessageContaining("never");

        Outcome<String> lost = hasty.independent(ORDER, () -> "written");
        assertThat(lost.value()).isEqualTo("written");
        assertThatThrownBy(lost.intent()::join).hasMessageContaining("never");
        assertThatThrownBy(lost.followUp()::join).hasMessageContaining("never");

        waiting = patient.independent(ORDER, () -> "written");
        assertThat(waiting.write()).isEqualTo(Write.DONE);
        assertThat(waiting.intent()).isNotDone();
      } finally {
        kafka.resume();
      }
      waiting.followUp().join();
    }
    assertThat(records("later")).containsExactly(RECORD, RECORD);
  }

  @Test
  void aClosedProducerRunsNoTransactionalWrite() {
    IntentProducer producer = producer("closed", Duration.ofSeconds(1));
    producer.close();
    assertThat(producer.transactional(ORDER, () -> 0).write()).isEqualTo(Write.NOT_RUN);
    assertThat(producer.independent(ORDER, () -> 0).followUp()).isCompletedExceptionally();
  }

  @Test
  void aKeyHasOneExactText() {
    Map<String, Object> key = new LinkedHashMap<>();
    key.put("z\"", new BigDecimal("1E+3"));
    key.put("at", OffsetDateTime.parse("2026-01-02T03:00+01:00"));
    key.put("local", LocalDateTime.parse("2026-01-02T03:00"));
    key.put("big", new BigInteger("18446744073709551615"));
    key.put("bytes", new byte[] {0, -1});
    key.put("flag", true);
    assertThat(Intent.insert("a.b", key).toJson(null).replace('"', '\''))
        .isEqualTo(
            "{'table':'a.b','key':{'at':'2026-01-02T02:00:00Z','big':18446744073709551615,"
                + "'bytes':'AP8=','flag':true,'local':'2026-01-02T03:00:00','z\\'':'1000'}}");
    assertThatThrownBy(() -> Intent.insert("a.b", Map.of("x", 0.1)))
        .hasMessageContaining("x is a java.lang.Double");
    assertThatThrownBy(() -> Intent.insert("orders", Map.of("x", 1)))
        .hasMessageContaining("schema.table");
  }

  private static IntentProducer producer(String topic, Duration patience) {
    return new IntentProducer(Map.of("bootstrap.servers", kafka.address()), topic, patience);
  }

  /** Each record's key and value, with T for a time in ISO 8601. */
  private static List<String> records(String topic) {
    Map<String, Object> settings =
        Map.of("bootstrap.servers", kafka.address(), "fetch.max.wait.ms", "20");
    List<TopicPartition> partition = List.of(new TopicPartition(topic, 0));
    try (var consumer =
        new KafkaConsumer<>(settings, new StringDeserializer(), new StringDeserializer())) {
      consumer.assign(partition);
      consumer.seekToBeginning(partition);
      long count = consumer.endOffsets(partition).get(partition.get(0));
      List<String> records = new ArrayList<>();
      while (records.size() < count) {
        consumer
            .poll(Duration.ofMillis(100))
            .forEach(
                record ->
                    records.add(
                        record.key()
                            + " "
                            + record.value().replaceAll("\"[\\d-]{10}T[\\d:.]+Z\"", "T")));
      }
      return records;
    }
  }
}
