package dev.firn.events.history;

import dev.firn.events.format.EventTime;

/**
 * The partition and the time of an event. Within a partition the log's order counts, so times are
 * compared only between different partitions.
 */
public record PartitionTime(LogPartition partition, EventTime time) {
  /** Whether this event was produced before one that was read earlier. */
  public boolean precedes(PartitionTime earlierRead) {
    return !partition.equals(earlierRead.partition) && time.isBefore(earlierRead.time);
  }

  /** Whether this event may have been produced after one that was read later. */
  boolean mayFollow(PartitionTime laterRead) {
    return !partition.equals(laterRead.partition) && !time.isBefore(laterRead.time);
  }
}
