package dev.firn.engine.runtime;

import dev.firn.engine.internal.absence.AbsentTables;
import dev.firn.engine.internal.apply.ApplierGroup;
import dev.firn.engine.internal.apply.TableApplier;
import dev.firn.engine.plan.LakeTable;
import dev.firn.engine.plan.TablePlan;
import dev.firn.engine.plan.TableState;
import dev.firn.source.table.SourceTable;
import dev.firn.source.table.TableName;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * Carries the tables that a cycle has not touched over to the next, which then need not load them.
 *
 * <p>Such a table is no older than if the first cycle had gone on: its writer loads it before any
 * commit, and it keeps its age, so it is looked at for other engines' changes just as often. A
 * table for which anything has happened, in the source or in the session, is loaded anew.
 */
final class IdleTables {

  /**
   * @param source as it was planned; null if the source has dropped it
   */
  private record IdleTable(LakeTable target, @Nullable SourceTable source, long loadedAtNanos) {

    Duration age() {
      return Duration.ofNanos(System.nanoTime() - loadedAtNanos);
    }

    boolean isStill(@Nullable SourceTable now) {
      if (source == null || now == null) {
        return source == null && now == null;
      }
      return source.fingerprint().equals(now.fingerprint())
          && source.columns().equals(now.columns());
    }
  }

  private final Duration maxAge;
  private final AbsentTables absent;
  private final SessionTasks tasks;
  private final List<LakeTable> preloaded = new ArrayList<>();
  private final List<TableApplier> streamed = new ArrayList<>();
  private final Map<String, IdleTable> kept = new HashMap<>();
  private final Map<String, IdleTable> taken = new HashMap<>();

  IdleTables(Duration maxAge, AbsentTables absent, SessionTasks tasks) {
    this.maxAge = maxAge;
    this.absent = absent;
    this.tasks = tasks;
  }

  /** Takes tables that have just been loaded, for the session's first cycle. */
  void addPreloaded(List<LakeTable> tables) {
    preloaded.addAll(tables);
  }

  /** The tables that a new cycle may use as they are, given the source's present tables. */
  List<LakeTable> take(Map<TableName, SourceTable> described) {
    for (TableApplier applier : streamed) {
      if (absent.find(applier.name()).isEmpty() && applier.isUntouched()) {
        TablePlan.Follow plan = applier.plan();
        long loadedAt = System.nanoTime() - applier.sinceLoaded().toNanos();
        kept.put(
            applier.lakeName(), new IdleTable(plan.target(), plan.mapping().source(), loadedAt));
      }
    }
    streamed.clear();
    taken.clear();
    kept.forEach(
        (name, idle) -> {
          TableName source = idle.target.source();
          if (idle.age().compareTo(maxAge) < 0
              && idle.isStill(described.get(source))
              && absent.find(source).isEmpty()
              && !tasks.isCopyDue(name)) {
            taken.put(name, idle);
          }
        });
    kept.clear();
    List<LakeTable> reusable = new ArrayList<>(preloaded);
    preloaded.clear();
    taken.values().forEach(idle -> reusable.add(idle.target));
    return reusable;
  }

  /** Whether {@link #take} has carried a table over to this cycle. */
  boolean isReused(LakeTable target) {
    return taken.containsKey(target.name());
  }

  /** Takes note of a cycle's new appliers, and tells those of reused tables how old these are. */
  void watch(ApplierGroup appliers) {
    for (TableApplier applier : appliers.toList()) {
      IdleTable idle = taken.get(applier.lakeName());
      if (idle != null) {
        applier.setSinceLoaded(idle.age());
      }
      // An absent table may go to a job, and so to another thread.
      if (absent.find(applier.name()).isEmpty()) {
        streamed.add(applier);
      }
    }
  }

  /** Keeps those tables that have stored already that their source is gone. */
  void keepDropped(List<LakeTable> dropped) {
    for (LakeTable target : dropped) {
      if (target.state().status() == TableState.Status.DROPPED) {
        IdleTable fresh = new IdleTable(target, null, System.nanoTime());
        kept.put(target.name(), taken.getOrDefault(target.name(), fresh));
      }
    }
  }
}
