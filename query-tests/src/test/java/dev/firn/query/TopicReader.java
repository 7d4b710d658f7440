package dev.firn.query;

import static java.util.stream.Collectors.joining;

import com.fasterxml.jackson.databind.JsonNode;
import dev.firn.source.support.JsonTrees;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.StringDeserializer;

/** A topic of the shared broker, as a consumer sees it. */
record TopicReader(String name) {
  /** Every record so far, each partition's in order. */
  List<ConsumerRecord<String, String>> records() {
    Map<String, Object> settings =
        Map.of(
            "bootstrap.servers", SharedServers.kafka().address(),
            "allow.auto.create.topics", "false",
            "fetch.max.wait.ms", "20");
    try (var consumer =
        new KafkaConsumer<>(settings, new StringDeserializer(), new StringDeserializer())) {
      List<TopicPartition> partitions =
          consumer.partitionsFor(name).stream()
              .map(partition -> new TopicPartition(name, partition.partition()))
              .toList();
      consumer.assign(partitions);
      consumer.seekToBeginning(partitions);
      List<ConsumerRecord<String, String>> records = new ArrayList<>();
      long count = consumer.endOffsets(partitions).values().stream().mapToLong(end -> end).sum();
      while (records.size() < count) {
        consumer.poll(Duration.ofMillis(100)).forEach(records::add);
      }
      return records;
    }
  }

  List<JsonNode> values() {
    return records().stream().map(record -> JsonTrees.parse(record.value())).toList();
  }

  /**
   * What a consumer holds that keeps each key's last row, in the form of {@link JdbcRows#lines}.
   */
  Collection<String> rows() {
    Map<String, String> rows = new HashMap<>();
    for (ConsumerRecord<String, String> record : records()) {
      JsonNode after = JsonTrees.parse(record.value()).get("after");
      rows.compute(
          record.key(),
          (key, old) ->
              after.isNull()
                  ? null
                  : after.valueStream().map(JsonNode::asText).collect(joining("|")));
    }
    return rows.values();
  }
}
