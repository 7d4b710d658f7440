package dev.firn.kafka;

import dev.firn.catalog.FirnException;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.function.Predicate;
import org.apache.kafka.clients.consumer.CloseOptions;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.common.KafkaException;
import org.apache.kafka.common.TopicPartition;
import org.jspecify.annotations.Nullable;

/**
 * Finds the offsets of a partition that have no record. It sees the records of aborted transactions
 * too, so a hole is the work of compaction or the marker that ends a transaction.
 */
final class OffsetHoleScanner implements AutoCloseable {
  private static final Duration POLL_TIMEOUT = Duration.ofMillis(200);
  private static final Duration TIMEOUT = Duration.ofSeconds(60);

  /** The offsets from one up to, and without, another. */
  record Hole(long from, long to) {}

  private final KafkaSettings settings;
  private @Nullable KafkaConsumer<byte[], byte[]> consumer;

  OffsetHoleScanner(KafkaSettings settings) {
    this.settings = settings;
  }

  /** The first hole between two offsets that the predicate accepts, or null. */
  @Nullable Hole find(TopicPartition partition, long from, long to, Predicate<Hole> test) {
    try {
      return from >= to ? null : scan(consumer(), partition, from, to, test);
    } catch (KafkaException e) {
      throw settings.explain(e);
    }
  }

  @Override
  public void close() {
    if (consumer != null) {
      consumer.close(CloseOptions.timeout(Duration.ZERO));
    }
  }

  private KafkaConsumer<byte[], byte[]> consumer() {
    if (consumer == null) {
      Map<String, Object> properties = settings.consumerProperties();
      properties.put("isolation.level", "read_uncommitted");
      // A fetch that waits at one partition's end would hold up the next partition's.
      properties.put("fetch.max.wait.ms", "10");
      consumer = new KafkaConsumer<>(properties);
    }
    return consumer;
  }

  private static @Nullable Hole scan(
      KafkaConsumer<byte[], byte[]> consumer,
      TopicPartition partition,
      long from,
      long to,
      Predicate<Hole> test) {
    consumer.assign(List.of(partition));
    consumer.seek(partition, from);
    long next = from;
    long position = from;
    long movedAt = System.nanoTime();
    while (position < to) {
      for (ConsumerRecord<byte[], byte[]> record : consumer.poll(POLL_TIMEOUT)) {
        long offset = Math.min(record.offset(), to);
        if (offset > next && test.test(new Hole(next, offset))) {
          return new Hole(next, offset);
        }
        next = offset + 1;
      }
      if (consumer.position(partition) > position) {
        position = consumer.position(partition);
        movedAt = System.nanoTime();
      } else if (System.nanoTime() - movedAt > TIMEOUT.toNanos()) {
        throw new FirnException.OutsideFailure(
            "Kafka has stopped sending the topic %s. Nothing is lost; try again."
                .formatted(partition.topic()));
      }
    }
    return next < to && test.test(new Hole(next, to)) ? new Hole(next, to) : null;
  }
}
