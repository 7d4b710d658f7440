package dev.firn.catalog.concurrent;

import java.time.Duration;

/** How long any connection, to the lake or to a source, may show no progress. */
public final class StallLimit {
  private StallLimit() {}

  /** Tests set the property. */
  public static Duration get() {
    return Duration.ofMillis(Long.getLong("firn.stall-millis", 90_000));
  }
}
