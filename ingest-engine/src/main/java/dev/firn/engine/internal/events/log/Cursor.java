package dev.firn.engine.internal.events.log;

/** A position that records move on. It prints as its log writes positions. */
public interface Cursor {
  boolean has(LogRecord record);

  void pass(LogRecord record);
}
