package dev.firn.kafka;

import java.util.ArrayDeque;
import java.util.Collection;
import java.util.Comparator;
import java.util.Deque;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.PriorityQueue;
import java.util.Queue;
import java.util.function.Consumer;
import java.util.function.Predicate;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.common.TopicPartition;

/**
 * Puts the records of a topic's partitions in the order of their timestamps, and keeps each
 * partition's own order. When partitions are added, keys move between them, and a key's older
 * records must still be applied first.
 */
final class PartitionMerger {
  private record Waiting(TopicPartition partition, Deque<ConsumerRecord<byte[], byte[]>> records) {}

  private final Map<TopicPartition, Waiting> waiting = new HashMap<>();

  void add(TopicPartition partition, List<ConsumerRecord<byte[], byte[]>> records) {
    if (!records.isEmpty()) {
      waiting
          .computeIfAbsent(partition, unused -> new Waiting(partition, new ArrayDeque<>()))
          .records
          .addAll(records);
    }
  }

  /** Drops the records of all other partitions. */
  void retain(Collection<TopicPartition> partitions) {
    waiting.keySet().retainAll(partitions);
  }

  boolean holds(TopicPartition partition) {
    return waiting.containsKey(partition);
  }

  /**
   * Hands over a topic's records, until a partition runs out that may have an earlier one.
   *
   * @param hasMore whether Kafka may have records of a partition that have not been added
   */
  void drain(
      Collection<TopicPartition> topic,
      Predicate<TopicPartition> hasMore,
      Consumer<ConsumerRecord<byte[], byte[]>> receiver) {
    Queue<Waiting> heads =
        new PriorityQueue<>(Comparator.comparingLong(each -> each.records.element().timestamp()));
    for (TopicPartition partition : topic) {
      Waiting some = waiting.get(partition);
      if (some != null) {
        heads.add(some);
      } else if (hasMore.test(partition)) {
        return;
      }
    }
    while (!heads.isEmpty()) {
      Waiting first = heads.remove();
      receiver.accept(first.records.remove());
      if (!first.records.isEmpty()) {
        heads.add(first);
      } else {
        waiting.remove(first.partition);
        if (hasMore.test(first.partition)) {
          return;
        }
      }
    }
  }
}
