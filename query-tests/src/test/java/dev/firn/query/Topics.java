package dev.firn.query;

import dev.firn.servers.internal.LocalKafka;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.RecordsToDelete;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.clients.producer.RecordMetadata;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.StringSerializer;

/** Topics of the shared broker, and a producer. */
final class Topics implements AutoCloseable {
  private final LocalKafka kafka = Servers.kafka();
  private final Admin admin = kafka.admin();
  private final KafkaProducer<String, String> producer = producer(Map.of());

  String brokers() {
    return kafka.address();
  }

  Admin admin() {
    return admin;
  }

  void create(String topic, int partitions) {
    kafka.createTopic(topic, partitions);
  }

  KafkaProducer<String, String> producer(Map<String, Object> settings) {
    Map<String, Object> all = new HashMap<>(settings);
    all.put("bootstrap.servers", kafka.address());

    return new KafkaProducer<>(all, new StringSerializer(), new StringSerializer());
  }

  void send(List<ProducerRecord<String, String>> records) {
    List<Future<RecordMetadata>> sent = records.stream().map(producer::send).toList();
    producer.flush();
    sent.forEach(Topics::await);
  }

  void send(String topic, int partition, String key, String value) {
    send(List.of(new ProducerRecord<>(topic, partition, key, value)));
  }

  /** Removes all that a partition has, as retention would. */
  void expire(String topic, int partition) {
    await(
        admin
            .deleteRecords(
                Map.of(new TopicPartition(topic, partition), RecordsToDelete.beforeOffset(-1)))
            .all());
  }

  static <T> T await(Future<T> future) {
    try {
      return future.get();
    } catch (InterruptedException | ExecutionException e) {
      throw new IllegalStateException(e);
    }
  }

  @Override
  public void close() {
    producer.close();
    admin.close();
  }
}
