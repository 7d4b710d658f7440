package dev.firn.engine.runtime;

import dev.firn.engine.config.PipelineSettings;
import dev.firn.engine.internal.job.SharedSnapshot;
import dev.firn.engine.plan.TablePlan;
import dev.firn.source.TableSubscription;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;
import java.util.stream.Stream;

/** The appliers that one reader of the log feeds. They share a budget of memory. */
final class ApplierGroup {
  private final List<TableApplier> appliers = new ArrayList<>();
  private volatile boolean hasFailure;

  private ApplierGroup() {}

  /** Opens an applier for each plan. A table for which that fails is left out of the stream. */
  static ApplierGroup open(
      SessionState session, List<TablePlan.Follow> plans, SharedSnapshot snapshot) {
    ApplierGroup group = new ApplierGroup();
    try {
      plans.forEach(plan -> group.add(session, plan, snapshot));
    } catch (RuntimeException e) {
      group.appliers.forEach(TableApplier::close);
      throw e;
    }
    return group;
  }

  Stream<TableApplier> stream() {
    return appliers.stream();
  }

  List<TableApplier> toList() {
    return List.copyOf(appliers);
  }

  List<TableSubscription> subscriptions() {
    return stream().map(TableApplier::subscription).toList();
  }

  /** Takes an applier out. From then on another thread may use it. */
  void remove(TableApplier applier) {
    appliers.remove(applier);
    applier.leaveGroup();
  }

  /** Whether any of them has had a {@link TableApplier#failure}. */
  boolean hasFailure() {
    return hasFailure;
  }

  void failed() {
    hasFailure = true;
  }

  void spillIfOverBudget() {
    while (stream().mapToLong(TableApplier::bufferedBytes).sum()
        > PipelineSettings.MAX_BUFFER_BYTES) {
      Collections.max(appliers, Comparator.comparingLong(TableApplier::bufferedBytes)).spill();
    }
  }

  private void add(SessionState session, TablePlan.Follow plan, SharedSnapshot snapshot) {
    try {
      appliers.add(new TableApplier(session.context(), plan, snapshot, this));
    } catch (RuntimeException e) {
      session.failures().record(plan.target(), e, Duration.ZERO);
      session.absent().hold(plan, plan.from(), plan.target().snapshotId());
      session.background().requestPlan();
    }
  }
}
