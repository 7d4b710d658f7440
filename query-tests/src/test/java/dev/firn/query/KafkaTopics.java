package dev.firn.query;

import dev.firn.servers.LocalKafka;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import java.util.stream.Collectors;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.AlterConfigOp;
import org.apache.kafka.clients.admin.Config;
import org.apache.kafka.clients.admin.ConfigEntry;
import org.apache.kafka.clients.admin.RecordsToDelete;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.clients.producer.RecordMetadata;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.acl.AccessControlEntry;
import org.apache.kafka.common.acl.AccessControlEntryFilter;
import org.apache.kafka.common.acl.AclBinding;
import org.apache.kafka.common.acl.AclBindingFilter;
import org.apache.kafka.common.acl.AclOperation;
import org.apache.kafka.common.acl.AclPermissionType;
import org.apache.kafka.common.config.ConfigResource;
import org.apache.kafka.common.resource.PatternType;
import org.apache.kafka.common.resource.ResourcePattern;
import org.apache.kafka.common.resource.ResourceType;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/** Topics of the shared broker, and a producer. */
final class KafkaTopics implements AutoCloseable {
  private final LocalKafka kafka = SharedServers.kafka();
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
    sent.forEach(KafkaTopics::await);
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

  /** Leaves all users only these rights on a topic, and waits until the broker goes by that. */
  void allowOnly(String topic, AclOperation... rights) {
    ResourcePattern resource = new ResourcePattern(ResourceType.TOPIC, topic, PatternType.LITERAL);
    AclBindingFilter all = new AclBindingFilter(resource.toFilter(), AccessControlEntryFilter.ANY);
    Set<AclBinding> bindings =
        Arrays.stream(rights)
            .map(right -> new AccessControlEntry("User:*", "*", right, AclPermissionType.ALLOW))
            .map(entry -> new AclBinding(resource, entry))
            .collect(Collectors.toSet());
    await(admin.deleteAcls(List.of(all)).all());
    await(admin.createAcls(bindings).all());
    Await.until(
        "the broker has the rights",
        () -> Set.copyOf(await(admin.describeAcls(all).values())).equals(bindings));
  }

  /** Has the broker compact a topic as soon as it can, and keep tombstones for so long. */
  void compact(String topic, Duration deleteRetention) {
    configure(
        topic,
        Map.of(
            "cleanup.policy", "compact",
            "segment.ms", "1",
            "min.cleanable.dirty.ratio", "0.0",
            "delete.retention.ms", Long.toString(deleteRetention.toMillis())));
  }

  /** Stops a topic's compaction for a day, though it stays a compacted one. */
  void pauseCompaction(String topic) {
    configure(topic, Map.of("min.compaction.lag.ms", Long.toString(Duration.ofDays(1).toMillis())));
  }

  /**
   * Waits until, of the records that the first partition has now, only some are left.
   *
   * @param write sends a record. The broker compacts only segments that a later record has closed
   */
  void awaitCompaction(String topic, List<Long> offsets, Runnable write) {
    TopicPartition partition = new TopicPartition(topic, 0);
    try (KafkaConsumer<String, String> consumer =
        new KafkaConsumer<>(
            Map.<String, Object>of("bootstrap.servers", brokers(), "fetch.max.wait.ms", "10"),
            new StringDeserializer(),
            new StringDeserializer())) {
      consumer.assign(List.of(partition));
      long end = consumer.endOffsets(List.of(partition)).get(partition);
      Await.until(
          topic + " has been compacted",
          () -> {
            write.run();
            List<Long> left = new ArrayList<>();
            consumer.seek(partition, 0);
            while (consumer.position(partition) < end) {
              consumer.poll(Duration.ofMillis(100)).forEach(record -> left.add(record.offset()));
            }
            return left.stream().filter(offset -> offset < end).toList().equals(offsets);
          });
    }
  }

  private void configure(String topic, Map<String, String> settings) {
    ConfigResource resource = new ConfigResource(ConfigResource.Type.TOPIC, topic);
    List<AlterConfigOp> changes = new ArrayList<>();
    settings.forEach(
        (name, value) ->
            changes.add(new AlterConfigOp(new ConfigEntry(name, value), AlterConfigOp.OpType.SET)));
    await(admin.incrementalAlterConfigs(Map.of(resource, changes)).all());
    Await.until(
        "the broker has the settings",
        () -> {
          Config config = await(admin.describeConfigs(List.of(resource)).all()).get(resource);
          return settings.entrySet().stream()
              .allMatch(each -> config.get(each.getKey()).value().equals(each.getValue()));
        });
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
