package dev.firn.engine.runtime;

import dev.firn.engine.internal.absence.AbsentTable;
import dev.firn.engine.internal.absence.GiveWayBudget;
import dev.firn.engine.internal.apply.TableApplier;
import dev.firn.engine.internal.history.TableHistories;
import dev.firn.engine.internal.job.SharedSnapshot;
import dev.firn.engine.internal.job.SnapshotRequest;
import dev.firn.engine.plan.LakeTable;
import dev.firn.engine.plan.TablePlan;
import dev.firn.source.SnapshotUnavailableException;
import dev.firn.source.SourcePosition;
import dev.firn.source.ability.SupportsConcurrentSnapshot;
import dev.firn.source.table.SourceTable;
import dev.firn.source.table.TableName;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Predicate;
import java.util.stream.Stream;

/**
 * Gets a cycle the snapshot that its plans need, and takes those out of the cycle that have to wait
 * for one. A service waits only a moment for it. If it takes longer, the other tables go on, and a
 * later cycle finds it ready.
 */
final class CycleSnapshot {
  /** A snapshot most often comes at once, and waiting for it then saves a cycle. Tests set it. */
  private final Duration quickTime = Duration.ofMillis(Long.getLong("firn.snapshot.quick-ms", 500));

  private final SessionState session;
  private final BackgroundWork background;
  private final SharedSnapshot snapshot;
  private final Map<TableName, SourceTable> described;
  private final SourcePosition logStart;
  private final List<TablePlan.Copy> copies;
  private final List<TablePlan.Follow> follows;

  /** It removes the plans that have to wait from the two lists. */
  CycleSnapshot(
      SessionState session,
      SharedSnapshot snapshot,
      Map<TableName, SourceTable> described,
      SourcePosition logStart,
      List<TablePlan.Copy> copies,
      List<TablePlan.Follow> follows) {
    this.session = session;
    this.background = session.background();
    this.snapshot = snapshot;
    this.described = described;
    this.logStart = logStart;
    this.copies = copies;
    this.follows = follows;
  }

  /**
   * Returns the snapshot's position, if that is where the cycle's stream has to get to.
   *
   * @param first whether the log has no checkpoint yet, so that no table can go on without it
   */
  Optional<SourcePosition> take(boolean first) {
    Optional<SnapshotRequest> earlier = background.takeSnapshotRequest();
    if (earlier.isPresent() && (first || plans().noneMatch(servedBy(earlier.get())))) {
      earlier.get().discard();
      earlier = Optional.empty();
    }
    if (!first && plans().noneMatch(CycleSnapshot::needsSnapshot)) {
      return Optional.empty();
    }
    try {
      Optional<SourcePosition> target;
      if (earlier.isPresent()) {
        target = takeEarlier(earlier.get());
      } else {
        target = first || !mayGoOn() ? Optional.of(snapshot.get().position()) : request();
      }
      snapshot.setRestartable(
          plans().filter(CycleSnapshot::needsSnapshot).allMatch(this::mayRestart));
      return target;
    } catch (SnapshotUnavailableException e) {
      if (first) {
        throw e;
      }
      for (TablePlan plan : remove(CycleSnapshot::needsSnapshot)) {
        LakeTable target = plan.target();
        if (plan instanceof TablePlan.Copy) {
          session.absent().add(target).markStale(target.position());
        }
        session.failures().waitForSnapshot(target, String.valueOf(e.getMessage()));
        session.holdLog(described.get(target.source()), target, logStart, false);
      }
      return Optional.empty();
    }
  }

  private boolean mayGoOn() {
    return session.goal().isContinuous()
        && session.context().source() instanceof SupportsConcurrentSnapshot;
  }

  private Optional<SourcePosition> request() {
    SnapshotRequest request =
        new SnapshotRequest(
            session.context().source(),
            plans().filter(CycleSnapshot::needsSnapshot).toList(),
            logStart,
            TableHistories.sourceTime(session.context()));
    if (!request.await(quickTime)) {
      return leaveForLater(request);
    }
    snapshot.set(request);
    return Optional.of(snapshot.get().position());
  }

  /**
   * This snapshot is older than the cycle's plans. A table that has changed since, or whose commit
   * waits for the log's present end, cannot go by it.
   */
  private Optional<SourcePosition> takeEarlier(SnapshotRequest request) {
    if (!request.done().isDone()) {
      return leaveForLater(request);
    }
    snapshot.set(request);
    Predicate<TablePlan> served = servedBy(request);
    boolean stopsThere = follows.stream().anyMatch(served);
    if (putOff(
        served.negate().and(plan -> needsSnapshot(plan) || (stopsThere && isBlocked(plan))))) {
      background.requestPlan();
    }
    return stopsThere ? Optional.of(snapshot.get().position()) : Optional.empty();
  }

  private Optional<SourcePosition> leaveForLater(SnapshotRequest request) {
    background.awaitSnapshot(request);
    putOff(CycleSnapshot::needsSnapshot);
    return Optional.empty();
  }

  /**
   * Leaves some tables for a later cycle to plan as this one has. Returns whether there are any.
   */
  private boolean putOff(Predicate<TablePlan> which) {
    List<TablePlan> plans = remove(which);
    for (TablePlan plan : plans) {
      LakeTable target = plan.target();
      session.failures().keepOutOfSync(target.source());
      session.holdLog(described.get(target.source()), target, logStart, false);
      if (session.absent().add(target).reason().isEmpty()) {
        session
            .context()
            .control()
            .activity()
            .waits()
            .setWorking(target.source(), "A snapshot of the source is being taken for it.");
      }
    }
    return !plans.isEmpty();
  }

  /** The stream reads for a copy that it completes, and so would fail with its snapshot. */
  private boolean mayRestart(TablePlan plan) {
    return !(plan instanceof TablePlan.Follow follow && follow.completesCopy())
        && session
            .absent()
            .find(plan.target().source())
            .map(AbsentTable::giveWayBudget)
            .map(GiveWayBudget::mayGiveWay)
            .orElse(true);
  }

  private List<TablePlan> remove(Predicate<TablePlan> which) {
    List<TablePlan> removed = plans().filter(which).toList();
    copies.removeIf(which);
    follows.removeIf(which);
    return removed;
  }

  private Stream<TablePlan> plans() {
    return Stream.concat(copies.stream(), follows.stream());
  }

  private static Predicate<TablePlan> servedBy(SnapshotRequest request) {
    return plan -> needsSnapshot(plan) && request.serves(plan);
  }

  private static boolean needsSnapshot(TablePlan plan) {
    return !(plan instanceof TablePlan.Follow follow) || TableApplier.needsSnapshot(follow);
  }

  private static boolean isBlocked(TablePlan plan) {
    return plan instanceof TablePlan.Follow follow && follow.schemaDiff().changesRowLayout();
  }
}
