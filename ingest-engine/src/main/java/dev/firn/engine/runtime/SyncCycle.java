package dev.firn.engine.runtime;

import dev.firn.engine.checkpoint.Checkpoint;
import dev.firn.engine.context.CycleResult;
import dev.firn.engine.context.CycleResult.Finished;
import dev.firn.engine.context.CycleResult.Replan;
import dev.firn.engine.context.PipelineContext;
import dev.firn.engine.context.PipelineControl;
import dev.firn.engine.internal.absence.AbsentTable;
import dev.firn.engine.internal.absence.AbsentTables;
import dev.firn.engine.internal.copy.CopyJob;
import dev.firn.engine.internal.job.SharedSnapshot;
import dev.firn.engine.plan.LakeTable;
import dev.firn.engine.plan.TablePlan;
import dev.firn.engine.plan.TableState;
import dev.firn.source.EmptySnapshot;
import dev.firn.source.SourcePosition;
import dev.firn.source.SourceTransaction;
import dev.firn.source.ability.SupportsReplay;
import dev.firn.source.ability.SupportsTableCapture;
import dev.firn.source.table.SourceTable;
import dev.firn.source.table.TableName;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Stream;

/**
 * Carries out one plan: starts its jobs, and streams its other tables. See {@link PipelineSession}.
 */
final class SyncCycle implements AutoCloseable {
  private static final CycleResult JOBS_ENDED = new Replan("jobs have ended");

  /** A refusal may end with no change to its table's description, so it is looked at this often. */
  private static final Duration PARKED_PLAN_INTERVAL = Duration.ofMinutes(5);

  private final SessionState session;
  private final PipelineContext context;
  private final SessionGoal goal;
  private final AbsentTables absent;
  private final BackgroundWork background;
  private final SharedSnapshot snapshot;
  private final Map<TableName, SourceTable> described;
  private final boolean replays;
  private final List<TablePlan.Follow> follows = new ArrayList<>();
  private final List<TablePlan.Copy> copies = new ArrayList<>();
  private final List<Checkpoint.TableEntry> idleEntries = new ArrayList<>();
  private final long started = System.nanoTime();

  private boolean holdsSnapshot = true;
  private long lastDescribed = started;

  /** The snapshot is the cycle's to close. */
  SyncCycle(SessionState session, SharedSnapshot snapshot, Map<TableName, SourceTable> described) {
    this.session = session;
    this.context = session.context();
    this.goal = session.goal();
    this.absent = session.absent();
    this.background = session.background();
    this.snapshot = snapshot;
    this.described = described;
    this.replays = context.source() instanceof SupportsReplay;
  }

  void add(TablePlan plan) {
    if (plan instanceof TablePlan.Follow follow) {
      follows.add(follow);
    } else {
      copies.add((TablePlan.Copy) plan);
    }
  }

  void add(Checkpoint.TableEntry entry) {
    idleEntries.add(entry);
  }

  /**
   * @param first whether the log has no checkpoint yet, so that one is due at the snapshot
   */
  CycleResult run(SourcePosition logStart, boolean first) {
    Optional<SourcePosition> copiedAt =
        new CycleSnapshot(session, snapshot, described, logStart, copies, follows).take(first);
    boolean behind =
        first
            && goal.extent() == SessionGoal.Extent.CATCH_UP
            && snapshot.get() instanceof EmptySnapshot start
            && start.isInPast();
    CatchUp catchUp = new CatchUp(session, follows);
    follows.forEach(this::admit);
    startCopies(logStart);
    if (first) {
      session.checkpoint(copiedAt.orElseThrow(), idleEntries, Optional.empty());
    }
    // A source that has only a log finds its tables there, so it is read even while there are none.
    Optional<SourcePosition> target = replays ? Optional.empty() : copiedAt;
    // Only the log completes a resumed copy, or shows that a table can be read again. So then even
    // a copy-only command streams.
    if (goal.extent() == SessionGoal.Extent.COPIES_ONLY
        && (replays || !follows.isEmpty())
        && follows.stream()
            .noneMatch(plan -> plan.completesCopy() || (!replays && hasFailed(plan)))) {
      releaseSnapshot();
      return awaitJobs().or(this::awaitRetry).orElse(Finished.DONE);
    }
    if (follows.isEmpty() && goal.isContinuous() && background.isBusy()) {
      releaseSnapshot();
      return awaitHandOver();
    }
    List<Checkpoint.TableEntry> settled = new ArrayList<>(idleEntries);
    SourcePosition position;
    if (follows.isEmpty() && !goal.isContinuous() && !replays) {
      releaseSnapshot();
      position = target.orElseGet(context.source()::currentPosition);
    } else {
      SourcePosition logEnd = context.source().currentPosition();
      position = target.orElse(logEnd);
      catchUp.start(follows, snapshot, position);
      StreamLoop.StreamBounds bounds =
          new StreamLoop.StreamBounds(logStart, position, goal.isContinuous(), this::isOutdated);
      try (StreamLoop loop =
          new StreamLoop(session, session.openAppliers(follows, snapshot), idleEntries, bounds)) {
        releaseSnapshot();
        CycleResult result = loop.run();
        if (result != Finished.DONE) {
          return result;
        }
        if (follows.stream().anyMatch(TablePlan::purges)) {
          return new Replan("earlier snapshots are to be purged");
        }
        settled.addAll(loop.takeCheckpointEntries());
        position = replays ? loop.reached() : position;
      }
    }
    CycleResult result = finishAt(position, settled, logStart);
    return result == Finished.DONE && behind
        ? new Replan("the log goes on after the snapshot")
        : result;
  }

  @Override
  public void close() {
    releaseSnapshot();
  }

  /** An open snapshot keeps the source from vacuuming, so only its users hold on to it. */
  private void releaseSnapshot() {
    if (holdsSnapshot) {
      holdsSnapshot = false;
      snapshot.close();
    }
  }

  /**
   * Records that a table's plan is carried out. One that has failed stays parked until it is back.
   */
  private void admit(TablePlan plan) {
    AbsentTable away = absent.find(plan.target().source()).orElse(null);
    if (away != null && plan instanceof TablePlan.Follow follow) {
      absent.hold(follow, follow.from(), plan.target().snapshotId());
    }
    if (away == null || !away.hasFailed()) {
      if (away != null) {
        absent.unpark(away, TableState.Status.COPYING);
      }
      context.control().activity().tables().planned(plan);
    }
  }

  private void startCopies(SourcePosition logStart) {
    if (copies.isEmpty()) {
      return;
    }
    // The snapshot shows the tables as they were described only if they are still so after it.
    Map<TableName, SourceTable> now = context.describeTables();
    copies.sort(Comparator.comparingLong(TablePlan.Copy::bytes));
    for (TablePlan.Copy copy : copies) {
      LakeTable target = copy.target();
      SourceTable table = now.get(target.source());
      try {
        if (table != null && table.fingerprint().equals(copy.mapping().source().fingerprint())) {
          admit(copy);
          CopyJob job = new CopyJob(context, copy, snapshot);
          absent
              .add(target)
              .copyStarted(job.neededPosition(), target.snapshotId(), copy.staged().isPresent());
          session.completeness().copyStarted(target.name(), snapshot.get().position());
          background.start(job);
          continue;
        }
        session.failures().recordSetback(target, target.source() + " changed as its copy began");
      } catch (RuntimeException e) {
        session.failures().record(target, e, Duration.ZERO);
      }
      absent.add(target).markStale(target.position());
      absent.hold(target, logStart);
      background.requestPlan();
    }
  }

  private boolean hasFailed(TablePlan plan) {
    return absent.find(plan.target().source()).filter(AbsentTable::hasFailed).isPresent();
  }

  /** Whether the source, as described now, needs a new plan. */
  private boolean isOutdated(Map<TableName, SourceTable> now) {
    return !now.keySet().equals(described.keySet())
        || now.values().stream()
            .anyMatch(table -> hasChanged(table) || session.isRecopyDue(table.name()));
  }

  /** Whether a table may be able to go on and could not before, or the other way round. */
  private boolean hasChanged(SourceTable table) {
    SourceTable before = described.get(table.name());
    if (before == null
        || before.whyNotCaptured().isPresent() != table.whyNotCaptured().isPresent()) {
      return true;
    }
    return absent
            .find(table.name())
            .filter(away -> away.isParked() && !away.hasFailed())
            .isPresent()
        && (before.whyUnavailable().isPresent() != table.whyUnavailable().isPresent()
            || !before.columns().equals(table.columns())
            || !before.fingerprint().equals(table.fingerprint())
            || System.nanoTime() - started > PARKED_PLAN_INTERVAL.toNanos());
  }

  private CycleResult finishAt(
      SourcePosition position, List<Checkpoint.TableEntry> settled, SourcePosition logStart) {
    Optional<CycleResult> interrupted = awaitJobs();
    if (interrupted.isPresent()) {
      return interrupted.get();
    }
    Optional<List<Checkpoint.TableEntry>> finished = background.takeFinishedAt(position);
    if (finished.isEmpty()) {
      return JOBS_ENDED;
    }
    session.checkpoint(
        position,
        Stream.concat(settled.stream(), finished.get().stream()).toList(),
        lastTransactionAt(position));
    context.source().acknowledge(session.safePosition(position, logStart));
    return awaitRetry().orElse(Finished.DONE);
  }

  private Optional<SourceTransaction> lastTransactionAt(SourcePosition position) {
    return session
        .checkpoints()
        .last()
        .filter(last -> last.position().equals(position))
        .flatMap(Checkpoint::lastTransaction);
  }

  /** Waits for all jobs. Returns how the cycle ends, if it has to end before or because of that. */
  private Optional<CycleResult> awaitJobs() {
    while (background.isBusy() && !background.isPlanDue(started)) {
      if (mustStop()) {
        return Optional.of(Finished.STOPPED);
      }
      awaitBackground();
    }
    return background.needsPlan() ? Optional.of(JOBS_ENDED) : Optional.empty();
  }

  /** Waits until a table that has got no snapshot is to ask again, if there is such a table. */
  private Optional<CycleResult> awaitRetry() {
    if (!background.hasRetries()) {
      return Optional.empty();
    }
    while (!background.needsPlan()) {
      if (mustStop()) {
        return Optional.of(Finished.STOPPED);
      }
      awaitBackground();
    }
    return Optional.of(new Replan("a table is to be tried again"));
  }

  /** In a service that has no table to stream, waits until it has. */
  private CycleResult awaitHandOver() {
    if (absent.hasNews()) {
      SourcePosition position = session.checkpoints().last().orElseThrow().position();
      session.checkpoint(position, idleEntries, lastTransactionAt(position));
    }
    while (!background.isHandOverDue(started)) {
      if (context.control().isSessionEnding()) {
        return Finished.STOPPED;
      }
      awaitBackground();
    }
    return JOBS_ENDED;
  }

  /**
   * Waits a moment for the jobs, and looks at the source as often as a stream would. A source may
   * refuse the application's updates to a captured table that has lost its key, until a new plan
   * lets go of it.
   */
  private void awaitBackground() {
    background.await();
    if (!(context.source() instanceof SupportsTableCapture)
        || System.nanoTime() - lastDescribed < context.settings().commit().interval().toNanos()) {
      return;
    }
    if (context.describeTables().values().stream().anyMatch(this::hasLostCapture)) {
      background.requestPlan();
    }
    // This is when the source lets go of the tables that a lock has kept captured.
    context.source().logState();
    lastDescribed = System.nanoTime();
  }

  private boolean hasLostCapture(SourceTable table) {
    SourceTable before = described.get(table.name());
    return before != null
        && before.whyNotCaptured().isEmpty()
        && table.whyNotCaptured().isPresent();
  }

  private boolean mustStop() {
    PipelineControl control = context.control();
    return control.isSessionEnding() || (control.isOutOfTime() && !background.hasUnresumable());
  }
}
