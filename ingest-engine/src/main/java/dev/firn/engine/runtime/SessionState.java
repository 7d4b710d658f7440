package dev.firn.engine.runtime;

import dev.firn.engine.checkpoint.Checkpoint;
import dev.firn.engine.checkpoint.CheckpointTable;
import dev.firn.engine.context.PipelineContext;
import dev.firn.engine.internal.absence.AbsentTable;
import dev.firn.engine.internal.absence.AbsentTables;
import dev.firn.engine.internal.absence.LogHoldPolicy;
import dev.firn.engine.internal.apply.ApplierGroup;
import dev.firn.engine.internal.job.SharedSnapshot;
import dev.firn.engine.internal.progress.CommitClock;
import dev.firn.engine.internal.progress.CompletenessTracker;
import dev.firn.engine.plan.LakeTable;
import dev.firn.engine.plan.TablePlan;
import dev.firn.source.SourcePosition;
import dev.firn.source.SourceTransaction;
import dev.firn.source.ability.SupportsReplay;
import dev.firn.source.table.SourceTable;
import dev.firn.source.table.TableName;
import java.time.Duration;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * What outlives the cycles of a session.
 *
 * @param parkedForGood the reasons of the tables that need {@code firn recopy}, by their names in
 *     the lake
 */
record SessionState(
    PipelineContext context,
    SessionGoal goal,
    CheckpointTable checkpoints,
    LogHoldPolicy holds,
    AbsentTables absent,
    SessionTasks tasks,
    TableFailureHandler failures,
    BackgroundWork background,
    CommitClock clock,
    CompletenessTracker completeness,
    IdleTables idleTables,
    Map<String, String> parkedForGood) {
  private static final Duration RECOPY_INTERVAL = Duration.ofMinutes(5);

  static SessionState open(PipelineContext unchecked, SessionGoal goal) {
    CheckpointTable checkpoints =
        CheckpointTable.open(unchecked.settings(), unchecked.lake(), unchecked.allocator());
    PipelineContext context = unchecked.writingTo(checkpoints);
    LogHoldPolicy holds = new LogHoldPolicy(context);
    AbsentTables absent = new AbsentTables(context, checkpoints, holds);
    SessionTasks tasks = new SessionTasks(goal, context.control().tasks(), absent);
    TableFailureHandler failures =
        new TableFailureHandler(context, goal, checkpoints, absent, holds, tasks);
    CommitClock clock = new CommitClock();
    CompletenessTracker completeness =
        new CompletenessTracker(context, checkpoints, clock, goal.isContinuous());
    return new SessionState(
        context,
        goal,
        checkpoints,
        holds,
        absent,
        tasks,
        failures,
        new BackgroundWork(context, absent, failures, tasks, completeness, checkpoints.last()),
        clock,
        completeness,
        new IdleTables(context.settings().maintenance().retention().period(), absent, tasks),
        new TreeMap<>());
  }

  /** Opens an applier for each plan. A table for which that fails is left out of the stream. */
  ApplierGroup openAppliers(List<TablePlan.Follow> plans, SharedSnapshot snapshot) {
    ApplierGroup appliers =
        ApplierGroup.open(
            context,
            plans,
            snapshot,
            (plan, failure) -> {
              failures.record(plan.target(), failure, Duration.ZERO);
              absent.hold(plan, plan.from(), plan.target().snapshotId());
              background.requestPlan();
            });
    idleTables.watch(appliers);
    return appliers;
  }

  /** Writes a checkpoint of some tables, and of the absent ones. */
  void checkpoint(
      SourcePosition position,
      List<Checkpoint.TableEntry> present,
      Optional<SourceTransaction> lastTransaction) {
    checkpoints.writeIfNew(draft(position, present, absent.takeEntries(position), lastTransaction));
    tasks.complete(parked());
  }

  /**
   * The checkpoint that {@link #checkpoint} will write once the present tables are back in the
   * stream. This changes nothing.
   */
  Checkpoint draftCheckpoint(
      SourcePosition position,
      List<Checkpoint.TableEntry> present,
      Optional<SourceTransaction> lastTransaction) {
    Set<String> back =
        present.stream().map(Checkpoint.TableEntry::table).collect(Collectors.toSet());
    List<Checkpoint.TableEntry> away =
        absent.entries(position).stream().filter(entry -> !back.contains(entry.table())).toList();
    return draft(position, present, away, lastTransaction);
  }

  private Checkpoint draft(
      SourcePosition position,
      List<Checkpoint.TableEntry> present,
      List<Checkpoint.TableEntry> away,
      Optional<SourceTransaction> lastTransaction) {
    return CheckpointTable.draft(
        context.source(),
        position,
        completeness.stamp(
            position,
            Stream.concat(present.stream(), away.stream()).map(background::withCopyTime).toList()),
        lastTransaction);
  }

  /**
   * How far the log can be acknowledged after a checkpoint. A source that has only a log gives up
   * nothing for that, and takes the position as the checkpoint's.
   */
  SourcePosition safePosition(SourcePosition checkpoint, SourcePosition logStart) {
    if (context.source() instanceof SupportsReplay) {
      return checkpoint;
    }
    return background.snapshotHeldFrom().stream()
        .reduce(absent.safePosition(checkpoint, logStart), context.source()::earliest);
  }

  /**
   * Holds the log for a table that no job works on: for a limited time, if it is parked.
   *
   * @param refused whether a person has to change something first
   */
  void holdLog(
      @Nullable SourceTable table, LakeTable target, SourcePosition logStart, boolean refused) {
    AbsentTable away = absent.hold(target, logStart);
    if (away.isParked() && away.heldFrom().isPresent()) {
      away.limitHold(holds.limitFor(table, target, refused), target.position());
    }
  }

  /** A service copies the tables that the log cannot follow every few minutes. */
  boolean isRecopyDue(TableName table) {
    Duration interval =
        Collections.max(List.of(RECOPY_INTERVAL, context.settings().commit().interval()));
    Duration age = background.timeSinceCopy(table).orElse(Duration.ZERO);
    return goal.isContinuous() && age.compareTo(interval) >= 0;
  }

  /** The reason of each parked table, by its name in the lake. */
  Map<String, String> parked() {
    Map<String, String> all = new TreeMap<>(parkedForGood);
    all.putAll(absent.parked());
    return all;
  }
}
