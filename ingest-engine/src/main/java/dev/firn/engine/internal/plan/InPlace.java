package dev.firn.engine.internal.plan;

import dev.firn.engine.internal.settings.PipelineSettings;
import dev.firn.engine.internal.settings.TableRule;
import dev.firn.engine.internal.source.Drift;
import dev.firn.engine.internal.source.SourcePosition;
import dev.firn.engine.internal.source.SourceTable;
import java.util.List;
import java.util.Optional;

/** Plans a table for a job that has many writers, and so can neither copy nor replay one. */
public final class InPlace {
  private InPlace() {}

  public static LakeTable create(LakeTables tables, SourceTable table, TableRule rule) {
    RuleCheck.checkColumnNames(rule, List.of(table), true);
    return tables.create(table, rule);
  }

  public static TablePlan park(PipelineSettings settings, LakeTable target, String cause) {
    return new Refusals(settings, name -> settings.ruleFor(name).orElseThrow()).park(target, cause);
  }

  /** Either follows the table as it is, from no position in particular, or parks it. */
  public static TablePlan plan(
      PipelineSettings settings, SourceTable table, TableRule rule, LakeTable target) {
    TableState state = TableState.of(target.table(), settings.name());
    Refusals refusals = new Refusals(settings, name -> rule);
    Optional<TablePlan> refused = refusals.of(table, target, state, false, true);
    if (refused.isPresent()) {
      return refused.get();
    }
    TableDesign design = Designer.of(table, rule, target.table(), state, !state.hasContent());
    return Optional.of(state)
        .filter(TableState::hasContent)
        .flatMap(stored -> table.driftSince(stored.fingerprint()).rewritten().or(design::needsCopy))
        .map(reason -> refusals.park(target, "It has to be made anew, because " + reason))
        .orElse(
            new TablePlan.Follow(
                target, design, SourcePosition.NONE, state, Drift.NONE, TablePlan.Start.AS_IT_IS));
  }
}
