package dev.firn.engine.internal.progress;

import dev.firn.source.Source;
import dev.firn.source.SourcePosition;
import java.time.Instant;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.Optional;

/**
 * Works out the time up to which a stream has every change. Positions carry no time, so it samples
 * where the log ended when, and waits for the stream to get there.
 */
public final class FreshnessTracker {
  private static final int MAX_SAMPLES = 1000;

  private record LogEndSample(Instant time, SourcePosition end) {}

  private final Source source;
  private final Deque<LogEndSample> samples = new ArrayDeque<>();

  public FreshnessTracker(Source source) {
    this.source = source;
  }

  /** Records where the log ended, as read at or after the given time. */
  public void recordLogEnd(Instant time, SourcePosition end) {
    if (samples.size() == MAX_SAMPLES) {
      samples.removeLast();
    }
    samples.add(new LogEndSample(time, end));
  }

  /** Returns the latest sampled time that the position has reached since the last call, if any. */
  public Optional<Instant> advanceTo(SourcePosition position) {
    Instant reached = null;
    // An end can move back, as when the last bytes of a file turn out to be half a line.
    if (!samples.isEmpty() && source.isAtOrAfter(position, samples.getLast().end)) {
      reached = samples.getLast().time;
      samples.clear();
    }
    while (!samples.isEmpty() && source.isAtOrAfter(position, samples.getFirst().end)) {
      reached = samples.removeFirst().time;
    }
    return Optional.ofNullable(reached);
  }
}
