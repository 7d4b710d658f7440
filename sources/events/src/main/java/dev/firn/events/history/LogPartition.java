package dev.firn.events.history;

import dev.firn.events.log.LogRecord;
import dev.firn.events.log.TopicOffsets;

/**
 * A part of a log within which records are in order: a partition of a Kafka topic, or all the
 * files.
 */
public record LogPartition(String topic, int number) {
  static final LogPartition FILES = new LogPartition("", 0);

  public static LogPartition of(LogRecord record) {
    return record instanceof TopicOffsets.Entry entry
        ? new LogPartition(entry.topic().name(), entry.partition())
        : FILES;
  }

  public boolean isKafka() {
    return !topic.isEmpty();
  }
}
