package dev.firn.kafka;

import static org.assertj.core.api.Assertions.assertThat;

import dev.firn.events.log.TopicOffsets;
import dev.firn.servers.LocalKafka;
import dev.firn.source.contract.DebeziumEventContract;
import dev.firn.source.contract.ItemChange;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.RecordsToDelete;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.StringSerializer;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

@Tag("server")
class KafkaSourceContractTest extends DebeziumEventContract {
  private static final int PARTITIONS = 3;

  @AutoClose private static LocalKafka kafka;
  @AutoClose private KafkaProducer<String, String> producer;

  @BeforeAll
  static void start() {
    kafka = LocalKafka.start();
  }

  @Override
  protected Map<String, Object> createSource() {
    kafka.createTopic(topic(), PARTITIONS);
    producer =
        new KafkaProducer<>(
            Map.of("bootstrap.servers", kafka.address()),
            new StringSerializer(),
            new StringSerializer());
    return Map.of(
        "type",
        "kafka",
        "brokers",
        kafka.address(),
        "topics",
        List.of(topic()),
        "format",
        "debezium-json");
  }

  @Override
  protected void apply(List<ItemChange> transaction) {
    for (ItemChange change : transaction) {
      String key = "{\"id\":" + change.id() + "}";
      producer.send(new ProducerRecord<>(topic(), key, change.toDebeziumJson()));
      if (change.after() == null) {
        producer.send(new ProducerRecord<>(topic(), key, null));
      }
    }
    producer.flush();
  }

  @Override
  protected void loseLog() throws Exception {
    try (Admin admin = kafka.admin()) {
      for (int partition = 0; partition < PARTITIONS; partition++) {
        admin
            .deleteRecords(
                Map.of(new TopicPartition(topic(), partition), RecordsToDelete.beforeOffset(-1)))
            .all()
            .get();
      }
    }
  }

  /** A partition can lose its end when a replica that was behind becomes its leader. */
  @Test
  void aTableThatIsBeyondAPartitionsEndIsAGap() {
    kafka.createTopic("short", 1);
    try (KafkaLog log =
        new KafkaLog(new KafkaSettings(kafka.address(), List.of("short"), Map.of()))) {
      String checkpoint = log.restart();
      assertThat(log.state(checkpoint).broken()).isEmpty();

      TopicOffsets table = new TopicOffsets();
      table.set(log.topics().keySet().iterator().next(), 0, 5);
      log.addTablePosition(table.toString());
      assertThat(log.state(checkpoint).broken().orElseThrow()).contains("lost records", "offset 4");
    }
  }

  private String topic() {
    return pipeline() + ".public.items";
  }
}
