package dev.firn.cli.internal.service;

import dev.firn.engine.context.PipelineHealth;
import dev.firn.engine.context.PipelineWaits;
import dev.firn.engine.plan.TableState;
import dev.firn.source.support.Timeouts;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.Optional;

/** Tells whether a service that has not failed is nevertheless standing still. */
final class StallDetector {
  /** Shorter waits are part of ordinary work. */
  private static final Duration MAX_WAIT = Duration.ofSeconds(10);

  private static final String TITLE = "Nothing is moving.";

  private StallDetector() {}

  static Optional<Notice> find(
      PipelineHealth health,
      List<PipelineWaits.Wait> waits,
      List<TableOverview> tables,
      Duration commitInterval,
      Instant now) {
    for (PipelineWaits.Wait wait : waits) {
      if (wait.table().isEmpty() && isLong(wait, now)) {
        return stall(wait.reason(), Optional.of(wait.since()));
      }
    }
    List<TableOverview> present =
        tables.stream().filter(table -> table.status() != TableState.Status.DROPPED).toList();
    if (!present.isEmpty() && present.stream().allMatch(table -> standsStill(table, now))) {
      return stall("Every table is parked or waiting, each for its own cause.", Optional.empty());
    }
    // An idle source shows that it answers only at each commit, so progress may pause for longer.
    Duration progressTimeout = Timeouts.STALL.plus(commitInterval.multipliedBy(2));
    if (health.isInSession()
        && (health.activeAt().plus(Timeouts.STALL).isBefore(now)
            || health.progressedAt().plus(progressTimeout).isBefore(health.polledAt()))) {
      return stall(
          "Firn gets no further, and has had no error. Check that the source and the lake answer."
              + " If they do, restart Firn; nothing is lost.",
          Optional.of(health.progressedAt()));
    }
    return Optional.empty();
  }

  private static boolean standsStill(TableOverview table, Instant now) {
    return table.status() == TableState.Status.PARKED
        || table.heldBack().filter(wait -> isLong(wait, now)).isPresent();
  }

  private static boolean isLong(PipelineWaits.Wait wait, Instant now) {
    return wait.since().plus(MAX_WAIT).isBefore(now);
  }

  private static Optional<Notice> stall(String message, Optional<Instant> since) {
    return Optional.of(Notice.of(ServiceState.STALLED, TITLE, message, since));
  }
}
