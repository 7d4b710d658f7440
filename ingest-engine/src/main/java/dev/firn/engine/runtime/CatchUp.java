package dev.firn.engine.runtime;

import dev.firn.engine.config.PipelineSettings;
import dev.firn.engine.context.PipelineContext;
import dev.firn.engine.internal.absence.AbsentTable;
import dev.firn.engine.internal.apply.ApplierGroup;
import dev.firn.engine.internal.apply.ApplierJob;
import dev.firn.engine.internal.apply.TableApplier;
import dev.firn.engine.internal.job.SharedSnapshot;
import dev.firn.engine.plan.TablePlan;
import dev.firn.source.SourcePosition;
import dev.firn.source.ability.SupportsReplay;
import dev.firn.source.ability.SupportsSecondReader;
import java.time.Duration;
import java.util.List;
import java.util.Optional;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Takes the tables that are far behind out of one cycle's stream, and has a {@link CatchUpFeed}
 * read the log for them.
 */
final class CatchUp {
  private static final Logger LOG = LoggerFactory.getLogger(CatchUp.class);

  private final SessionState session;
  private final PipelineContext context;
  private final Optional<SupportsSecondReader> lender;
  private final List<TablePlan.Follow> farBehind;

  /** Takes the cycle's plans, while their tables still count as parked if they were. */
  CatchUp(SessionState session, List<TablePlan.Follow> plans) {
    this.session = session;
    this.context = session.context();
    this.lender = SupportsSecondReader.of(context.source());
    this.farBehind = plans.stream().filter(this::isFarBehind).toList();
  }

  /** A table that has been away for this long catches up on a reader of its own. Tests set it. */
  static Duration maxRewind() {
    return Duration.ofMillis(Long.getLong("firn.catch-up.after-ms", 30_000));
  }

  /**
   * Removes some of the plans and starts their jobs, unless that leaves no table that would wait.
   */
  void start(List<TablePlan.Follow> plans, SharedSnapshot snapshot, SourcePosition until) {
    List<TablePlan.Follow> leaving =
        farBehind.stream()
            .filter(plan -> context.source().isAtOrAfter(until, plan.from()))
            .toList();
    if (leaving.isEmpty()
        || leaving.size() == plans.stream().filter(plan -> !isOfDeadLetters(plan)).count()) {
      return;
    }
    plans.removeIf(
        plan -> leaving.stream().anyMatch(other -> other.target().equals(plan.target())));
    plans.stream().filter(this::isOfDeadLetters).forEach(plan -> recordDeadLetters(plan, snapshot));

    ApplierGroup appliers = session.openAppliers(leaving, snapshot);
    SourcePosition limit = limitOfPass(leaving, until);
    CatchUpFeed feed = new CatchUpFeed(session, appliers, limit);
    if (lender.isPresent()) {
      appliers.toList().forEach(this::leaveStream);
    }
    for (TableApplier applier : appliers.toList()) {
      LOG.info("{} catches up on a reader of its own.", applier.lakeName());
      session.background().start(new ApplierJob(applier, limit, feed));
      if (!session.absent().add(applier.plan().target()).isParked()) {
        context
            .control()
            .activity()
            .waits()
            .setWorking(applier.name(), "It is catching up with the log.");
      }
    }
  }

  /**
   * A pass that is made again ends where it did before. If it went on to the log's new end, it
   * could meet new bad events each time, and never commit.
   */
  private SourcePosition limitOfPass(List<TablePlan.Follow> plans, SourcePosition logEnd) {
    List<SourcePosition> limits =
        plans.stream()
            .map(
                plan ->
                    session
                        .absent()
                        .find(plan.target().source())
                        .flatMap(away -> away.retries().takeRepeatedPassLimit())
                        .filter(limit -> context.source().isAtOrAfter(limit, plan.from()))
                        .orElse(logEnd))
            .distinct()
            .toList();
    return limits.size() == 1 ? limits.get(0) : logEnd;
  }

  /**
   * A parked table also reads alone so that another failure costs the others nothing, and so does
   * one with a change that takes long.
   */
  private boolean isFarBehind(TablePlan.Follow plan) {
    AbsentTable away = session.absent().find(plan.target().source()).orElse(null);
    if (away != null && away.retries().needsSharedStream()) {
      return false;
    }
    boolean longAway =
        away != null
            && (away.isParked()
                || away.retries().hasLongWork()
                || (away.age().compareTo(maxRewind()) >= 0 && away.retries().gainsOnLog()));
    if (!(context.source() instanceof SupportsReplay)) {
      return longAway;
    }

    if (lender.isEmpty() || isOfDeadLetters(plan)) {
      return false;
    }
    // A command may end with its last job, and only a further plan would start the purge.
    if (plan.purges() && !session.goal().isContinuous()) {
      return false;
    }
    return longAway
        || plan.start() == TablePlan.StartingRows.EMPTY
        || plan.start() == TablePlan.StartingRows.REBUILD
        || lender.get().needsRereading(plan.target().source())
        || (isBehindCheckpoint(plan) && (away == null || !away.retries().hasHadPass()));
  }

  /** Without a copy, a table may start anywhere in the log, however briefly it has been away. */
  private boolean isBehindCheckpoint(TablePlan.Follow plan) {
    return session
        .checkpoints()
        .last()
        .filter(last -> !context.source().isAtOrAfter(plan.from(), last.position()))
        .isPresent();
  }

  private boolean isOfDeadLetters(TablePlan.Follow plan) {
    PipelineSettings settings = context.settings();
    return settings.source().ruleOfAddedTable(settings.name(), plan.target().source()).isPresent();
  }

  /** Commits the bad events that an earlier pass has found, so that this one may pass them. */
  private void recordDeadLetters(TablePlan.Follow plan, SharedSnapshot snapshot) {
    lender.ifPresent(
        source ->
            source.recordDeadLetters(
                write -> {
                  ApplierGroup group =
                      ApplierGroup.open(
                          context,
                          List.of(plan),
                          snapshot,
                          (failed, cause) -> {
                            throw cause;
                          });
                  try (TableApplier applier = group.toList().get(0)) {
                    write.accept(group.subscriptions().get(0));
                    applier.commit(applier.position());
                  }
                }));
  }

  /** Does for a table of events what the stream would have done before its first change. */
  private void leaveStream(TableApplier applier) {
    TablePlan.Follow plan = applier.plan();
    if (applier.isNew()) {
      applier.commit(applier.position());
    }
    if (plan.start() == TablePlan.StartingRows.AFTER_GAP) {
      // It may commit part of the way, so what the checkpoint says of its position no longer holds.
      session
          .absent()
          .add(plan.target())
          .copyStarted(Optional.of(plan.from()), applier.snapshotId(), false);
    } else {
      session.absent().hold(plan, plan.from(), applier.snapshotId());
    }
  }
}
