package dev.firn.cli.internal.service;

import dev.firn.cli.internal.service.BackgroundReading.Reading;
import dev.firn.engine.admin.PipelineStatus;
import dev.firn.engine.checkpoint.Checkpoint;
import dev.firn.engine.config.PipelineSettings;
import dev.firn.engine.context.PipelineActivity;
import dev.firn.engine.context.PipelineHealth;
import dev.firn.engine.context.PipelineWaits;
import dev.firn.engine.plan.TableState;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;

/**
 * The service at one moment, for one HTTP response. Its state comes from what the engine knows of
 * itself. The readings of the lake and of the source's log add figures, and what has happened while
 * the engine was not looking. Making one does no I/O.
 */
final class PipelineOverview {
  private static final List<String> TABLE_NOTICES_BY_URGENCY =
      List.of("parked", "waiting", "copied", "held");

  private final PipelineActivity activity;
  private final PipelineSettings settings;
  private final Reading<PipelineStatus.Stored> lake;
  private final Reading<PipelineStatus> log;
  private final Instant now;
  private final List<TableOverview> tables;
  private final List<PipelineWaits.Wait> waits;
  private final Optional<PipelineHealth.Failure> failure;
  private final Verdict verdict;

  /** The state, and unless that is an ordinary one, its cause. */
  private record Verdict(ServiceState state, Optional<Notice> cause) {
    static Verdict of(ServiceState state, String title, String message, Optional<Instant> since) {
      return new Verdict(state, Optional.of(Notice.of(state, title, message, since)));
    }
  }

  PipelineOverview(
      PipelineActivity activity,
      PipelineSettings settings,
      Reading<PipelineStatus.Stored> lake,
      Reading<PipelineStatus> log,
      Instant now) {
    this.activity = activity;
    this.settings = settings;
    this.lake = lake;
    this.log = log;
    this.now = now;
    this.tables = TableOverview.all(activity, lake);
    this.waits = activity.waits().all();
    this.failure = activity.health().failure();
    this.verdict = judge();
  }

  PipelineActivity activity() {
    return activity;
  }

  PipelineSettings settings() {
    return settings;
  }

  Reading<PipelineStatus.Stored> lake() {
    return lake;
  }

  Reading<PipelineStatus> log() {
    return log;
  }

  Instant now() {
    return now;
  }

  List<TableOverview> tables() {
    return tables;
  }

  List<PipelineWaits.Wait> waits() {
    return waits;
  }

  ServiceState state() {
    return verdict.state;
  }

  /** When the next attempt starts, if the service is failing and none is under way. */
  Optional<Instant> retryAt() {
    return state() == ServiceState.FAILING
        ? failure.flatMap(PipelineHealth.Failure::retryAt)
        : Optional.empty();
  }

  long count(TableState.Status status) {
    return tables.stream().filter(table -> table.status() == status).count();
  }

  /** The last checkpoint. Both readings have it, so this is that of the later one. */
  Optional<Checkpoint> checkpoint() {
    return log.readAt().isAfter(lake.readAt())
        ? log.value().flatMap(PipelineStatus::checkpoint)
        : lake.value().flatMap(PipelineStatus.Stored::checkpoint);
  }

  Optional<Instant> checkpointReadAt() {
    return log.readAt().isAfter(lake.readAt()) ? log.time() : lake.time();
  }

  /** How long ago the live tables were last known to have every change. A standby cannot know. */
  Optional<Double> lagSeconds() {
    return currentAsOf().map(this::secondsSince);
  }

  Optional<Double> lagSeconds(TableOverview table) {
    return table.currentAsOf(currentAsOf()).map(this::secondsSince);
  }

  /** The age of the oldest commit that waits to be published. */
  double publishingLagSeconds() {
    return activity.publishing().oldestUnpublished().map(this::secondsSince).orElse(0.0);
  }

  double secondsSince(Instant time) {
    return Math.max(0, Duration.between(time, now).toMillis()) / 1000.0;
  }

  /** Whether a reading could not reach the source, and no working session says otherwise. */
  boolean isSourceUnreachable() {
    boolean working = state() == ServiceState.RUNNING && activity.health().isInSession();
    return !working && logHealth(PipelineStatus.Health.SOURCE_UNREACHABLE).isPresent();
  }

  /**
   * What a person should look at, the most urgent first.
   *
   * @param refusal why the changed pipeline file is not in force
   */
  List<Notice> notices(Optional<String> refusal) {
    List<Notice> notices = new ArrayList<>();
    verdict.cause.ifPresent(notices::add);
    // A session that has failed has met the same trouble as the readings, and says it better.
    if (state().isHealthy()) {
      if (isSourceUnreachable()) {
        logHealth(PipelineStatus.Health.SOURCE_UNREACHABLE)
            .ifPresent(why -> notices.add(Notice.problem("The source does not answer.", why)));
      }
      lake.problem()
          .or(log::problem)
          .ifPresent(why -> notices.add(Notice.problem("The status could not be read.", why)));
    }
    refusal.ifPresent(why -> notices.add(Notice.problem("The pipeline file is refused.", why)));
    for (String why : activity.publishing().failures()) {
      notices.add(Notice.problem("Publishing is failing.", why));
    }
    for (PipelineWaits.Wait wait : waits) {
      boolean isCause = verdict.cause.filter(c -> c.message().equals(wait.reason())).isPresent();
      if (wait.table().isEmpty() && !isCause) {
        notices.add(
            Notice.of(
                ServiceState.WAITING,
                "Firn is waiting.",
                wait.reason(),
                Optional.of(wait.since())));
      }
    }
    return Stream.concat(
            notices.stream(),
            tables.stream()
                .flatMap(table -> table.notices().stream())
                .sorted(Comparator.comparing(n -> TABLE_NOTICES_BY_URGENCY.indexOf(n.kind()))))
        .toList();
  }

  private Verdict judge() {
    PipelineHealth health = activity.health();
    Optional<String> standby = health.standby();
    if (standby.isPresent()) {
      return Verdict.of(
          ServiceState.STANDBY, "This is a standby.", standby.get(), Optional.empty());
    }
    Optional<PipelineHealth.Decision> decision = health.decision();
    Optional<Instant> since = decision.map(PipelineHealth.Decision::since);
    if (decision.isPresent() && !decision.get().gap()) {
      return Verdict.of(
          ServiceState.NEEDS_DECISION, "Firn cannot go on.", decision.get().message(), since);
    }
    Optional<String> gap =
        decision
            .map(PipelineHealth.Decision::message)
            .or(() -> logHealth(PipelineStatus.Health.GAP));
    if (gap.isPresent()) {
      return Verdict.of(ServiceState.GAP, "Changes are missing.", gap.get(), since);
    }
    if (settings.service().paused()) {
      return Verdict.of(
          ServiceState.PAUSED,
          "Firn is paused.",
          "The source keeps its log meanwhile. To go on, set paused to false in the pipeline file"
              + " or at /config.",
          Optional.empty());
    }
    if (failure.isPresent()) {
      return Verdict.of(
          ServiceState.FAILING,
          "The last attempt failed.",
          failure.get().message(),
          Optional.of(failure.get().since()));
    }
    Optional<Notice> stall =
        StallDetector.find(health, waits, tables, settings.commit().interval(), now);
    if (stall.isPresent()) {
      return new Verdict(ServiceState.STALLED, stall);
    }
    return new Verdict(
        health.nextSync().isPresent() ? ServiceState.WAITING : ServiceState.RUNNING,
        Optional.empty());
  }

  /** The problem, if the reading of the log has found this and the engine has not got on since. */
  private Optional<String> logHealth(PipelineStatus.Health health) {
    boolean outdated = activity.currentAsOf().filter(log.readAt()::isBefore).isPresent();
    return log.current(now)
        .filter(status -> !outdated && status.health() == health)
        .flatMap(status -> status.problems().stream().findFirst());
  }

  private Optional<Instant> currentAsOf() {
    return state() == ServiceState.STANDBY
        ? Optional.empty()
        : activity.currentAsOf().or(() -> checkpoint().map(Checkpoint::time));
  }
}
