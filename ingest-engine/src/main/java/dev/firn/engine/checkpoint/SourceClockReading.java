package dev.firn.engine.checkpoint;

import com.fasterxml.jackson.databind.JsonNode;
import dev.firn.source.support.JsonTrees;
import java.time.Duration;
import java.time.Instant;
import java.util.Optional;

/**
 * One look at the source's clock, between two at Firn's own. The checkpoint table keeps the last in
 * a property, whose JSON is part of Firn's state format.
 */
public record SourceClockReading(Instant asked, Instant source, Instant answered) {
  public static final String PROPERTY = "firn.source-clock";

  /** Clocks drift, and a source may cut its time to milliseconds. */
  private static final Duration TOLERATED_STEP = Duration.ofMillis(100);

  /** The latest time that the source's clock can have shown at a time of Firn's. */
  public Instant toSourceTime(Instant firnTime) {
    return source.plus(Duration.between(asked, firnTime));
  }

  /**
   * If the source's clock has been set back since an earlier reading: the earliest time that it can
   * have shown in between. A step forward of Firn's own clock looks the same.
   */
  public Optional<Instant> setBackSince(SourceClockReading earlier) {
    boolean setBack = toSourceTime(earlier.answered).plus(TOLERATED_STEP).isBefore(earlier.source);
    return setBack
        ? Optional.of(source.minus(Duration.between(earlier.asked, answered)))
        : Optional.empty();
  }

  public String toJson() {
    return JsonTrees.object()
        .put("asked", asked.toString())
        .put("source", source.toString())
        .put("answered", answered.toString())
        .toString();
  }

  public static SourceClockReading fromJson(String text) {
    JsonNode json = JsonTrees.parse(text);
    return new SourceClockReading(
        Instant.parse(json.path("asked").asText()),
        Instant.parse(json.path("source").asText()),
        Instant.parse(json.path("answered").asText()));
  }
}
