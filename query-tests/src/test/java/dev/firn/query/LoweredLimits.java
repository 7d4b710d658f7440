package dev.firn.query;

import dev.firn.source.support.Timeouts;
import java.time.Duration;

/** Runs work under lower limits than users have, so that a test reaches them soon. */
final class LoweredLimits {
  /** Long enough for a server that is well to answer on a loaded machine. */
  static final Duration STALL = Timeouts.STALL.dividedBy(30);

  private LoweredLimits() {}

  static void withShortStall(Runnable work) {
    with("firn.stall-millis", STALL.toMillis(), work);
  }

  static void with(String property, long value, Runnable work) {
    System.setProperty(property, Long.toString(value));
    try {
      work.run();
    } finally {
      System.clearProperty(property);
    }
  }
}
