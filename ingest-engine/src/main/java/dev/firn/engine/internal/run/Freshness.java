package dev.firn.engine.internal.run;

import dev.firn.engine.internal.source.Source;
import dev.firn.engine.internal.source.SourcePosition;
import java.time.Instant;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.Optional;

/**
 * Works out the time up to which a stream has every change. Positions carry no time, so it notes
 * where the log ended when, and waits for the stream to get there.
 */
final class Freshness {
  private static final int MOST_SIGHTINGS = 1000;

  private record Sighting(Instant time, SourcePosition end) {}

  private final Source source;
  private final Deque<Sighting> sightings = new ArrayDeque<>();

  Freshness(Source source) {
    this.source = source;
  }

  /** Says that the log ended at a position, at some time after the one given. */
  void saw(Instant time, SourcePosition end) {
    if (sightings.size() == MOST_SIGHTINGS) {
      sightings.removeLast();
    }
    sightings.add(new Sighting(time, end));
  }

  /** The latest time that a position has newly reached. */
  Optional<Instant> reach(SourcePosition position) {
    Instant reached = null;
    while (!sightings.isEmpty() && source.covers(position, sightings.getFirst().end)) {
      reached = sightings.removeFirst().time;
    }
    return Optional.ofNullable(reached);
  }
}
