package dev.firn.engine.context;

import dev.firn.source.support.Timeouts;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.Optional;

/** A pipeline that has not failed, and nevertheless stands still as a whole. */
public record Stall(String reason, Instant since) {
  /** Shorter waits are part of ordinary work. */
  private static final Duration MAX_WAIT = Duration.ofSeconds(10);

  public static Optional<Stall> find(
      PipelineHealth health, List<PipelineWaits.Wait> waits, Duration commitInterval, Instant now) {
    for (PipelineWaits.Wait wait : waits) {
      if (wait.table().isEmpty() && isLong(wait, now)) {
        return Optional.of(new Stall(wait.reason(), wait.since()));
      }
    }
    // An idle source shows that it answers only at each commit, so progress may pause for longer.
    Duration progressTimeout = Timeouts.STALL.plus(commitInterval.multipliedBy(2));
    if (health.isInSession()
        && (health.activeAt().plus(Timeouts.STALL).isBefore(now)
            || health.progressedAt().plus(progressTimeout).isBefore(health.polledAt()))) {
      return Optional.of(
          new Stall(
              "Firn gets no further, and has had no error. Check that the source and the lake"
                  + " answer. If they do, restart Firn; nothing is lost.",
              health.progressedAt()));
    }
    return Optional.empty();
  }

  public static boolean isLong(PipelineWaits.Wait wait, Instant now) {
    return wait.since().plus(MAX_WAIT).isBefore(now);
  }
}
