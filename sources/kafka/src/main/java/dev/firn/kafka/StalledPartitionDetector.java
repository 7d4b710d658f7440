package dev.firn.kafka;

import dev.firn.source.support.Timeouts;
import java.util.HashMap;
import java.util.Map;
import java.util.Optional;
import java.util.function.Supplier;
import org.apache.kafka.common.TopicPartition;

/**
 * Tells a partition that has stalled from one that is idle. A consumer that cannot reach a leader
 * only returns empty polls, and for ever. Just the time spent polling counts.
 */
final class StalledPartitionDetector {
  private static final int LOOKS_PER_LIMIT = 6;

  private record Wait(long offset, int looks) {}

  private Map<TopicPartition, Wait> waits = Map.of();
  private long polledNanos;

  /**
   * Adds a poll's time, and returns a partition that has not moved for the stall limit.
   *
   * @param behind now and then asked for the consumer's offset in each partition that has more
   */
  Optional<TopicPartition> polled(long nanos, Supplier<Map<TopicPartition, Long>> behind) {
    polledNanos += nanos;
    if (polledNanos < Timeouts.stall().toNanos() / LOOKS_PER_LIMIT) {
      return Optional.empty();
    }
    polledNanos = 0;
    Map<TopicPartition, Wait> next = new HashMap<>();
    behind
        .get()
        .forEach(
            (partition, offset) -> {
              Wait last = waits.get(partition);
              int looks = last != null && last.offset == offset ? last.looks + 1 : 1;
              next.put(partition, new Wait(offset, looks));
            });
    waits = next;
    return next.entrySet().stream()
        .filter(entry -> entry.getValue().looks >= LOOKS_PER_LIMIT)
        .map(Map.Entry::getKey)
        .findAny();
  }
}
