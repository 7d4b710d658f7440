package dev.firn.cli.internal.service;

import dev.firn.engine.context.PipelineHealth;
import dev.firn.engine.context.PipelineWaits;
import dev.firn.engine.context.Stall;
import dev.firn.engine.plan.TableState;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.Optional;

/** Tells whether a service that has not failed is nevertheless standing still. */
final class StallDetector {
  private static final String TITLE = "Nothing is moving.";

  private StallDetector() {}

  static Optional<Notice> find(
      PipelineHealth health,
      List<PipelineWaits.Wait> waits,
      List<TableOverview> tables,
      Duration commitInterval,
      Instant now) {
    List<TableOverview> present =
        tables.stream().filter(table -> table.status() != TableState.Status.DROPPED).toList();
    if (!present.isEmpty() && present.stream().allMatch(table -> standsStill(table, now))) {
      return stall("Every table is parked or waiting, each for its own cause.", Optional.empty());
    }
    return Stall.find(health, waits, commitInterval, now)
        .flatMap(found -> stall(found.reason(), Optional.of(found.since())));
  }

  private static boolean standsStill(TableOverview table, Instant now) {
    return table.status() == TableState.Status.PARKED
        || table.heldBack().filter(wait -> Stall.isLong(wait, now)).isPresent();
  }

  private static Optional<Notice> stall(String message, Optional<Instant> since) {
    return Optional.of(Notice.of(ServiceState.STALLED, TITLE, message, since));
  }
}
