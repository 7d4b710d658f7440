package dev.firn.engine.internal.run;

import dev.firn.engine.internal.plan.LakeTable;
import dev.firn.engine.internal.plan.NumberRewrite;
import dev.firn.engine.internal.plan.Planner;
import dev.firn.engine.internal.plan.TableDesign;
import dev.firn.engine.internal.plan.TablePlan;
import dev.firn.engine.internal.plan.TableState;
import dev.firn.engine.internal.settings.TableRule;
import dev.firn.engine.internal.source.SourceTable;
import dev.firn.writer.internal.MergeWriter;
import dev.firn.writer.internal.TableShape;
import java.util.Optional;
import java.util.function.Supplier;
import org.apache.iceberg.Snapshot;
import org.apache.iceberg.SnapshotSummary;
import org.apache.iceberg.util.PropertyUtil;

/** Sees to it that a table's columns hold its numbers before a plan builds on its rows. */
final class ExactNumbers {
  private final Resources resources;
  private final Goal goal;
  private final Planner planner;

  ExactNumbers(Resources resources, Goal goal, Planner planner) {
    this.resources = resources;
    this.goal = goal;
    this.planner = planner;
  }

  /** Plans a table. If that has to be rewritten first, it does so and plans again, or parks it. */
  TablePlan plan(SourceTable table, LakeTable target, Supplier<TablePlan> planning) {
    TableRule rule = resources.rule(table.name());
    if (NumberRewrite.isUnchecked(target.table(), table, rule)) {
      check(table, target, rule);
    }
    TablePlan plan = planning.get();
    TableDesign design;
    boolean keepsRows;
    Optional<String> from = Optional.empty();
    if (plan instanceof TablePlan.Follow follow) {
      design = follow.design();
      keepsRows = !follow.completesCopy() && follow.start() != TablePlan.Start.EMPTY;
      from = Optional.of(follow.from().text());
    } else if (plan instanceof TablePlan.Copy copy) {
      design = copy.design();
      keepsRows = copy.method() != TablePlan.Method.REPLACE;
    } else {
      return plan;
    }
    Optional<String> refusal = NumberRewrite.refusal(design);
    if (refusal.isPresent()) {
      return planner.park(target, refusal.get());
    }
    NumberRewrite rewrite = new NumberRewrite(target, design, rule);
    Optional<String> cause = keepsRows ? rewrite.cause() : Optional.empty();
    if (cause.isEmpty()) {
      return plan;
    }
    long bytes = bytes(table, target);
    if (bytes > resources.settings().recopyMaxBytes() && !goal.recopy().includes(target.name())) {
      return planner.park(
          target,
          "%s, and at %,d MB it is larger than recopy-max-size"
              .formatted(cause.get(), bytes >> 20));
    }
    Optional<String> planned = from;
    Parking.guard(
        table.name(),
        () ->
            rewrite.commit(
                resources.settings().name(), planned, resources.allocator(), this::stopIfAsked));
    return planning.get();
  }

  /** An unfinished copy of an earlier release may have rounded numbers too, so it starts over. */
  private void check(SourceTable table, LakeTable target, TableRule rule) {
    try (MergeWriter writer = resources.writer(target, TableShape.of(target.table()))) {
      writer.discardStage();
    }
    target.table().refresh();
    TableState state = TableState.of(target.table(), resources.settings().name());
    Parking.guard(
        table.name(),
        () -> NumberRewrite.check(target.table(), table, rule, state, resources.allocator()));
  }

  /**
   * The larger of the table's sizes in the source and in the lake, or 0 if the lake has no rows.
   */
  private long bytes(SourceTable table, LakeTable target) {
    Snapshot current = target.table().currentSnapshot();
    long inLake =
        current == null
            ? 0
            : PropertyUtil.propertyAsLong(
                current.summary(), SnapshotSummary.TOTAL_FILE_SIZE_PROP, 0);
    return inLake == 0 ? 0 : Math.max(inLake, resources.source().bytes(table));
  }

  private void stopIfAsked() {
    if (resources.control().isCutShort()) {
      throw new Replan("it was told to stop");
    }
  }
}
