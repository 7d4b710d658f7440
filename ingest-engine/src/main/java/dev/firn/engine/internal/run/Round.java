package dev.firn.engine.internal.run;

import dev.firn.engine.internal.plan.TablePlan;
import dev.firn.engine.internal.source.NoRows;
import dev.firn.engine.internal.source.Replay;
import dev.firn.engine.internal.source.SourcePosition;
import dev.firn.engine.internal.source.SourceTable;
import dev.firn.engine.internal.source.TableName;
import dev.firn.engine.internal.source.Transaction;
import dev.firn.writer.internal.TableShape;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Predicate;
import java.util.stream.Stream;

/** One plan carried out: its copies started, and its other tables streamed. See {@link Run}. */
final class Round {
  /**
   * Finished copies wait this long for others, so that a start with many tables needs few rounds.
   */
  static final Duration GATHERING = Duration.ofSeconds(3);

  /** How a round ended. */
  enum End {
    DONE,
    /** Everything is committed, and a new plan is needed. */
    AGAIN,
    STOPPED
  }

  private final Resources resources;
  private final Goal goal;
  private final Checkpoints checkpoints;
  private final Copier copier;
  private final SharedSnapshot snapshot;
  private final Map<TableName, SourceTable> described;
  private final List<TablePlan.Follow> follows = new ArrayList<>();
  private final List<TablePlan.Copy> copies = new ArrayList<>();
  private final List<Checkpoint.Entry> resting = new ArrayList<>();

  Round(
      Resources resources,
      Goal goal,
      Checkpoints checkpoints,
      Copier copier,
      SharedSnapshot snapshot,
      Map<TableName, SourceTable> described) {
    this.resources = resources;
    this.goal = goal;
    this.checkpoints = checkpoints;
    this.copier = copier;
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

  void add(Checkpoint.Entry entry) {
    resting.add(entry);
  }

  /**
   * @param first whether the log has no checkpoint yet, so that one is due at the snapshot
   * @param recopyDue whether a table that is only ever copied is due again
   */
  End run(SourcePosition logStart, boolean first, Predicate<TableName> recopyDue) {
    boolean needsSnapshot =
        first || !copies.isEmpty() || follows.stream().anyMatch(Follower::needsSnapshot);
    Optional<SourcePosition> copiedAt =
        needsSnapshot ? Optional.of(startCopies(first)) : Optional.empty();
    // A source that has only a log finds its tables there, so it is read even while there are none.
    boolean replays = resources.source() instanceof Replay;
    Optional<SourcePosition> cut = replays ? Optional.empty() : copiedAt;
    // Completing a resumed copy takes the log, so that is a whole sync.
    if (goal.extent() == Goal.Extent.COPIES_ONLY
        && (replays || !follows.isEmpty())
        && follows.stream().noneMatch(TablePlan.Follow::completesCopy)) {
      return !awaitCopies() ? End.STOPPED : copier.hasResumed() ? End.AGAIN : End.DONE;
    }
    if (follows.isEmpty() && goal.isContinuous() && copier.isBusy()) {
      return awaitFirstCopies();
    }
    List<Checkpoint.Entry> settled = new ArrayList<>(resting);
    SourcePosition position;
    if (follows.isEmpty() && !goal.isContinuous() && !replays) {
      position = cut.orElseGet(resources.source()::mark);
    } else {
      try (Streaming streaming =
          new Streaming(resources, checkpoints, copier, follows, resting, snapshot)) {
        SourcePosition mark = resources.source().mark();
        position = cut.orElse(mark);
        Predicate<Map<TableName, SourceTable>> outdated =
            now ->
                !now.keySet().equals(described.keySet())
                    || now.values().stream()
                        .anyMatch(table -> hasChanged(table) || recopyDue.test(table.name()));
        End end =
            streaming.run(new Streaming.Course(logStart, position, goal.isContinuous(), outdated));
        if (end != End.DONE) {
          return end;
        }
        if (follows.stream().anyMatch(Round::purges)) {
          return End.AGAIN;
        }
        settled.addAll(streaming.entries());
        position = replays ? streaming.reached() : position;
      }
    }
    End end = finishAt(position, settled);
    boolean behind =
        first
            && goal.extent() == Goal.Extent.CATCH_UP
            && snapshot.get() instanceof NoRows start
            && start.isPast();
    return end == End.DONE && behind ? End.AGAIN : end;
  }

  /** Whether the plan leaves snapshots for the next round to remove. */
  private static boolean purges(TablePlan.Follow plan) {
    return plan.design().shape().properties().containsKey(TableShape.PURGE_PENDING);
  }

  /** Starts the copies, and returns the position of their snapshot. */
  private SourcePosition startCopies(boolean first) {
    SourcePosition position = snapshot.get().position();
    // The snapshot shows the tables as they were described only if they are still so after it.
    Map<TableName, SourceTable> now = resources.describe();
    for (TablePlan.Copy copy : copies) {
      SourceTable table = now.get(copy.target().source());
      if (table == null || !table.fingerprint().equals(copy.design().source().fingerprint())) {
        throw new Replan(copy.target().source() + " changed as its copy began");
      }
    }
    copies.stream()
        .sorted(Comparator.comparingLong(TablePlan.Copy::bytes))
        .forEach(copy -> copier.start(copy, snapshot));
    if (first) {
      checkpoints.write(
          resources.source(),
          position,
          Stream.concat(resting.stream(), copier.pendingEntries().stream()).toList(),
          Optional.empty());
    }
    return position;
  }

  /** Whether a table can be followed now and could not before, or the other way round. */
  private boolean hasChanged(SourceTable table) {
    SourceTable before = described.get(table.name());
    return before == null
        || before.whyNotFollowed().isPresent() != table.whyNotFollowed().isPresent();
  }

  private End finishAt(SourcePosition position, List<Checkpoint.Entry> settled) {
    if (!awaitCopies()) {
      return End.STOPPED;
    }
    Optional<List<Checkpoint.Entry>> copied = copier.entriesAt(position);
    if (copied.isEmpty()) {
      return End.AGAIN;
    }
    Optional<Transaction> witness =
        checkpoints
            .last()
            .filter(last -> last.position().equals(position))
            .flatMap(Checkpoint::lastTransaction);
    checkpoints.write(
        resources.source(),
        position,
        Stream.concat(settled.stream(), copied.get().stream()).toList(),
        witness);
    resources.source().acknowledge(position);
    return End.DONE;
  }

  private boolean awaitCopies() {
    Control control = resources.control();
    while (copier.isBusy()) {
      if (control.isCutShort() || control.isOutOfTime()) {
        return false;
      }
      copier.awaitNews();
      copier.commitFinished();
    }
    return true;
  }

  private End awaitFirstCopies() {
    long started = System.nanoTime();
    while (copier.isBusy()
        && !(copier.hasCommitted() && System.nanoTime() - started > GATHERING.toNanos())) {
      if (resources.control().isCutShort()) {
        return End.STOPPED;
      }
      copier.awaitNews();
      copier.commitFinished();
    }
    return End.AGAIN;
  }
}
