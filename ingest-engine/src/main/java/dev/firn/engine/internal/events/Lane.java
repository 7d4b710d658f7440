package dev.firn.engine.internal.events;

import dev.firn.engine.internal.events.log.LogRecord;
import dev.firn.engine.internal.events.log.Offsets;

/** A part of a log within which records are in order: a partition, or all the files. */
public record Lane(String topic, int partition) {
  static final Lane FILES = new Lane("", 0);

  public static Lane of(LogRecord record) {
    return record instanceof Offsets.Entry entry
        ? new Lane(entry.topic().name(), entry.partition())
        : FILES;
  }

  boolean isPartition() {
    return !topic.isEmpty();
  }
}
