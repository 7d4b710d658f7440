package dev.firn.engine.context;

import dev.firn.engine.hiding.HeldColumn;
import dev.firn.engine.plan.LakeTable;
import dev.firn.engine.plan.TablePlan;
import dev.firn.engine.plan.TableState;
import dev.firn.source.table.TableName;
import java.time.Instant;
import java.time.InstantSource;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.ConcurrentSkipListMap;
import org.jspecify.annotations.Nullable;

/**
 * Where each table stands, as a session last decided. Only the session's threads write, and they
 * look at the lake's tables without holding a lock, so a reader never waits.
 */
public final class TableConditions {
  /**
   * One table.
   *
   * @param name its name in the lake
   * @param reason why it is not simply live, or empty
   * @param committedAt when this engine last committed to it
   */
  public record TableCondition(
      String name,
      TableName source,
      TableState.Status status,
      String reason,
      List<HeldColumn> heldColumns,
      Optional<Instant> committedAt) {}

  private final Map<String, TableCondition> tables = new ConcurrentSkipListMap<>();
  private final InstantSource clock;

  /** Null while a session runs. */
  private volatile @Nullable Instant releasedAt = Instant.MIN;

  TableConditions(InstantSource clock) {
    this.clock = clock;
  }

  /** In the order of their names. Empty until a session has looked at the lake. */
  public List<TableCondition> all() {
    return List.copyOf(tables.values());
  }

  /**
   * Whether these are at least as new as a reading of the lake that began at a time. Between
   * sessions other commands may write, so a later reading knows better.
   */
  public boolean isNewerThan(Instant reading) {
    Instant released = releasedAt;
    return released == null || released.isAfter(reading);
  }

  /** Takes the tables that have no plan yet as the lake has stored them. */
  public void found(Collection<LakeTable> targets) {
    boolean newSession = releasedAt != null;
    for (LakeTable target : targets) {
      if (newSession || !tables.containsKey(target.name())) {
        TableState stored = target.state();
        decided(target, stored.status(), stored.reason());
      }
    }
    releasedAt = null;
  }

  /** Forgets the tables that the pipeline no longer has, given the names of those it has. */
  public void retain(Set<String> names) {
    tables.keySet().retainAll(names);
  }

  public void planned(TablePlan plan) {
    if (plan instanceof TablePlan.Idle idle) {
      decided(plan.target(), idle.state().status(), idle.state().reason());
    } else if (plan instanceof TablePlan.Follow follow) {
      TableState state = follow.mapping().state();
      decided(
          plan.target(),
          follow.completesCopy() ? TableState.Status.COPYING : state.status(),
          state.reason());
    } else if (plan instanceof TablePlan.Copy copy) {
      // A table that the log cannot follow keeps saying so during each of its copies.
      TableState state = copy.mapping().state();
      decided(
          plan.target(),
          state.status() == TableState.Status.LIVE ? TableState.Status.COPYING : state.status(),
          state.reason());
    }
  }

  public void decided(LakeTable target, TableState.Status status, String reason) {
    List<HeldColumn> held =
        status == TableState.Status.DROPPED
            ? List.of()
            : HeldColumn.of(target.table(), target.pipeline());
    tables.compute(
        target.name(),
        (name, old) ->
            new TableCondition(
                name,
                target.source(),
                status,
                reason,
                held,
                old == null ? Optional.empty() : old.committedAt));
  }

  /** The same without a look at the lake's table, which may be missing or broken. */
  public void decided(String name, TableName source, TableState.Status status, String reason) {
    tables.compute(
        name,
        (unused, old) ->
            new TableCondition(
                name,
                source,
                status,
                reason,
                old == null ? List.of() : old.heldColumns,
                old == null ? Optional.empty() : old.committedAt));
  }

  /** A table that commits has finished its copy, if it had one. */
  void committed(String table) {
    tables.computeIfPresent(
        table,
        (name, old) ->
            new TableCondition(
                name,
                old.source,
                old.status == TableState.Status.COPYING ? TableState.Status.LIVE : old.status,
                old.reason,
                old.heldColumns,
                Optional.of(clock.instant())));
  }

  @Nullable TableCondition get(String table) {
    return tables.get(table);
  }

  void release() {
    if (releasedAt == null) {
      releasedAt = clock.instant();
    }
  }
}
