package dev.firn.engine.runtime;

import dev.firn.catalog.FirnException;
import dev.firn.engine.checkpoint.Checkpoint;
import dev.firn.engine.checkpoint.CheckpointTable;
import dev.firn.engine.checkpoint.LogGapDetector;
import dev.firn.engine.checkpoint.SessionLake;
import dev.firn.engine.config.MaintenanceSettings;
import dev.firn.engine.context.CycleResult;
import dev.firn.engine.context.CycleResult.Finished;
import dev.firn.engine.context.CycleResult.Replan;
import dev.firn.engine.context.CycleResult.Retry;
import dev.firn.engine.context.PipelineActivity;
import dev.firn.engine.context.PipelineContext;
import dev.firn.engine.context.PipelineControl;
import dev.firn.engine.context.TableFailures;
import dev.firn.engine.internal.absence.AbsentTable;
import dev.firn.engine.internal.absence.AbsentTables;
import dev.firn.engine.internal.history.TableHistories;
import dev.firn.engine.internal.job.SharedSnapshot;
import dev.firn.engine.internal.job.SnapshotWait;
import dev.firn.engine.internal.maintenance.MaintenanceScheduler;
import dev.firn.engine.plan.LakeTable;
import dev.firn.source.SnapshotUnavailableException;
import dev.firn.source.Source;
import dev.firn.source.SourceMonitor;
import dev.firn.source.SourcePosition;
import dev.firn.source.ability.SupportsReplay;
import dev.firn.source.support.Timeouts;
import dev.firn.source.table.TableName;
import dev.firn.writer.maintenance.TableMaintenance;
import dev.firn.writer.spec.TableRedefinedException;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.CancellationException;
import java.util.stream.Stream;
import org.apache.iceberg.exceptions.AlreadyExistsException;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Runs a pipeline for as long as one connection to the source lasts.
 *
 * <p>Work goes in cycles. Each describes the source, plans every table from what the lake has
 * stored, starts the jobs that are due, and streams the other tables from the earliest position
 * that any of them has; each table skips the transactions that it has already. Whatever outdates
 * the plan, be it DDL, a new table, a finished job or a change that cannot be applied, simply ends
 * the cycle with a {@link CycleResult}. The tables that it does not concern commit first, unless
 * the stream itself has failed. What is not committed is dropped, and the next cycle starts from
 * the lake, as a new process would. There is no other kind of recovery.
 *
 * <p><b>Leaving the stream, and the hand-over back.</b> A table that needs long work, such as a
 * copy, a comparison or a rewrite, leaves the stream for a job. One that is in trouble leaves it
 * parked. Either way it is among the {@link AbsentTables}: the others commit and checkpoint without
 * it, and the log is acknowledged no further than it needs. The cycle that takes it back rewinds
 * the stream to there, unless that is far: then it first catches up through a {@link CatchUpFeed}.
 *
 * <p><b>Order.</b> Tables commit, then the checkpoint, then the log is acknowledged. A crash
 * between any two leaves tables that are ahead of the checkpoint and a log that is behind it, both
 * harmless.
 */
final class PipelineSession implements AutoCloseable {
  private static final Logger LOG = LoggerFactory.getLogger(PipelineSession.class);

  /** Counts only what no single table is to blame for. Each table has a count of its own. */
  private static final int MAX_RETRIES_WITHOUT_CHECKPOINT = 12;

  private final PipelineContext context;
  private final Source source;
  private final SessionGoal goal;
  private final SessionState state;
  private final CheckpointTable checkpoints;
  private Map<TableName, LakeTable> planned = Map.of();

  /** Those of them that an earlier cycle's job commits to, through a table object of its own. */
  private List<TableName> loadedDuringJob = List.of();

  private boolean historyChecked;
  private SourceMonitor.@Nullable Wait snapshotWait;

  PipelineSession(PipelineContext context, SessionGoal goal) {

    this.source = context.source();
    this.goal = goal;
    this.state = SessionState.open(context, goal);
    this.context = state.context();
    this.checkpoints = state.checkpoints();
  }

  SessionOutcome execute(SessionLake lake) {
    state.idleTables().addPreloaded(lake.takeTables(checkpoints.last(), source));
    PipelineControl control = context.control();
    PipelineActivity activity = control.activity();
    Instant started = Instant.now();
    long rowsBefore = activity.rowsRead();
    long changesBefore = activity.commits().changes();
    boolean done = runCycles() == Finished.DONE;
    // Otherwise work that takes longer than each sync's budget would never be done.
    state.background().awaitUnresumable();
    state.background().close();
    state.tasks().complete(state.parked());
    if (done && goal.extent() == SessionGoal.Extent.CATCH_UP) {
      activity.caughtUpTo(started);
    }
    Map<String, String> parked = state.parked();
    MaintenanceSettings maintenance = context.settings().maintenance();
    if (goal.extent() == SessionGoal.Extent.CATCH_UP
        && maintenance.enabled()
        && !control.isSessionEnding()) {
      List<LakeTable> tables =
          planned.values().stream()
              .filter(table -> !parked.containsKey(table.name()))
              .flatMap(this::loadForMaintenance)
              .toList();

      MaintenanceScheduler.runToCompletion(
          context, checkpoints, tables, TableMaintenance.Effort.ROUTINE, maintenance.budget());
    }
    return new SessionOutcome(
        done,
        !done && control.isSessionEnding(),
        checkpoints.last(),
        activity.rowsRead() - rowsBefore,
        activity.commits().changes() - changesBefore,
        parked);
  }

  @Override
  public void close() {
    try (checkpoints) {
      state.background().close();
    }
  }

  /** A table and its history. One that cannot be loaded again is not maintained this time. */
  private Stream<LakeTable> loadForMaintenance(LakeTable table) {
    try {
      if (loadedDuringJob.contains(table.source())) {
        table.table().refresh();
      }
      // This too loads the table, if it has not been read since its last commit.
      return Stream.concat(Stream.of(table), TableHistories.planned(context, table).stream());
    } catch (RuntimeException e) {
      state.failures().requireAlone(table.name(), e);
      LOG.warn("{} was not maintained. {}", table.name(), TableFailures.explain(e));
      return Stream.empty();
    }
  }

  /** Runs cycles until one finishes, or the session has to end. */
  private Finished runCycles() {
    int retries = 0;
    while (!context.control().isSessionEnding()) {
      Optional<Checkpoint> before = checkpoints.last();
      CycleResult result = awaitCycle();
      if (result instanceof Finished finished) {
        return finished;
      }
      LOG.debug("Starting a new cycle: {}", result);
      if (result instanceof Retry retry) {
        retries = checkpoints.last().equals(before) ? retries + 1 : 1;
        if (retries == MAX_RETRIES_WITHOUT_CHECKPOINT) {
          throw new FirnException.OutsideFailure(
              "The source keeps changing before Firn can catch up; last, %s. Nothing is lost; try again."
                  .formatted(retry.reason()),
              retry.cause());
        }
      }
    }
    return Finished.STOPPED;
  }

  /** Runs a cycle. Without the snapshot that starts the log no table can go on, so all wait. */
  private CycleResult awaitCycle() {
    PipelineControl control = context.control();
    try {
      return SnapshotWait.retry(control, Timeouts.STALL, this::tryCycle, this::showSnapshotWait);
    } catch (SnapshotUnavailableException e) {
      if (control.isSessionEnding()) {
        return Finished.STOPPED;
      }
      throw new FirnException.OutsideFailure(String.valueOf(e.getMessage()), e);
    } finally {
      endSnapshotWait();
    }
  }

  private void showSnapshotWait(String reason) {
    if (snapshotWait == null) {
      LOG.info("Waiting for a snapshot. {}", reason);
      snapshotWait = activity().waits().begin(reason);
    } else {
      snapshotWait.explain(reason);
    }
  }

  private void endSnapshotWait() {
    if (snapshotWait != null) {
      snapshotWait.close();
      snapshotWait = null;
    }
  }

  /**
   * The one place where a stream's exceptions become results. These come from deep inside the
   * source, whose work has to be aborted.
   */
  private CycleResult tryCycle() {
    try {
      return runCycle();
    } catch (TableRedefinedException | AlreadyExistsException e) {
      return new Retry(String.valueOf(e.getMessage()), e);
    } catch (CancellationException e) {
      if (!context.control().isSessionEnding()) {
        throw e;
      }
      return Finished.STOPPED;
    } catch (RuntimeException e) {
      List<RuntimeException> named = TableFailures.namingTables(e);
      if (named.isEmpty()) {
        throw e;
      }
      boolean isNews = false;
      for (RuntimeException failure : named) {
        isNews |= recordTableFailure(failure);
      }
      String reason = String.valueOf(named.get(0).getMessage());
      return isNews ? new Replan(reason) : new Retry(reason, e);
    }
  }

  /** Returns false if the next plan can do no better, as the table was not in the stream. */
  private boolean recordTableFailure(RuntimeException failure) {
    TableName name = TableFailures.tableOf(failure).orElseThrow();
    LakeTable target = planned.get(name);
    if (target == null
        || state.background().hasJob(name)
        || state.parkedForGood().containsKey(target.name())
        || state.absent().find(name).filter(table -> !table.retries().isDue()).isPresent()) {
      return false;
    }
    state.failures().recordFromLog(target, failure);
    return true;
  }

  private CycleResult runCycle() {
    state.background().handOver();
    state.tasks().accept();
    Optional<Source.LogState> log = source.logState();
    boolean freshLog = needsFreshLog(log);
    state.completeness().beginCycle(freshLog);
    SupportsReplay.of(source).ifPresent(this::forgetLostTables);
    Optional<ResolvedTables> resolved = TableResolution.run(state);
    if (resolved.isEmpty()) {
      return new Retry("a table came or went");
    }
    state.completeness().confirm();
    ResolvedTables tables = resolved.get();
    planned = tables.all();
    loadedDuringJob = planned.keySet().stream().filter(state.background()::hasJob).toList();
    SharedSnapshot snapshot =
        new SharedSnapshot(
            freshLog ? source::restartLog : source::openSnapshot,
            () -> TableHistories.sourceTime(context));
    try (SyncCycle cycle = new SyncCycle(state, snapshot, tables.described())) {
      SourcePosition logStart = freshLog ? snapshot.get().position() : log.orElseThrow().start();
      endSnapshotWait();
      if (checkpoints.last().isEmpty()) {
        LostHistory.discardUnvouchedCopies(
            state, tables.targets().values(), freshLog ? Optional.empty() : Optional.of(logStart));
      } else if (freshLog) {
        LostHistory.forget(state, tables.lakeTables(), logStart);
      }
      new CyclePlanner(state, tables, logStart, cycle).planAll();
      log.filter(unused -> !freshLog).ifPresent(state.absent()::releaseLog);
      return cycle.run(logStart, freshLog || checkpoints.last().isEmpty());
    }
  }

  /**
   * For a table that has nothing in the lake or the log, a requested copy only accepts the loss.
   */
  private void forgetLostTables(SupportsReplay replay) {
    for (AbsentTable away : state.absent().all()) {
      if (state.tasks().isCopyDue(away.name())
          && away.source().filter(replay::forgetLostTable).isPresent()) {
        state.tasks().served(away.name());
      }
    }
  }

  private boolean needsFreshLog(Optional<Source.LogState> log) {
    Checkpoint checkpoint = checkpoints.last().orElse(null);
    if (checkpoint == null) {
      // An existing log is kept: an earlier instance's first checkpoint may still arrive in the
      // catalog, and would need the log that this instance started.
      return state.tasks().asksForAll() || log.isEmpty() || log.get().broken().isPresent();
    }
    Optional<String> gap = LogGapDetector.findGap(source, log, checkpoint);
    if (gap.isEmpty() && !historyChecked) {
      gap = LostHistory.findGap(state, log.orElseThrow());
    }
    historyChecked = true;
    if (gap.isPresent()) {
      // To an overtaken instance, the log would wrongly seem to have a gap.
      context.requireNotOvertaken();
    }
    if (gap.isPresent() && !(state.tasks().asksForAll() && state.background().hasNeverCopied())) {
      String message = LogGapDetector.describeGap(source, gap.get(), checkpoint);
      activity().health().gapFound(message);
      throw new FirnException.NeedsDecision(message);
    }
    activity().health().gapClosed();
    return gap.isPresent();
  }

  private PipelineActivity activity() {
    return context.control().activity();
  }
}
