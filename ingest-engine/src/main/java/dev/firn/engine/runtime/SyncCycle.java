package dev.firn.engine.runtime;

import dev.firn.engine.checkpoint.Checkpoint;
import dev.firn.engine.checkpoint.CheckpointTable;
import dev.firn.engine.context.CycleResult;
import dev.firn.engine.context.CycleResult.Finished;
import dev.firn.engine.context.CycleResult.Replan;
import dev.firn.engine.context.CycleResult.Retry;
import dev.firn.engine.context.PipelineContext;
import dev.firn.engine.context.PipelineControl;
import dev.firn.engine.internal.copy.CopyScheduler;
import dev.firn.engine.internal.copy.SharedSnapshot;
import dev.firn.engine.plan.TablePlan;
import dev.firn.source.EmptySnapshot;
import dev.firn.source.SourcePosition;
import dev.firn.source.SourceTransaction;
import dev.firn.source.ability.SupportsReplay;
import dev.firn.source.table.SourceTable;
import dev.firn.source.table.TableName;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Predicate;
import java.util.stream.Stream;

/**
 * Carries out one plan: starts its copies, and streams its other tables. See {@link
 * PipelineSession}.
 */
final class SyncCycle {
  private static final CycleResult COPIES_FINISHED = new Replan("copies have finished");

  private final PipelineContext context;
  private final SessionGoal goal;
  private final CheckpointTable checkpoints;
  private final CopyScheduler copyScheduler;
  private final SharedSnapshot snapshot;
  private final Map<TableName, SourceTable> described;
  private final List<TablePlan.Follow> follows = new ArrayList<>();
  private final List<TablePlan.Copy> copies = new ArrayList<>();
  private final List<Checkpoint.TableEntry> idleEntries = new ArrayList<>();

  SyncCycle(
      PipelineContext context,
      SessionGoal goal,
      CheckpointTable checkpoints,
      CopyScheduler copyScheduler,
      SharedSnapshot snapshot,
      Map<TableName, SourceTable> described) {
    this.context = context;
    this.goal = goal;
    this.checkpoints = checkpoints;
    this.copyScheduler = copyScheduler;
    this.snapshot = snapshot;
    this.described = described;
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
   * @param recopyDue whether a table that is only ever copied is due again
   */
  CycleResult run(SourcePosition logStart, boolean first, Predicate<TableName> recopyDue) {
    Optional<SourcePosition> copiedAt = Optional.empty();
    if (first || !copies.isEmpty() || follows.stream().anyMatch(TableApplier::needsSnapshot)) {
      copiedAt = Optional.of(snapshot.get().position());
      Optional<CycleResult> changed = startCopies(copiedAt.get(), first);
      if (changed.isPresent()) {
        return changed.get();
      }
    }
    // A source that has only a log finds its tables there, so it is read even while there are none.
    boolean replays = context.source() instanceof SupportsReplay;
    Optional<SourcePosition> target = replays ? Optional.empty() : copiedAt;
    // Completing a resumed copy needs the log, so then even a copy-only command streams.
    if (goal.extent() == SessionGoal.Extent.COPIES_ONLY
        && (replays || !follows.isEmpty())
        && follows.stream().noneMatch(TablePlan.Follow::completesCopy)) {
      return awaitCopies(true)
          .orElseGet(() -> copyScheduler.needsLogCatchUp() ? COPIES_FINISHED : Finished.DONE);
    }
    if (follows.isEmpty() && goal.isContinuous() && copyScheduler.isBusy()) {
      return awaitCopies(false).orElse(COPIES_FINISHED);
    }
    List<Checkpoint.TableEntry> settled = new ArrayList<>(idleEntries);
    SourcePosition position;
    if (follows.isEmpty() && !goal.isContinuous() && !replays) {
      position = target.orElseGet(context.source()::currentPosition);
    } else {
      try (StreamLoop loop =
          new StreamLoop(context, checkpoints, copyScheduler, follows, idleEntries, snapshot)) {
        SourcePosition logEnd = context.source().currentPosition();
        position = target.orElse(logEnd);
        Predicate<Map<TableName, SourceTable>> outdated =
            now ->
                !now.keySet().equals(described.keySet())
                    || now.values().stream()
                        .anyMatch(table -> hasChanged(table) || recopyDue.test(table.name()));
        CycleResult result =
            loop.run(
                new StreamLoop.StreamBounds(logStart, position, goal.isContinuous(), outdated));
        if (result != Finished.DONE) {
          return result;
        }
        if (follows.stream().anyMatch(TablePlan::purges)) {
          return new Replan("earlier snapshots are to be purged");
        }
        settled.addAll(loop.checkpointEntries());
        position = replays ? loop.reached() : position;
      }
    }
    CycleResult result = finishAt(position, settled);
    boolean behind =
        first
            && goal.extent() == SessionGoal.Extent.CATCH_UP
            && snapshot.get() instanceof EmptySnapshot start
            && start.isInPast();
    return result == Finished.DONE && behind
        ? new Replan("the log goes on after the snapshot")
        : result;
  }

  /**
   * Starts the copies from the snapshot at a position, unless a table has changed since its plan.
   */
  private Optional<CycleResult> startCopies(SourcePosition position, boolean first) {
    // The snapshot shows the tables as they were described only if they are still so after it.
    Map<TableName, SourceTable> now = context.describeTables();
    for (TablePlan.Copy copy : copies) {
      SourceTable table = now.get(copy.target().source());
      if (table == null || !table.fingerprint().equals(copy.mapping().source().fingerprint())) {
        return Optional.of(new Retry(copy.target().source() + " changed as its copy began"));
      }
    }
    copies.stream()
        .sorted(Comparator.comparingLong(TablePlan.Copy::bytes))
        .forEach(copy -> copyScheduler.start(copy, snapshot));
    if (first) {
      checkpoints.write(
          context.source(),
          position,
          Stream.concat(idleEntries.stream(), copyScheduler.pendingEntries().stream()).toList(),
          Optional.empty());
    }
    return Optional.empty();
  }

  /** Whether a table can be followed now and could not before, or the other way round. */
  private boolean hasChanged(SourceTable table) {
    SourceTable before = described.get(table.name());
    return before == null
        || before.whyNotCaptured().isPresent() != table.whyNotCaptured().isPresent();
  }

  private CycleResult finishAt(SourcePosition position, List<Checkpoint.TableEntry> settled) {
    Optional<CycleResult> interrupted = awaitCopies(true);
    if (interrupted.isPresent()) {
      return interrupted.get();
    }
    Optional<List<Checkpoint.TableEntry>> copied = copyScheduler.entriesAt(position);
    if (copied.isEmpty()) {
      return COPIES_FINISHED;
    }
    Optional<SourceTransaction> lastTransaction =
        checkpoints
            .last()
            .filter(last -> last.position().equals(position))
            .flatMap(Checkpoint::lastTransaction);
    checkpoints.write(
        context.source(),
        position,
        Stream.concat(settled.stream(), copied.get().stream()).toList(),
        lastTransaction);
    context.source().acknowledge(position);
    return Finished.DONE;
  }

  /**
   * Commits copies as they finish.
   *
   * @param all whether to wait for all of them, or only until it is time to stream the first ones
   */
  private Optional<CycleResult> awaitCopies(boolean all) {
    PipelineControl control = context.control();
    long started = System.nanoTime();
    Optional<CycleResult> result = Optional.empty();
    while (result.isEmpty()
        && copyScheduler.isBusy()
        && (all || !copyScheduler.isHandOverDue(started))) {
      if (control.isSessionEnding() || (all && control.isOutOfTime())) {
        return Optional.of(Finished.STOPPED);
      }
      copyScheduler.awaitAnyEnded();
      result = copyScheduler.commitFinished();
    }
    return result;
  }
}
