package dev.firn.events.log;

import dev.firn.source.SourcePosition;

/**
 * An event source's position is its log's own, after a <i>generation</i> and a slash. The
 * generation rises when a person accepts a gap, after which the log's positions may mean other
 * records than before.
 */
public final class EventPositions {
  /** The first generation is 1. */
  public static final SourcePosition BEFORE_ANY_LOG = new SourcePosition(of(0, ""));

  private EventPositions() {}

  public static String of(long generation, String inLog) {
    return generation + "/" + inLog;
  }

  public static long generationOf(String position) {
    return Long.parseLong(position, 0, position.indexOf('/'), 10);
  }

  public static long generationOf(SourcePosition position) {
    return generationOf(position.text());
  }

  public static String inLog(SourcePosition position) {
    return inLog(position.text());
  }

  public static String inLog(String position) {
    return position.substring(position.indexOf('/') + 1);
  }
}
