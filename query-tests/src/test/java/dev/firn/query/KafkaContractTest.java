package dev.firn.query;

import dev.firn.source.contract.ItemChange;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;
import org.apache.kafka.clients.producer.ProducerRecord;

class KafkaContractTest extends PipelineContract {
  private static final int PARTITIONS = 3;

  @Override
  SourceUnderTest open(PipelineFixture fixture) {
    KafkaTopics topics = new KafkaTopics();
    String topic = fixture.name() + ".public.items";
    topics.create(topic, PARTITIONS);
    return new EventItems() {
      @Override
      public String yaml() {
        return "{type: kafka, brokers: '%s', topics: [%s], format: debezium-json}"
            .formatted(topics.brokers(), topic);
      }

      @Override
      public String rule() {
        return "match: public.items";
      }

      @Override
      public void apply(List<ItemChange> changes) {
        List<ProducerRecord<String, String>> records = new ArrayList<>();
        for (ItemChange change : changes) {
          String key = "{\"id\":" + change.id() + "}";
          records.add(new ProducerRecord<>(topic, key, change.toDebeziumJson()));
          if (change.after() == null) {
            records.add(new ProducerRecord<>(topic, key, null));
          }
        }
        topics.send(records);
      }

      @Override
      public void loseLog() {
        IntStream.range(0, PARTITIONS).forEach(partition -> topics.expire(topic, partition));
      }

      @Override
      public void close() {
        topics.close();
      }
    };
  }
}
