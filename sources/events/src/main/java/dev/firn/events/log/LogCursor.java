package dev.firn.events.log;

/** A position that records move on. It prints as its log writes positions. */
public interface LogCursor {
  boolean has(LogRecord record);

  void advancePast(LogRecord record);
}
