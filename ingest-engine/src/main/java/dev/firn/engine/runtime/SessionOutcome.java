package dev.firn.engine.runtime;

import dev.firn.engine.checkpoint.Checkpoint;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;

/**
 * How a command ended.
 *
 * @param complete false if it was stopped, or ran out of time, before it had done what was asked
 * @param stopped whether it was a stop that kept it from that
 * @param parked the reason of each parked table, by its name in the lake
 */
public record SessionOutcome(
    boolean complete,
    boolean stopped,
    Optional<Checkpoint> checkpoint,
    long rowsCopied,
    long changes,
    Map<String, String> parked) {
  /** One line for a person. */
  public String describe(String pipeline) {
    return String.format(
        Locale.ROOT,
        "%s %s: %,d rows copied, %,d changes applied.",
        pipeline,
        checkpoint
            .map(
                last ->
                    (complete ? "is at " : "has not caught up yet, and is at ") + last.position())
            .orElse("has not started"),
        rowsCopied,
        changes);
  }
}
