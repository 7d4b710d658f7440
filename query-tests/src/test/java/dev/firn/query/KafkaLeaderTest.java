package dev.firn.query;

import static org.assertj.core.api.Assertions.assertThat;

import dev.firn.servers.LocalKafka;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.StringSerializer;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** A cluster of two brokers, of which one has the only replica of a topic. */
@Tag("other-servers")
class KafkaLeaderTest {
  @AutoClose private final PipelineFixture fixture = new PipelineFixture("leaderless");
  @AutoClose private final LocalKafka first = LocalKafka.start();
  @AutoClose private final LocalKafka second = first.addBroker(2);

  @Test
  void aPartitionWithoutALeaderParksOnlyItsTable() {
    try (Admin admin = first.admin()) {
      KafkaTopics.await(
          admin
              .createTopics(
                  List.of(
                      new NewTopic("shop.public.good", Map.of(0, List.of(1))),
                      new NewTopic("shop.public.t", Map.of(0, List.of(2)))))
              .all());
    }
    fixture.sourceKeys(
        "{type: kafka, brokers: '%s', format: debezium-json, topics: 'shop.*'}"
            .formatted(first.address()));
    fixture.settings("commit: {interval: 100ms}\ntables: [{match: public.*, mode: append}]");
    insert("good", 1);
    insert("t", 1);
    fixture.sync();

    try (BackgroundRun service = fixture.run()) {
      insert("t", 2);
      service.await("it runs", () -> ids("t").size() == 2);
      second.stop();
      service.await("t is parked", () -> fixture.log().contains("has no leader"));
      insert("good", 2);
      service.await("the other table goes on", () -> ids("good").size() == 2);

      second.resume();
      insert("t", 3);
      service.await("t is back", () -> ids("t").size() >= 3);
    }
    assertThat(ids("t")).containsExactly("1", "2", "3");

    second.stop();
    insert("good", 3);
    assertThat(fixture.syncExpectingParked("public.t")).contains("shop.public.t has no leader");
    assertThat(ids("good")).containsExactly("1", "2", "3");
  }

  private void insert(String table, int id) {
    try (KafkaProducer<String, String> producer =
        new KafkaProducer<>(
            Map.of("bootstrap.servers", first.address()),
            new StringSerializer(),
            new StringSerializer())) {
      String event = DebeziumEvents.insert(table, "{'id':" + id + "}");
      KafkaTopics.await(producer.send(new ProducerRecord<>("shop.public." + table, event)));
    }
  }

  private List<String> ids(String table) {
    return fixture.lake().query("SELECT id FROM " + table + " ORDER BY id");
  }
}
