package dev.firn.flink.internal.job;

import dev.firn.engine.config.PipelineSettings;
import dev.firn.engine.plan.LakeTable;
import dev.firn.engine.plan.LakeTableResolver;
import dev.firn.engine.plan.SchemaChangeValidator;
import dev.firn.engine.plan.SchemaMapper;
import dev.firn.engine.plan.TableMapping;
import dev.firn.engine.plan.TablePlan;
import dev.firn.engine.plan.TableRuleValidator;
import dev.firn.engine.plan.TableState;
import dev.firn.source.SourcePosition;
import dev.firn.source.config.TableRule;
import dev.firn.source.table.SchemaDiff;
import dev.firn.source.table.SourceTable;
import java.util.List;
import java.util.Optional;

/** Plans a table for a job that has many writers, and so can neither copy nor replay one. */
public final class InPlacePlanner {
  private InPlacePlanner() {}

  public static LakeTable create(LakeTableResolver tables, SourceTable table, TableRule rule) {
    TableRuleValidator.checkColumnNames(rule, List.of(table), true);
    return tables.create(table, rule);
  }

  public static TablePlan park(PipelineSettings settings, LakeTable target, String cause) {
    return new SchemaChangeValidator(settings, name -> settings.ruleFor(name).orElseThrow())
        .park(target, cause);
  }

  /** Either follows the table as it is, from no position in particular, or parks it. */
  public static TablePlan plan(
      PipelineSettings settings, SourceTable table, TableRule rule, LakeTable target) {
    TableState state = TableState.of(target.table(), settings.name());
    SchemaChangeValidator refusals = new SchemaChangeValidator(settings, name -> rule);
    Optional<TablePlan> refused = refusals.validate(table, target, state, false, true);
    if (refused.isPresent()) {
      return refused.get();
    }
    TableMapping design =
        SchemaMapper.mapExistingTable(table, rule, target.table(), state, !state.hasContent());
    return Optional.of(state)
        .filter(TableState::hasContent)
        .flatMap(
            stored -> table.diffSince(stored.fingerprint()).recopyReason().or(design::needsCopy))
        .map(reason -> refusals.park(target, "It has to be made anew, because " + reason))
        .orElse(
            new TablePlan.Follow(
                target,
                design,
                SourcePosition.NONE,
                state,
                SchemaDiff.NONE,
                TablePlan.StartingRows.AS_IT_IS));
  }
}
