package dev.firn.engine.internal.events.log;

import dev.firn.engine.internal.events.format.Message;
import org.jspecify.annotations.Nullable;

/** A record of a log, which knows the position after it. */
public interface LogRecord {
  /** Null if the record only moves the position. */
  @Nullable Message message();

  /** Where a person finds it, such as a file and a line. */
  String place();
}
