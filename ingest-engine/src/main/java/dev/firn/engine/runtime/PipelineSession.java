package dev.firn.engine.runtime;

import static java.util.Objects.requireNonNull;

import dev.firn.catalog.FirnException;
import dev.firn.engine.checkpoint.Checkpoint;
import dev.firn.engine.checkpoint.CheckpointTable;
import dev.firn.engine.checkpoint.LogGapDetector;
import dev.firn.engine.config.MaintenanceSettings;
import dev.firn.engine.context.CycleResult;
import dev.firn.engine.context.CycleResult.Finished;
import dev.firn.engine.context.CycleResult.Retry;
import dev.firn.engine.context.ParkTableException;
import dev.firn.engine.context.PipelineActivity;
import dev.firn.engine.context.PipelineContext;
import dev.firn.engine.context.PipelineControl;
import dev.firn.engine.hiding.HiddenColumns;
import dev.firn.engine.internal.copy.CopyScheduler;
import dev.firn.engine.internal.copy.HiddenValuePurger;
import dev.firn.engine.internal.copy.SharedSnapshot;
import dev.firn.engine.plan.LakeTable;
import dev.firn.engine.plan.LakeTableResolver;
import dev.firn.engine.plan.TablePlan;
import dev.firn.engine.plan.TablePlanner;
import dev.firn.engine.plan.TablePlanner.SessionFacts;
import dev.firn.engine.plan.TableState;
import dev.firn.source.Source;
import dev.firn.source.SourcePosition;
import dev.firn.source.TableOutOfSyncException;
import dev.firn.source.ability.SupportsTableCapture;
import dev.firn.source.support.NameSuggestions;
import dev.firn.source.table.SourceTable;
import dev.firn.source.table.TableName;
import dev.firn.writer.MergeWriter;
import dev.firn.writer.maintenance.TableMaintenance;
import dev.firn.writer.spec.CommitInfo;
import dev.firn.writer.spec.TableRedefinedException;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import java.util.concurrent.CancellationException;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.iceberg.catalog.TableIdentifier;
import org.apache.iceberg.exceptions.AlreadyExistsException;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Runs a pipeline for as long as one connection to the source lasts.
 *
 * <p>Work goes in cycles. Each describes the source, plans every table from what the lake has
 * stored, starts the copies that are due, and streams the other tables from the earliest position
 * that any of them has; each table skips the transactions that it has already. Whatever outdates
 * the plan, be it DDL, a new table, a finished copy or a change that cannot be applied, simply ends
 * the cycle with a {@link CycleResult}. What is not committed is dropped, and the next cycle starts
 * from the lake, as a new process would. There is no other kind of recovery.
 *
 * <p><b>The hand-over from copy to stream.</b> A copy shows the source at one position, and is
 * committed with it. Copies outlive cycles, and other tables stream on meanwhile; so while a copy
 * is under way, and until a cycle streams its table, the log is acknowledged no further than the
 * copy's position. The next cycle then rewinds to there.
 *
 * <p><b>Order.</b> Tables commit, then the checkpoint, then the log is acknowledged. A crash
 * between any two leaves tables that are ahead of the checkpoint and a log that is behind it, both
 * harmless.
 */
final class PipelineSession implements AutoCloseable {
  private static final Logger LOG = LoggerFactory.getLogger(PipelineSession.class);
  private static final int MAX_RETRIES_WITHOUT_CHECKPOINT = 12;
  private static final Duration RECOPY_INTERVAL = Duration.ofMinutes(5);

  private final PipelineContext context;
  private final Source source;
  private final SessionGoal goal;
  private final CheckpointTable checkpoints;
  private final CopyScheduler copyScheduler;
  private final Map<TableName, String> outOfSync = new HashMap<>();
  private final Map<TableName, String> toPark = new HashMap<>();
  private final Map<String, String> parked = new TreeMap<>();
  private Map<TableName, SourceTable> described = Map.of();
  private List<LakeTable> planned = List.of();
  private boolean historyChecked;

  PipelineSession(PipelineContext context, SessionGoal goal) {
    this.context = context;
    this.source = context.source();
    this.goal = goal;
    this.checkpoints =
        CheckpointTable.open(context.settings(), context.lake(), context.allocator());
    this.copyScheduler = new CopyScheduler(context);
  }

  SessionOutcome execute() {
    PipelineControl control = context.control();
    PipelineActivity activity = control.activity();
    Instant started = Instant.now();
    long rowsBefore = activity.rowsRead();
    long changesBefore = activity.commits().changes();
    boolean done = runCycles() == Finished.DONE;
    if (done && goal.extent() == SessionGoal.Extent.CATCH_UP) {
      activity.caughtUpTo(started);
    }
    MaintenanceSettings maintenance = context.settings().maintenance();
    if (goal.extent() == SessionGoal.Extent.CATCH_UP
        && maintenance.enabled()
        && !control.isSessionEnding()) {
      copyScheduler.close();
      MaintenanceScheduler.runToCompletion(
          context, checkpoints, planned, TableMaintenance.Effort.ROUTINE, maintenance.budget());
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
      copyScheduler.close();
    }
  }

  /** Runs cycles until one finishes, or the session has to end. */
  private Finished runCycles() {
    int retries = 0;
    while (!context.control().isSessionEnding()) {
      Optional<Checkpoint> before = checkpoints.last();
      CycleResult result = tryCycle();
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

  /**
   * The one place where exceptions become results. These come from deep inside a callback of the
   * source or the writer, whose work has to be aborted.
   */
  private CycleResult tryCycle() {
    try {
      return runCycle();
    } catch (TableOutOfSyncException
        | ParkTableException
        | TableRedefinedException
        | AlreadyExistsException e) {
      recordTableFailure(e);
      return new Retry(String.valueOf(e.getMessage()), e);
    } catch (CancellationException e) {
      if (!context.control().isSessionEnding()) {
        throw e;
      }
      return Finished.STOPPED;
    }
  }

  /**
   * Records which tables the next plan has to park or copy again. One failure may carry several.
   */
  private void recordTableFailure(RuntimeException failure) {
    for (Throwable other : failure.getSuppressed()) {
      if (other instanceof TableOutOfSyncException table) {
        recordTableFailure(table);
      }
    }
    if (failure instanceof ParkTableException park) {
      toPark.put(park.table(), String.valueOf(park.getMessage()));
    } else if (failure instanceof TableOutOfSyncException lost && lost.isPermanent()) {
      toPark.put(lost.table(), "It cannot be followed, because " + lost.reason());
    } else if (failure instanceof TableOutOfSyncException lost) {
      // If there was DDL since the cycle began, that explains the failure, and the next plan
      // handles it. Only otherwise does the table need a new copy.
      SourceTable before = described.get(lost.table());
      SourceTable now = context.describeTables().get(lost.table());
      if (before != null && now != null && before.fingerprint().equals(now.fingerprint())) {
        outOfSync.put(lost.table(), lost.reason());
      }
    }
  }

  private CycleResult runCycle() {
    Optional<CycleResult> abandoned = copyScheduler.commitFinished();
    if (abandoned.isPresent()) {
      return abandoned.get();
    }
    copyScheduler.forgetCommitted();
    Optional<Source.LogState> log = source.logState();
    boolean freshLog = needsFreshLog(log);
    LakeTableResolver lakeTables = new LakeTableResolver(context.lake(), context.settings());
    TablePlanner planner = new TablePlanner(context.settings(), context::rule, source, lakeTables);
    HiddenColumns hidden = describe(lakeTables);
    List<TableName> names = List.copyOf(described.keySet());
    Map<TableName, LakeTable> targets = planner.resolveTargets(List.copyOf(described.values()));
    requireKnownRecopyTables(targets.values());
    activity().tables().found(targets.values());
    for (LakeTable target : targets.values()) {
      if (!copyScheduler.isCopying(target.source())) {
        if (hidden.outdatesFirstCopy(target.source())) {
          HiddenValuePurger.removeLeftovers(context, target);
        }
        HiddenValuePurger.purgeIfPending(context, target);
      }
    }
    hidden.store(targets.values());
    if (source instanceof SupportsTableCapture capture
        && capture.setCapturedTables(
            described.values().stream()
                .filter(table -> table.whyNotCaptured().isEmpty())
                .toList())) {
      hidden = describe(lakeTables);
      if (!names.equals(List.copyOf(described.keySet()))) {
        return new Retry("a table came or went");
      }
      hidden.store(targets.values());
    }
    try (SharedSnapshot snapshot =
        new SharedSnapshot(freshLog ? source::restartLog : source::openSnapshot)) {
      SourcePosition logStart = freshLog ? snapshot.get().position() : log.orElseThrow().start();
      if (freshLog && checkpoints.last().isPresent()) {
        LostHistory.forget(context, lakeTables, logStart);
      }
      List<TablePlan> plans = new ArrayList<>();
      for (SourceTable table : described.values()) {
        if (!copyScheduler.isCopying(table.name())) {
          plans.add(plan(planner, table, requireNonNull(targets.get(table.name())), logStart));
        }
      }
      droppedTables(lakeTables, targets.values())
          .forEach(target -> plans.add(planner.dropped(target)));
      planned =
          Stream.concat(targets.values().stream(), plans.stream().map(TablePlan::target))
              .distinct()
              .toList();
      activity().tables().retain(planned);
      plans.forEach(activity().tables()::planned);
      SyncCycle cycle =
          new SyncCycle(context, goal, checkpoints, copyScheduler, snapshot, described);
      plans.forEach(plan -> addToCycle(plan, cycle, logStart));
      return cycle.run(logStart, freshLog || checkpoints.last().isEmpty(), this::isRecopyDue);
    }
  }

  private HiddenColumns describe(LakeTableResolver lakeTables) {
    HiddenColumns hidden = context.decideColumns(lakeTables, checkpoints.last());
    hidden.requireSameMaskKey(goal.recopy()::includes);
    described = context.withoutHiddenValues(hidden.tables());
    return hidden;
  }

  private boolean needsFreshLog(Optional<Source.LogState> log) {
    Checkpoint checkpoint = checkpoints.last().orElse(null);
    if (checkpoint == null) {
      // An existing log is kept: an earlier instance's first checkpoint may still arrive in the
      // catalog, and would need the log that this instance started.
      return goal.recopy().all() || log.isEmpty() || log.get().broken().isPresent();
    }
    Optional<String> gap = LogGapDetector.findGap(source, log, checkpoint);
    if (gap.isEmpty() && !historyChecked) {
      gap = LostHistory.findGap(context, checkpoints, log.orElseThrow());
    }
    historyChecked = true;
    if (gap.isPresent()) {
      checkpoints.requireNotOvertaken();
    }
    if (gap.isPresent() && !(goal.recopy().all() && copyScheduler.hasNeverCopied())) {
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

  private void requireKnownRecopyTables(Collection<LakeTable> targets) {
    List<String> names = targets.stream().map(LakeTable::name).toList();
    for (String name : goal.recopy().tables()) {
      if (!names.contains(name)) {
        throw new FirnException.BadSettings(
            "The pipeline has no table %s to copy again.%s"
                .formatted(name, NameSuggestions.hint(name, names)));
      }
    }
  }

  private TablePlan plan(
      TablePlanner planner, SourceTable table, LakeTable target, SourcePosition logStart) {
    String cause = toPark.remove(table.name());
    if (cause != null) {
      return planner.park(target, cause);
    }
    Optional<Duration> sinceCopy = copyScheduler.timeSinceCopy(table.name());
    TableState state = target.state();
    if (state.status() == TableState.Status.COPIED
        && table.whyNotCaptured().isPresent()
        && sinceCopy.isPresent()
        && !isRecopyDue(table.name())) {
      return new TablePlan.Idle(target, state);
    }
    if (isRecopyDue(table.name())) {
      copyScheduler.forgetCopied(table.name());
    }
    SessionFacts known =
        new SessionFacts(
            checkpoints
                .last()
                .filter(checkpoint -> checkpoint.isLive(target.name()))
                .map(Checkpoint::position),
            // A requested copy is tried once: not again if this session has made it or parked it.
            goal.recopy().includes(target.name())
                && sinceCopy.isEmpty()
                && !parked.containsKey(target.name()),
            Optional.ofNullable(outOfSync.remove(table.name())));
    TablePlan plan =
        new NumberRewritePlanner(context, goal, planner)
            .plan(table, target, () -> planner.plan(table, target, known, logStart));
    return HiddenValuePurger.findObstacle(context, plan)
        .map(obstacle -> planner.park(target, obstacle))
        .orElse(plan);
  }

  /** A service copies the tables that the log cannot follow every few minutes. */
  private boolean isRecopyDue(TableName table) {
    Duration interval =
        Collections.max(List.of(RECOPY_INTERVAL, context.settings().commit().interval()));
    Duration age = copyScheduler.timeSinceCopy(table).orElse(Duration.ZERO);
    return goal.isContinuous() && age.compareTo(interval) >= 0;
  }

  /**
   * The tables of the last checkpoint that the file still asks for, but the source no longer has.
   */
  private List<LakeTable> droppedTables(
      LakeTableResolver lakeTables, Collection<LakeTable> present) {
    Set<String> names = present.stream().map(LakeTable::name).collect(Collectors.toSet());
    return checkpoints.last().stream()
        .flatMap(checkpoint -> checkpoint.tables().stream())
        .filter(entry -> !names.contains(entry.table()))
        .flatMap(entry -> lakeTables.findById(TableIdentifier.parse(entry.table())).stream())
        .filter(
            table ->
                !described.containsKey(table.source()) && !copyScheduler.isCopying(table.source()))
        .filter(table -> context.settings().ruleFor(table.source()).isPresent())
        .toList();
  }

  private void addToCycle(TablePlan plan, SyncCycle cycle, SourcePosition logStart) {
    parked.remove(plan.target().name());
    if (!(plan instanceof TablePlan.Idle idle)) {
      cycle.add(plan);
      return;
    }
    LakeTable target = idle.target();
    TableState state = idle.state();
    try (MergeWriter writer = context.openWriter(target.table(), idle.spec())) {
      if (!state.equals(target.state())) {
        // Otherwise an unfinished copy would be resumed, whatever the table's state.
        writer.discardStagedLoad();
        writer.commit(
            new CommitInfo(
                CommitInfo.Kind.CHANGES,
                writer.position().orElse(logStart.text()),
                state.toJson()));
        LOG.warn("{} is {}. {}", target.name(), state.status().label(), state.reason());
      }
      cycle.add(new Checkpoint.TableEntry(target.name(), state.status(), writer.snapshotId()));
      MaintenanceSettings maintenance = context.settings().maintenance();
      // A table that is copied again and again would otherwise keep every copy.
      if (goal.isContinuous()
          && maintenance.enabled()
          && state.status() != TableState.Status.PARKED) {
        writer
            .maintenance()
            .expire(
                maintenance.retention(),
                TableMaintenance.Effort.ROUTINE,
                checkpoints.snapshotOf(target.name()))
            .ifPresent(Runnable::run);
      }
    }
    if (state.status() == TableState.Status.PARKED) {
      parked.put(target.name(), state.reason());
    }
  }
}
