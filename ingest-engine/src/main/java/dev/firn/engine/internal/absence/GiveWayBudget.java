package dev.firn.engine.internal.absence;

import java.time.Duration;
import java.time.Instant;

/**
 * Decides for how long work that would have to start again lets the application end its snapshot,
 * as an index build needs to. That outlasts a deploy's migrations. After it the work keeps its
 * snapshot, since it might otherwise never finish.
 */
public final class GiveWayBudget {
  private static final int MIN_TIMES = 3;

  // Tests set the property.
  private final Duration minTime = Duration.ofMillis(Long.getLong("firn.give-way-ms", 300_000));
  private Instant first = Instant.MAX;
  private int times;

  public boolean mayGiveWay() {
    return times < MIN_TIMES || Instant.now().isBefore(first.plus(minTime));
  }

  public void recordGaveWay() {
    if (times++ == 0) {
      first = Instant.now();
    }
  }
}
