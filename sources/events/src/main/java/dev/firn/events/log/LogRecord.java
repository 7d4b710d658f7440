package dev.firn.events.log;

import dev.firn.events.format.RawMessage;
import org.jspecify.annotations.Nullable;

/** A record of a log, which knows the position after it. */
public interface LogRecord {
  /** Null if the record only moves the position. */
  @Nullable RawMessage message();

  /** Where a person finds it, such as a file and a line. */
  String location();
}
