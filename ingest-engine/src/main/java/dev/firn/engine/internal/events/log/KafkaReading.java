package dev.firn.engine.internal.events.log;

import static java.util.Objects.requireNonNull;

import dev.firn.catalog.FirnException;
import dev.firn.engine.internal.events.format.Message;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Consumer;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.kafka.clients.consumer.CloseOptions;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.ConsumerRecords;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.common.KafkaException;
import org.apache.kafka.common.TopicPartition;
import org.jspecify.annotations.Nullable;

/** Reads the committed records of every partition, and without a bound those of new ones too. */
final class KafkaReading implements RecordLog.Reader {
  private static final Duration DISCOVERY = Duration.ofSeconds(2);

  /** A bounded reading that gets nothing for so long asks whether Kafka is still there. */
  private static final Duration SILENCE = Duration.ofSeconds(10);

  private static final byte[] NO_BYTES = new byte[0];

  private final KafkaLog log;
  private final KafkaSettings settings;
  private final Offsets position;
  private final @Nullable Offsets until;
  private final KafkaConsumer<byte[], byte[]> consumer;
  private final Map<TopicPartition, Offsets.Topic> assigned = new HashMap<>();
  private long nextLook = System.nanoTime();

  KafkaReading(KafkaLog log, KafkaSettings settings, Offsets from, @Nullable Offsets until) {
    this.log = log;
    this.settings = settings;
    this.position = from;
    this.until = until;
    try {
      this.consumer = new KafkaConsumer<>(settings.ofConsumer());
    } catch (KafkaException e) {
      throw settings.explain(e);
    }
  }

  @Override
  public boolean poll(Duration wait, Consumer<LogRecord> receiver) {
    try {
      if (System.nanoTime() - nextLook >= 0) {
        discover();
      }
      if (assigned.isEmpty()) {
        LockSupport.parkNanos(until == null ? wait.toNanos() : 0);
        return until == null;
      }
      ConsumerRecords<byte[], byte[]> records = consumer.poll(wait);
      for (TopicPartition partition : records.partitions()) {
        deliver(requireNonNull(assigned.get(partition)), records.records(partition), receiver);
      }
      // The consumer also passes what is no record: the ends of transactions, and aborted ones.
      for (Map.Entry<TopicPartition, Offsets.Topic> each : assigned.entrySet()) {
        int partition = each.getKey().partition();
        pass(
            new Offsets.Entry(
                null,
                each.getValue(),
                partition,
                Math.min(consumer.position(each.getKey()), bound(each.getValue(), partition))),
            receiver);
      }
      if (assigned
          .entrySet()
          .removeIf(each -> isDone(each.getValue(), each.getKey().partition()))) {
        consumer.assign(assigned.keySet());
      }
      return until == null || !assigned.isEmpty();
    } catch (KafkaException e) {
      throw settings.explain(e);
    }
  }

  @Override
  public void close() {
    consumer.close(CloseOptions.timeout(Duration.ZERO));
  }

  private void deliver(
      Offsets.Topic topic,
      List<ConsumerRecord<byte[], byte[]>> records,
      Consumer<LogRecord> receiver) {
    long bytes = 0;
    for (ConsumerRecord<byte[], byte[]> record : records) {
      byte[] value = Objects.requireNonNullElse(record.value(), NO_BYTES);
      bytes += value.length;
      if (record.offset() < bound(topic, record.partition())) {
        boolean afterHole = record.offset() > position.get(topic, record.partition());
        pass(
            new Offsets.Entry(
                new Message(value, 0, value.length, record.key(), topic.name(), afterHole),
                topic,
                record.partition(),
                record.offset() + 1),
            receiver);
      }
    }
    log.measured(bytes, records.size());
  }

  private void pass(Offsets.Entry entry, Consumer<LogRecord> receiver) {
    if (!position.has(entry)) {
      position.pass(entry);
      receiver.accept(entry);
    }
  }

  private long bound(Offsets.Topic topic, int partition) {
    return until == null ? Long.MAX_VALUE : until.get(topic, partition);
  }

  private boolean isDone(Offsets.Topic topic, int partition) {
    return position.get(topic, partition) >= bound(topic, partition);
  }

  /**
   * The consumer itself waits for ever for brokers that are gone, and takes a new topic for the
   * old.
   */
  private void discover() {
    Map<Offsets.Topic, Integer> topics = log.topics();
    Stream.concat(
            assigned.values().stream(),
            until == null
                ? Stream.empty()
                : until.topics().stream().filter(topic -> settings.wanted().test(topic.name())))
        .filter(topic -> !topics.containsKey(topic))
        .findAny()
        .ifPresent(
            topic -> {
              throw new FirnException.OutsideFailure(
                  "The topic " + topic.name() + " was deleted while it was being read.");
            });
    Map<TopicPartition, Offsets.Topic> fresh = new HashMap<>();
    topics.forEach(
        (topic, count) ->
            IntStream.range(0, count)
                .filter(partition -> !isDone(topic, partition))
                .forEach(
                    partition -> fresh.put(new TopicPartition(topic.name(), partition), topic)));
    fresh.keySet().removeAll(assigned.keySet());
    if (!fresh.isEmpty()) {
      assigned.putAll(fresh);
      consumer.assign(assigned.keySet());
      fresh.forEach(
          (partition, topic) ->
              consumer.seek(partition, position.get(topic, partition.partition())));
    }
    nextLook = System.nanoTime() + (until == null ? DISCOVERY : SILENCE).toNanos();
  }
}
