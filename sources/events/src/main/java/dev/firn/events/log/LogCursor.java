package dev.firn.events.log;

/** A mutable position in a log. Its {@code toString} is the position as the log stores it. */
public interface LogCursor {
  boolean has(LogRecord record);

  void advancePast(LogRecord record);
}
