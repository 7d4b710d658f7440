package dev.firn.cli.internal.service;

import com.fasterxml.jackson.databind.node.ArrayNode;
import dev.firn.engine.context.PipelineActivity;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayDeque;
import java.util.Deque;

/**
 * Rows a second over the last minutes, for the status page. It counts changes as they are read, as
 * commits come in bursts that say nothing of the source. Thread-safe.
 */
final class ThroughputHistory {
  static final Duration PERIOD = Duration.ofSeconds(5);

  private static final int MAX_SAMPLES = 360;

  private record Sample(Instant time, long copied, long changes) {}

  private final PipelineActivity activity;
  private final Deque<Sample> samples = new ArrayDeque<>();

  ThroughputHistory(PipelineActivity activity) {
    this.activity = activity;
  }

  synchronized void sample(Instant now) {
    if (samples.size() > MAX_SAMPLES) {
      samples.removeFirst();
    }
    samples.add(new Sample(now, activity.rowsRead(), activity.changesRead()));
  }

  synchronized void addTo(ArrayNode json) {
    Sample before = null;
    for (Sample sample : samples) {
      long millis = before == null ? 0 : Duration.between(before.time, sample.time).toMillis();
      if (before != null && millis > 0) {
        json.addObject()
            .put("at", sample.time.toString())
            .put("copied_per_second", perSecond(sample.copied - before.copied, millis))
            .put("changes_per_second", perSecond(sample.changes - before.changes, millis));
      }
      before = sample;
    }
  }

  /** Rounded to a tenth. */
  private static double perSecond(long count, long millis) {
    return Math.round(count * 1e4 / millis) / 10.0;
  }
}
