package dev.firn.kafka;

import dev.firn.catalog.FirnException;
import dev.firn.events.format.RawMessage;
import dev.firn.events.log.LogRecord;
import dev.firn.events.log.RecordLog;
import dev.firn.events.log.TopicOffsets;
import dev.firn.events.log.TopicOffsets.Topic;
import dev.firn.source.support.Timeouts;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Consumer;
import org.apache.kafka.clients.consumer.CloseOptions;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.ConsumerRecords;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.common.KafkaException;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.errors.TopicAuthorizationException;
import org.jspecify.annotations.Nullable;

/** Reads the committed records of every partition, and without a bound those of new ones too. */
final class KafkaLogReader implements RecordLog.Reader {
  private static final Duration DISCOVERY_INTERVAL = Duration.ofSeconds(2);

  /** A bounded reading that gets nothing for so long asks whether Kafka is still there. */
  private static final Duration BOUNDED_DISCOVERY_INTERVAL = Duration.ofSeconds(10);

  private static final byte[] NO_BYTES = new byte[0];

  private final KafkaLog log;
  private final TopicCatalog catalog;
  private final CompactionGapDetector compacted;
  private final KafkaSettings settings;
  private final TopicOffsets position;
  private final @Nullable TopicOffsets until;
  private final KafkaConsumer<byte[], byte[]> consumer;
  private final Map<TopicPartition, Topic> assigned = new HashMap<>();
  private final PartitionMerger merge = new PartitionMerger();
  private final StalledPartitionDetector stalls = new StalledPartitionDetector();
  private List<TopicOffsets.Entry> toSkip;
  private long nextDiscovery = System.nanoTime();

  KafkaLogReader(
      KafkaLog log,
      TopicCatalog catalog,
      CompactionGapDetector compacted,
      KafkaSettings settings,
      TopicOffsets from,
      @Nullable TopicOffsets until) {
    this.log = log;
    this.catalog = catalog;
    this.compacted = compacted;
    this.settings = settings;
    this.position = from;
    this.until = until;
    this.toSkip = log.offsetsOfUnreadTopics();
    try {
      this.consumer = new KafkaConsumer<>(settings.consumerProperties());
    } catch (KafkaException e) {
      throw settings.explain(e);
    }
  }

  @Override
  public boolean poll(Duration wait, Consumer<LogRecord> receiver) {
    toSkip.forEach(entry -> pass(entry, receiver));
    toSkip = List.of();
    try {
      if (System.nanoTime() - nextDiscovery >= 0) {
        discover();
      }
      if (assigned.isEmpty()) {
        LockSupport.parkNanos(until == null ? wait.toNanos() : 0);
        return until == null;
      }
      deliverInOrder(fetch(wait), receiver);
      // The consumer also passes what is no record: the ends of transactions, and aborted ones.
      for (Map.Entry<TopicPartition, Topic> each : assigned.entrySet()) {
        int partition = each.getKey().partition();
        long next =
            merge.holds(each.getKey())
                ? position.get(each.getValue(), partition)
                : Math.min(consumer.position(each.getKey()), bound(each.getValue(), partition));
        if (next > position.get(each.getValue(), partition)) {
          compacted.readerSkippedTo(each.getKey(), next);
        }
        compacted.readerReached(each.getKey(), next);
        pass(new TopicOffsets.Entry(null, each.getValue(), partition, next), receiver);
      }
      if (assigned
          .entrySet()
          .removeIf(each -> isDone(each.getValue(), each.getKey().partition()))) {
        consumer.assign(assigned.keySet());
      }
      return until == null || !assigned.isEmpty();
    } catch (TopicAuthorizationException e) {
      discover();
      if (!catalog.unreadable().keySet().containsAll(e.unauthorizedTopics())) {
        throw settings.explain(e);
      }
      return true;
    } catch (KafkaException e) {
      throw settings.explain(e);
    }
  }

  @Override
  public void close() {
    compacted.readerClosed();
    consumer.close(CloseOptions.timeout(Duration.ZERO));
  }

  private ConsumerRecords<byte[], byte[]> fetch(Duration wait) {
    long started = System.nanoTime();
    ConsumerRecords<byte[], byte[]> records = consumer.poll(wait);
    TopicPartition stalled =
        stalls.polled(System.nanoTime() - started, this::offsetsBehindEnd).orElse(null);
    if (stalled != null) {
      throw new FirnException.OutsideFailure(
          "Kafka at %s has sent nothing of the topic %s, partition %d, for %d s, although it has more. Nothing is lost; check that partition's leader, and try again."
              .formatted(
                  settings.brokers(),
                  stalled.topic(),
                  stalled.partition(),
                  Timeouts.stall().toSeconds()));
    }
    return records;
  }

  /** A paused partition waits for another one of its topic, so it is left out. */
  private Map<TopicPartition, Long> offsetsBehindEnd() {
    TopicOffsets end = until != null ? until : TopicOffsets.parse(log.end(position.toString()));
    Map<TopicPartition, Long> behind = new HashMap<>();
    assigned.forEach(
        (partition, topic) -> {
          long offset = consumer.position(partition);
          if (!merge.holds(partition) && offset < end.get(topic, partition.partition())) {
            behind.put(partition, offset);
          }
        });
    return behind;
  }

  private void deliverInOrder(
      ConsumerRecords<byte[], byte[]> records, Consumer<LogRecord> receiver) {
    long bytes = 0;
    for (TopicPartition partition : records.partitions()) {
      merge.add(partition, records.records(partition));
    }
    for (ConsumerRecord<byte[], byte[]> record : records) {
      bytes += Math.max(0, record.serializedValueSize());
    }
    if (!records.isEmpty()) {
      log.recordSizes(bytes, records.count());
    }
    Map<Topic, List<TopicPartition>> topics = new HashMap<>();
    assigned.forEach(
        (partition, topic) ->
            topics.computeIfAbsent(topic, unused -> new ArrayList<>()).add(partition));
    topics.forEach(
        (topic, partitions) -> {
          if (partitions.stream().anyMatch(merge::holds)) {
            merge.drain(
                partitions,
                partition -> hasMore(topic, partition),
                record -> deliver(topic, record, receiver));
          }
        });
    consumer.resume(consumer.paused().stream().filter(each -> !merge.holds(each)).toList());
    consumer.pause(assigned.keySet().stream().filter(merge::holds).toList());
  }

  private boolean hasMore(Topic topic, TopicPartition partition) {
    return until == null
        ? consumer.currentLag(partition).orElse(1) > 0
        : consumer.position(partition) < bound(topic, partition.partition());
  }

  private void deliver(
      Topic topic, ConsumerRecord<byte[], byte[]> record, Consumer<LogRecord> receiver) {
    if (record.offset() >= bound(topic, record.partition())) {
      return;
    }
    byte[] value = Objects.requireNonNullElse(record.value(), NO_BYTES);
    boolean afterHole = record.offset() > position.get(topic, record.partition());
    if (afterHole) {
      compacted.readerSkippedTo(
          new TopicPartition(topic.name(), record.partition()), record.offset());
    }
    pass(
        new TopicOffsets.Entry(
            new RawMessage(value, 0, value.length, record.key(), topic.name(), afterHole),
            topic,
            record.partition(),
            record.offset() + 1),
        receiver);
  }

  private void pass(TopicOffsets.Entry entry, Consumer<LogRecord> receiver) {
    if (!position.has(entry)) {
      position.advancePast(entry);
      receiver.accept(entry);
    }
  }

  private long bound(Topic topic, int partition) {
    return until == null ? Long.MAX_VALUE : until.get(topic, partition);
  }

  private boolean isDone(Topic topic, int partition) {
    return position.get(topic, partition) >= bound(topic, partition);
  }

  /**
   * Finds new and deleted topics and partitions, and leaves those that cannot be read. The consumer
   * alone would wait for ever for brokers that are gone, and would take a recreated topic for the
   * old one.
   */
  private void discover() {
    Map<Topic, Integer> topics = catalog.list();
    if (assigned.values().removeIf(topic -> !catalog.isRead(topic))) {
      merge.retain(assigned.keySet());
      consumer.assign(assigned.keySet());
    }

    List<Topic> expected = new ArrayList<>(assigned.values());
    if (until != null) {
      until.topics().stream().filter(catalog::isRead).forEach(expected::add);
    }
    for (Topic topic : expected) {
      if (!topics.containsKey(topic)) {
        throw new FirnException.OutsideFailure(
            "The topic " + topic.name() + " was deleted while it was being read.");
      }
    }
    Map<TopicPartition, Topic> fresh = TopicCatalog.partitions(topics);
    fresh.entrySet().removeIf(each -> isDone(each.getValue(), each.getKey().partition()));
    fresh.keySet().removeAll(assigned.keySet());
    if (!fresh.isEmpty()) {
      assigned.putAll(fresh);
      consumer.assign(assigned.keySet());
      fresh.forEach(
          (partition, topic) -> {
            long offset = position.get(topic, partition.partition());
            consumer.seek(partition, offset);
            compacted.readerSkippedTo(partition, offset);
          });
    }
    nextDiscovery =
        System.nanoTime()
            + (until == null ? DISCOVERY_INTERVAL : BOUNDED_DISCOVERY_INTERVAL).toNanos();
  }
}
