package dev.firn.engine.internal.apply;

import dev.firn.engine.config.PipelineSettings;
import dev.firn.engine.context.PipelineContext;
import dev.firn.engine.internal.job.SharedSnapshot;
import dev.firn.engine.plan.TablePlan;
import dev.firn.source.TableSubscription;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;
import java.util.function.BiConsumer;
import java.util.stream.Stream;

/** The appliers that one reader of the log feeds. They share a budget of memory. */
public final class ApplierGroup {
  private final List<TableApplier> appliers = new ArrayList<>();
  private volatile boolean hasFailure;

  private ApplierGroup() {}

  /** Opens an applier for each plan. A table for which that fails is left out of the group. */
  public static ApplierGroup open(
      PipelineContext context,
      List<TablePlan.Follow> plans,
      SharedSnapshot snapshot,
      BiConsumer<TablePlan.Follow, RuntimeException> onFailure) {
    ApplierGroup group = new ApplierGroup();
    try {
      for (TablePlan.Follow plan : plans) {
        try {
          group.appliers.add(new TableApplier(context, plan, snapshot, group));
        } catch (RuntimeException e) {
          onFailure.accept(plan, e);
        }
      }
    } catch (RuntimeException e) {
      group.appliers.forEach(TableApplier::close);
      throw e;
    }
    return group;
  }

  public Stream<TableApplier> stream() {
    return appliers.stream();
  }

  public List<TableApplier> toList() {
    return List.copyOf(appliers);
  }

  public List<TableSubscription> subscriptions() {
    return stream().map(TableApplier::subscription).toList();
  }

  /** Takes an applier out. From then on another thread may use it. */
  public void remove(TableApplier applier) {
    appliers.remove(applier);
    applier.leaveGroup();
  }

  /** Whether any of them has had a {@link TableApplier#failure}. */
  public boolean hasFailure() {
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
}
