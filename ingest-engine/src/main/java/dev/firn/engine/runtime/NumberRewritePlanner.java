package dev.firn.engine.runtime;

import dev.firn.engine.context.ParkTableException;
import dev.firn.engine.context.PipelineContext;
import dev.firn.engine.plan.LakeTable;
import dev.firn.engine.plan.NumberColumnRewrite;
import dev.firn.engine.plan.TableMapping;
import dev.firn.engine.plan.TablePlan;
import dev.firn.engine.plan.TablePlanner;
import dev.firn.engine.plan.TableState;
import dev.firn.source.SourcePosition;
import dev.firn.source.config.TableRule;
import dev.firn.source.table.SourceTable;
import dev.firn.writer.MergeWriter;
import dev.firn.writer.spec.TableSpec;
import java.util.Optional;
import java.util.concurrent.CancellationException;
import java.util.function.Supplier;
import org.apache.iceberg.Snapshot;
import org.apache.iceberg.SnapshotSummary;
import org.apache.iceberg.util.PropertyUtil;

/** Widens a table's number columns, if they are outgrown, before a plan relies on its rows. */
final class NumberRewritePlanner {
  private final PipelineContext context;
  private final SessionGoal goal;
  private final TablePlanner planner;

  NumberRewritePlanner(PipelineContext context, SessionGoal goal, TablePlanner planner) {
    this.context = context;
    this.goal = goal;
    this.planner = planner;
  }

  /**
   * Plans a table. If its rows have to be rewritten first, rewrites them and plans again, or else
   * parks the table.
   *
   * @throws java.util.concurrent.CancellationException if the session ends during a rewrite
   */
  TablePlan plan(SourceTable table, LakeTable target, Supplier<TablePlan> planning) {
    TableRule rule = context.rule(table.name());
    if (NumberColumnRewrite.needsRoundingCheck(target.table(), table, rule)) {
      checkForRoundedNumbers(table, target, rule);
    }
    TablePlan plan = planning.get();
    TableMapping mapping;
    boolean keepsRows;
    Optional<SourcePosition> from;
    if (plan instanceof TablePlan.Follow follow) {
      mapping = follow.mapping();
      keepsRows = !follow.completesCopy() && follow.start() != TablePlan.StartingRows.EMPTY;
      from = Optional.of(follow.from());
    } else if (plan instanceof TablePlan.Copy copy) {
      mapping = copy.mapping();
      from = Optional.empty();
      keepsRows = copy.method() != TablePlan.CopyMethod.REPLACE;
    } else {
      return plan;
    }
    Optional<String> refusal = NumberColumnRewrite.refusal(mapping);
    if (refusal.isPresent()) {
      return planner.park(target, refusal.get());
    }
    NumberColumnRewrite rewrite = new NumberColumnRewrite(target, mapping, rule);
    Optional<String> cause = keepsRows ? rewrite.cause() : Optional.empty();
    if (cause.isEmpty()) {
      return plan;
    }
    long bytes = sizeInBytes(table, target);
    if (bytes > context.settings().recopyMaxBytes() && !goal.recopy().includes(target.name())) {
      return planner.park(
          target,
          "%s, and at %,d MB it is larger than recopy-max-size"
              .formatted(cause.get(), bytes >> 20));
    }

    ParkTableException.guard(
        table.name(), () -> rewrite.commit(from, context.allocator(), this::stopIfAsked));
    return planning.get();
  }

  /**
   * Looks for numbers that an earlier release has rounded. An unfinished copy by that release may
   * have some too, so it is discarded.
   */
  private void checkForRoundedNumbers(SourceTable table, LakeTable target, TableRule rule) {
    try (MergeWriter writer = context.openWriter(target, TableSpec.of(target.table()))) {
      writer.discardStagedLoad();
    }
    target.table().refresh();
    TableState state = target.state();
    ParkTableException.guard(
        table.name(),
        () ->
            NumberColumnRewrite.checkForRounding(
                target.table(), table, rule, state, context.allocator()));
  }

  /**
   * The larger of the table's sizes in the source and in the lake, or 0 if the lake has no rows.
   */
  private long sizeInBytes(SourceTable table, LakeTable target) {
    Snapshot current = target.table().currentSnapshot();
    long inLake =
        current == null
            ? 0
            : PropertyUtil.propertyAsLong(
                current.summary(), SnapshotSummary.TOTAL_FILE_SIZE_PROP, 0);
    return inLake == 0 ? 0 : Math.max(inLake, context.source().estimateBytes(table));
  }

  private void stopIfAsked() {
    if (context.control().isSessionEnding()) {
      throw new CancellationException();
    }
  }
}
