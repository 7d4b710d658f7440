package dev.firn.engine.runtime;

import dev.firn.engine.context.ParkTableException;
import dev.firn.engine.context.PipelineContext;
import dev.firn.engine.internal.job.LakeWork;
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

/** Widens a table's number columns, if they are outgrown, before a plan relies on its rows. */
final class NumberRewritePlanner {
  private final PipelineContext context;
  private final SessionTasks tasks;
  private final TablePlanner planner;

  NumberRewritePlanner(PipelineContext context, SessionTasks tasks, TablePlanner planner) {
    this.context = context;
    this.tasks = tasks;
    this.planner = planner;
  }

  /** The search for numbers that an earlier release has rounded, if nobody has looked yet. */
  Optional<LakeWork> roundingCheck(SourceTable table, LakeTable target) {
    TableRule rule = context.rule(table.name());
    return NumberColumnRewrite.needsRoundingCheck(target.table(), table, rule)
        ? Optional.of(
            new LakeWork(
                "It is being searched for rounded numbers.",
                unused -> checkForRoundedNumbers(table, target, rule)))
        : Optional.empty();
  }

  /** The plan that parks a table, if its numbers keep this plan from being carried out. */
  Optional<TablePlan> refusal(SourceTable table, TablePlan plan) {
    return mappingOf(plan)
        .flatMap(NumberColumnRewrite::refusal)
        .or(
            () ->
                rewriteFor(plan)
                    .flatMap(NumberColumnRewrite::cause)
                    .flatMap(cause -> refuseIfLarge(table, plan.target(), cause)))
        .map(cause -> planner.park(plan.target(), cause));
  }

  /** The rewrite that has to come before a plan, if any. */
  Optional<LakeWork> rewrite(TablePlan plan) {
    Optional<SourcePosition> from =
        plan instanceof TablePlan.Follow follow ? Optional.of(follow.from()) : Optional.empty();
    return rewriteFor(plan)
        .filter(rewrite -> rewrite.cause().isPresent())
        .map(
            rewrite ->
                new LakeWork(
                    "It is being rewritten, with types that hold its numbers.",
                    job ->
                        ParkTableException.guard(
                            plan.target().source(),
                            () -> rewrite.commit(from, job.allocator(), () -> stopIfAsked(job)))));
  }

  private static Optional<TableMapping> mappingOf(TablePlan plan) {
    if (plan instanceof TablePlan.Follow follow) {
      return Optional.of(follow.mapping());
    }
    return plan instanceof TablePlan.Copy copy ? Optional.of(copy.mapping()) : Optional.empty();
  }

  /** Empty if the plan keeps none of the table's rows. */
  private Optional<NumberColumnRewrite> rewriteFor(TablePlan plan) {
    boolean keepsRows =
        plan instanceof TablePlan.Follow follow
            ? !follow.completesCopy() && follow.start() != TablePlan.StartingRows.EMPTY
            : plan instanceof TablePlan.Copy copy && copy.method() != TablePlan.CopyMethod.REPLACE;
    LakeTable target = plan.target();
    return mappingOf(plan)
        .filter(unused -> keepsRows)
        .map(mapping -> new NumberColumnRewrite(target, mapping, context.rule(target.source())));
  }

  private Optional<String> refuseIfLarge(SourceTable table, LakeTable target, String cause) {
    long inLake = target.sizeInBytes();
    long bytes = inLake == 0 ? 0 : Math.max(inLake, context.source().estimateBytes(table));
    return bytes > context.settings().recopyMaxBytes() && !tasks.asksForCopy(target.name())
        ? Optional.of(
            "%s, and at %,d MB it is larger than recopy-max-size".formatted(cause, bytes >> 20))
        : Optional.empty();
  }

  /** An unfinished copy by that release may have rounded numbers too, so it is discarded. */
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

  private static void stopIfAsked(PipelineContext job) {
    if (job.isCancelled()) {
      throw new CancellationException();
    }
  }
}
