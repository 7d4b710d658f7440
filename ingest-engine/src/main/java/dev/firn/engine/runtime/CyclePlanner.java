package dev.firn.engine.runtime;

import dev.firn.catalog.FirnException;
import dev.firn.engine.checkpoint.Checkpoint;
import dev.firn.engine.config.MaintenanceSettings;
import dev.firn.engine.context.PipelineContext;
import dev.firn.engine.context.TableTasks;
import dev.firn.engine.internal.absence.AbsentTable;
import dev.firn.engine.internal.absence.AbsentTables;
import dev.firn.engine.internal.copy.HiddenValuePurger;
import dev.firn.engine.internal.history.TableHistories;
import dev.firn.engine.internal.job.LakeJob;
import dev.firn.engine.internal.job.LakeWork;
import dev.firn.engine.plan.LakeTable;
import dev.firn.engine.plan.TablePlan;
import dev.firn.engine.plan.TablePlanner;
import dev.firn.engine.plan.TablePlanner.SessionFacts;
import dev.firn.engine.plan.TableState;
import dev.firn.source.SourcePosition;
import dev.firn.source.ability.SupportsReplay;
import dev.firn.source.table.SourceTable;
import dev.firn.source.table.TableName;
import dev.firn.writer.MergeWriter;
import dev.firn.writer.maintenance.TableMaintenance;
import dev.firn.writer.table.OutsideChanges;
import java.time.Duration;
import java.util.Map;
import java.util.Optional;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Decides what a cycle does with each table. It reads no rows itself: where a plan needs that
 * first, the table gets a {@link LakeJob}, and is planned in a later cycle.
 */
final class CyclePlanner {
  private static final Logger LOG = LoggerFactory.getLogger(CyclePlanner.class);

  private final SessionState session;
  private final PipelineContext context;
  private final AbsentTables absent;
  private final ResolvedTables tables;
  private final TablePlanner planner;
  private final NumberRewritePlanner numbers;
  private final SourcePosition logStart;
  private final SyncCycle cycle;
  private Map<String, LakeTable> histories = Map.of();

  CyclePlanner(
      SessionState session, ResolvedTables tables, SourcePosition logStart, SyncCycle cycle) {
    this.session = session;
    this.context = session.context();
    this.absent = session.absent();
    this.tables = tables;
    this.planner = tables.planner();
    this.numbers = new NumberRewritePlanner(context, session.tasks(), planner);
    this.logStart = logStart;
    this.cycle = cycle;
  }

  void planAll() {
    histories =
        TableHistories.preload(
            context,
            tables.targets().values().stream().filter(this::isLikelyToGoOn).toList(),
            session.idleTables()::isReused);
    for (SourceTable table : tables.described().values()) {
      LakeTable target = tables.targets().get(table.name());
      if (target != null && !session.background().hasJob(table.name())) {
        session.parkedForGood().remove(target.name());
        planAlone(table, target);
      }
    }
    for (LakeTable target : tables.dropped()) {
      session.parkedForGood().remove(target.name());
      if (mayHavePendingHeir(target)) {
        AbsentTable away = absent.add(target);
        away.markStale(target.position());
        away.hold(Optional.empty(), target.snapshotId());
        away.explain("The source no longer has it, and a new table may have taken its place.");
      } else if (!restsUntilRetry(null, target)) {
        add(null, planner.dropped(target));
      }
    }
    session.tasks().complete(session.parked());
  }

  private boolean isLikelyToGoOn(LakeTable target) {
    return !session.background().hasJob(target.source())
        && !session.parkedForGood().containsKey(target.name())
        && absent.find(target.source()).filter(AbsentTable::isParked).isEmpty();
  }

  /**
   * A table that appears as this one vanishes inherits what it hides, but only until this one is
   * stored as dropped. So that has to wait until the new table's columns are known, and what it
   * hides is stored.
   */
  private boolean mayHavePendingHeir(LakeTable vanished) {
    return context.settings().hidesColumns()
        && vanished.state().status() != TableState.Status.DROPPED
        && (!tables.refused().isEmpty()
            || tables.described().values().stream().anyMatch(TablePlanner::isUndescribed));
  }

  private void planAlone(SourceTable table, LakeTable target) {
    try {
      plan(table, target);
    } catch (FirnException.BadSettings | FirnException.NeedsDecision e) {
      boolean requested = session.tasks().isCopyDue(target.name());
      if (requested && session.tasks().refuseCopy(target.name(), e)) {
        planAlone(table, target);
      } else if (!requested
          && !target.state().hasContent()
          && TableResolution.parksForMistakes(session)) {
        park(table, target, String.valueOf(e.getMessage()), true);
      } else {
        throw e;
      }
    } catch (RuntimeException e) {
      fail(table, target, e);
    }
  }

  private void plan(SourceTable table, LakeTable target) {
    if (session.isRecopyDue(table.name())) {
      session.background().forgetCopied(table.name());
    }
    Optional<String> cause = session.failures().takeCauseToPark(table.name());
    if (cause.isPresent()) {
      add(table, planner.park(target, cause.get()));
      return;
    }
    Optional<TableTasks.Work<?>> task = session.tasks().takeWork(target.name());
    if (task.isPresent()) {
      start(target, new LakeWork(task.get().doing(), job -> task.get().run(job, target)));
      return;
    }
    if (restsUntilRetry(table, target)) {
      return;
    }
    Optional<String> withheld = absent.find(table.name()).flatMap(AbsentTable::withheldCause);
    if (withheld.isPresent() && !session.tasks().isCopyDue(target.name())) {
      add(
          table,
          planner
              .parkForWithheldValues(table, target, false)
              .orElseGet(() -> planner.park(target, withheld.get())));
      return;
    }
    if (HiddenValuePurger.isDue(context, target)) {
      start(
          target,
          new LakeWork(
              "Its earlier snapshots are being purged of hidden values.",
              job -> HiddenValuePurger.purge(job, target)));
      return;
    }
    TableState state = target.state();
    boolean requested = session.tasks().isCopyDue(target.name());
    boolean staysParked =
        state.status() == TableState.Status.PARKED && state.hasContent() && !requested;
    String refusal = tables.refused().get(table.name());
    Optional<String> obstacle = Optional.ofNullable(refusal).or(table::whyUnavailable);
    if (obstacle.isPresent() && staysParked) {
      add(table, new TablePlan.Idle(target, state));
    } else if (obstacle.isPresent()) {
      planner
          .parkForWithheldValues(table, target, requested)
          .ifPresentOrElse(
              plan -> add(table, plan), () -> park(table, target, obstacle.get(), refusal != null));
    } else if (isCopiedForNow(table, state) && !requested) {
      TablePlan idle = new TablePlan.Idle(target, state);
      prepareHistory(idle).ifPresentOrElse(work -> start(target, work), () -> add(table, idle));
    } else {
      numbers
          .roundingCheck(table, target)
          .or(() -> outsideChangeScan(target, state, requested))
          .ifPresentOrElse(work -> start(target, work), () -> planRows(table, target, requested));
    }
  }

  private void planRows(SourceTable table, LakeTable target, boolean requested) {
    AbsentTable unvouched = absent.find(table.name()).filter(AbsentTable::isUnvouched).orElse(null);
    if (unvouched != null) {
      LostHistory.distrust(context, target);
      unvouched.markStale(target.position());
    }
    SessionFacts known =
        new SessionFacts(
            absent.positionOf(target),
            absent.find(table.name()).filter(away -> away.isStale(target)).isPresent(),
            requested,
            session.failures().takeOutOfSync(table));
    TablePlan plan = planner.plan(table, target, known, logStart);
    if (plan instanceof TablePlan.Copy && known.outOfSync().isPresent()) {
      // Should the copy fail, the log would only lead to the same change again.
      absent.add(target).markStale(target.position());
    }
    Optional<TablePlan> refusal =
        numbers
            .refusal(table, plan)
            .or(
                () ->
                    HiddenValuePurger.findObstacle(context, plan)
                        .map(obstacle -> planner.park(target, obstacle)))
            .or(() -> requested ? Optional.empty() : refusalToResume(plan));
    Optional<LakeWork> work =
        refusal.isPresent()
            ? Optional.empty()
            : numbers.rewrite(plan).or(() -> prepareHistory(plan));
    if (work.isPresent()) {
      start(target, work.get());
    } else {
      add(table, refusal.orElse(plan));
    }
  }

  private Optional<LakeWork> prepareHistory(TablePlan plan) {
    return TableHistories.prepare(context, plan, tables.lakeTables(), histories);
  }

  /** A log of events may lose changes, without moving its start, while a table is away. */
  private Optional<TablePlan> refusalToResume(TablePlan plan) {
    LakeTable target = plan.target();
    if (!(plan instanceof TablePlan.Follow follow)
        || !target.state().hasContent()
        || absent
            .find(target.source())
            .filter(away -> away.isParked() || away.age().compareTo(CatchUp.maxRewind()) >= 0)
            .isEmpty()) {
      return Optional.empty();
    }
    return SupportsReplay.of(context.source())
        .flatMap(replay -> replay.whyNotResumable(target.source(), follow.from()))
        .map(cause -> planner.park(target, "It cannot be followed, because " + cause));
  }

  /** Whether a table that the log cannot follow has a copy that is new enough. */
  private boolean isCopiedForNow(SourceTable table, TableState state) {
    return state.status() == TableState.Status.COPIED
        && table.whyNotCaptured().isPresent()
        && session.background().timeSinceCopy(table.name()).isPresent();
  }

  /** The scan's answer is kept, so that the plan and the writer need not scan again. */
  private static Optional<LakeWork> outsideChangeScan(
      LakeTable target, TableState state, boolean requested) {
    return state.status() == TableState.Status.LIVE
            && !requested
            && OutsideChanges.needsScan(target.table(), target.pipeline())
        ? Optional.of(
            new LakeWork(
                "What another engine has written to it is being read.",
                unused -> OutsideChanges.existIn(target.table(), target.pipeline())))
        : Optional.empty();
  }

  /** Keeps a table out of this cycle, if it is not yet time to try it again. */
  private boolean restsUntilRetry(@Nullable SourceTable table, LakeTable target) {
    AbsentTable away = absent.find(target.source()).orElse(null);
    if (away == null) {
      return false;
    }
    // If its try has fallen due only since the capture, the log still lacks its changes.
    if (away.retries().isDue() && !away.retries().isUncaptured()) {
      away.retries().tryNow();
      return false;
    }
    session.holdLog(table, target, logStart, false);
    return true;
  }

  private void start(LakeTable target, LakeWork work) {
    absent.hold(target, logStart);
    session.background().start(new LakeJob(context, target, work.step()));
    context.control().activity().waits().setWorking(target.source(), work.doing());
  }

  /** Parks a table for a cause that each plan looks for anew. */
  private void park(SourceTable table, LakeTable target, String reason, boolean refused) {
    absent.park(absent.add(target), reason, false);
    session.failures().giveUpRequest(target);
    session.holdLog(table, target, logStart, refused);
  }

  private void fail(@Nullable SourceTable table, LakeTable target, RuntimeException failure) {
    session.failures().record(target, failure, Duration.ZERO);
    if (table != null) {
      absent.noteWithheld(table, target);
    }
    session.holdLog(table, target, logStart, false);
    if (absent.add(target).retries().isDue()) {
      session.background().requestPlan();
    }
  }

  private void add(@Nullable SourceTable table, TablePlan plan) {
    if (!(plan instanceof TablePlan.Idle idle)) {
      cycle.add(plan);
    } else if (idle.mayPass() && table != null) {
      park(table, plan.target(), idle.state().reason(), true);
    } else {
      try {
        addIdle(idle);
      } catch (RuntimeException e) {
        fail(table, plan.target(), e);
      }
    }
  }

  private void addIdle(TablePlan.Idle idle) {
    LakeTable target = idle.target();
    TableState state = idle.state();
    Checkpoint.TableEntry entry;
    try (MergeWriter writer = context.openWriter(target.table(), idle.spec())) {
      if (!state.equals(target.state())) {
        // Otherwise an unfinished copy would be resumed, whatever the table's state.
        writer.discardStagedLoad();
        state.commitTo(writer, logStart);
        LOG.warn("{} is {}. {}", target.name(), state.status().label(), state.reason());
      }
      entry = new Checkpoint.TableEntry(target.name(), state.status(), writer.snapshotId());
      MaintenanceSettings maintenance = context.settings().maintenance();
      // A table that is copied again and again would otherwise keep every copy.
      if (session.goal().isContinuous()
          && maintenance.enabled()
          && state.status() != TableState.Status.PARKED) {
        writer
            .maintenance()
            .expire(
                maintenance.retention(),
                TableMaintenance.Effort.ROUTINE,
                session.checkpoints().pinsOf(target.name()))
            .ifPresent(Runnable::run);
      }
    }
    cycle.add(entry);
    TableName name = target.source();
    absent.forget(name);
    context.control().activity().tables().planned(idle);
    if (state.status() == TableState.Status.PARKED) {
      session.parkedForGood().put(target.name(), state.reason());
      session.tasks().served(target.name());
    }
  }
}
