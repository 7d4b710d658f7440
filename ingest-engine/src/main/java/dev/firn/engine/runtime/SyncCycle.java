package dev.firn.engine.runtime;

import dev.firn.engine.checkpoint.Checkpoint;
import dev.firn.engine.checkpoint.CheckpointTable;
import dev.firn.engine.context.PipelineContext;
import dev.firn.engine.context.PipelineControl;
import dev.firn.engine.context.Replan;
import dev.firn.engine.internal.copy.CopyScheduler;
import dev.firn.engine.internal.copy.SharedSnapshot;
import dev.firn.engine.plan.TablePlan;
import dev.firn.source.EmptySnapshot;
import dev.firn.source.SourcePosition;
import dev.firn.source.SourceTransaction;
import dev.firn.source.ability.SupportsReplay;
import dev.firn.source.table.SourceTable;
import dev.firn.source.table.TableName;
import dev.firn.writer.spec.TableSpec;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Predicate;
import java.util.stream.Stream;

/**
 * One plan carried out: its copies started, and its other tables streamed. See {@link
 * PipelineSession}.
 */
final class SyncCycle {
  /**
   * Finished copies wait this long for others, so that a start with many tables needs few rounds.
   */
  static final Duration COPY_GATHER_TIME = Duration.ofSeconds(3);

  /** How a round ended. */
  enum End {
    DONE,
    /** Everything is committed, and a new plan is needed. */
    AGAIN,
    STOPPED
  }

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
  End run(SourcePosition logStart, boolean first, Predicate<TableName> recopyDue) {
    boolean needsSnapshot =
        first || !copies.isEmpty() || follows.stream().anyMatch(TableApplier::needsSnapshot);
    Optional<SourcePosition> copiedAt =
        needsSnapshot ? Optional.of(startCopies(first)) : Optional.empty();
    // A source that has only a log finds its tables there, so it is read even while there are none.
    boolean replays = context.source() instanceof SupportsReplay;
    Optional<SourcePosition> cut = replays ? Optional.empty() : copiedAt;
    // Completing a resumed copy takes the log, so that is a whole sync.
    if (goal.extent() == SessionGoal.Extent.COPIES_ONLY
        && (replays || !follows.isEmpty())
        && follows.stream().noneMatch(TablePlan.Follow::completesCopy)) {
      return !awaitCopies() ? End.STOPPED : copyScheduler.needsLogCatchUp() ? End.AGAIN : End.DONE;
    }
    if (follows.isEmpty() && goal.isContinuous() && copyScheduler.isBusy()) {
      return awaitFirstCopies();
    }
    List<Checkpoint.TableEntry> settled = new ArrayList<>(idleEntries);
    SourcePosition position;
    if (follows.isEmpty() && !goal.isContinuous() && !replays) {
      position = cut.orElseGet(context.source()::currentPosition);
    } else {
      try (StreamLoop streaming =
          new StreamLoop(context, checkpoints, copyScheduler, follows, idleEntries, snapshot)) {
        SourcePosition mark = context.source().currentPosition();
        position = cut.orElse(mark);
        Predicate<Map<TableName, SourceTable>> outdated =
            now ->
                !now.keySet().equals(described.keySet())
                    || now.values().stream()
                        .anyMatch(table -> hasChanged(table) || recopyDue.test(table.name()));
        End end =
            streaming.run(
                new StreamLoop.StreamBounds(logStart, position, goal.isContinuous(), outdated));
        if (end != End.DONE) {
          return end;
        }
        if (follows.stream().anyMatch(SyncCycle::purgesHistory)) {
          return End.AGAIN;
        }
        settled.addAll(streaming.checkpointEntries());
        position = replays ? streaming.reached() : position;
      }
    }
    End end = finishAt(position, settled);
    boolean behind =
        first
            && goal.extent() == SessionGoal.Extent.CATCH_UP
            && snapshot.get() instanceof EmptySnapshot start
            && start.isInPast();
    return end == End.DONE && behind ? End.AGAIN : end;
  }

  /** Whether the plan leaves snapshots for the next round to remove. */
  private static boolean purgesHistory(TablePlan.Follow plan) {
    return plan.mapping().spec().properties().containsKey(TableSpec.PURGE_PENDING);
  }

  /** Starts the copies, and returns the position of their snapshot. */
  private SourcePosition startCopies(boolean first) {
    SourcePosition position = snapshot.get().position();
    // The snapshot shows the tables as they were described only if they are still so after it.
    Map<TableName, SourceTable> now = context.describeTables();
    for (TablePlan.Copy copy : copies) {
      SourceTable table = now.get(copy.target().source());
      if (table == null || !table.fingerprint().equals(copy.mapping().source().fingerprint())) {
        throw new Replan(copy.target().source() + " changed as its copy began");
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
    return position;
  }

  /** Whether a table can be followed now and could not before, or the other way round. */
  private boolean hasChanged(SourceTable table) {
    SourceTable before = described.get(table.name());
    return before == null
        || before.whyNotCaptured().isPresent() != table.whyNotCaptured().isPresent();
  }

  private End finishAt(SourcePosition position, List<Checkpoint.TableEntry> settled) {
    if (!awaitCopies()) {
      return End.STOPPED;
    }
    Optional<List<Checkpoint.TableEntry>> copied = copyScheduler.entriesAt(position);
    if (copied.isEmpty()) {
      return End.AGAIN;
    }
    Optional<SourceTransaction> witness =
        checkpoints
            .last()
            .filter(last -> last.position().equals(position))
            .flatMap(Checkpoint::lastTransaction);
    checkpoints.write(
        context.source(),
        position,
        Stream.concat(settled.stream(), copied.get().stream()).toList(),
        witness);
    context.source().acknowledge(position);
    return End.DONE;
  }

  private boolean awaitCopies() {
    PipelineControl control = context.control();
    while (copyScheduler.isBusy()) {
      if (control.isSessionEnding() || control.isOutOfTime()) {
        return false;
      }
      copyScheduler.awaitAnyEnded();
      copyScheduler.commitFinished();
    }
    return true;
  }

  private End awaitFirstCopies() {
    long started = System.nanoTime();
    while (copyScheduler.isBusy()
        && !(copyScheduler.hasCommitted()
            && System.nanoTime() - started > COPY_GATHER_TIME.toNanos())) {
      if (context.control().isSessionEnding()) {
        return End.STOPPED;
      }
      copyScheduler.awaitAnyEnded();
      copyScheduler.commitFinished();
    }
    return End.AGAIN;
  }
}
