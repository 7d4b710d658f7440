package dev.firn.engine.internal.run;

import java.util.Map;
import java.util.Optional;

/**
 * How a command ended.
 *
 * @param complete false if it was stopped, or ran out of time, before it had done what was asked
 * @param stopped whether it was a stop that kept it from that
 * @param parked the reason of each parked table, by its name in the lake
 */
public record Outcome(
    boolean complete,
    boolean stopped,
    Optional<Checkpoint> checkpoint,
    long rowsCopied,
    long changes,
    Map<String, String> parked) {}
