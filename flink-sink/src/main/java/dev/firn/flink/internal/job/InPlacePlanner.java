package dev.firn.flink.internal.job;

import dev.firn.engine.config.PipelineSettings;
import dev.firn.engine.plan.LakeTable;
import dev.firn.engine.plan.LakeTableResolver;
import dev.firn.engine.plan.SchemaChangeValidator;
import dev.firn.engine.plan.SchemaMapper;
import dev.firn.engine.plan.TableMapping;
import dev.firn.engine.plan.TablePlan;
import dev.firn.engine.plan.TablePlan.StartingRows;
import dev.firn.engine.plan.TableRuleValidator;
import dev.firn.engine.plan.TableState;
import dev.firn.source.SourcePosition;
import dev.firn.source.config.TableRule;
import dev.firn.source.table.SchemaDiff;
import dev.firn.source.table.SourceTable;
import java.util.List;
import java.util.Optional;

/** Plans a table for a job that has many writers, and so can neither copy nor replay one. */
final class InPlacePlanner {
  private InPlacePlanner() {}

  static TablePlan park(PipelineSettings settings, LakeTable target, String cause) {
    return new SchemaChangeValidator(settings, name -> settings.ruleFor(name).orElseThrow())
        .park(target, "It cannot be followed, because " + cause);
  }

  static LakeTable create(LakeTableResolver tables, SourceTable table, TableRule rule) {
    TableRuleValidator.checkColumnNames(rule, List.of(table), true);
    return tables.creator().create(table, rule);
  }

  /** Keeps the table's rows and continues with them, or parks the table if it would need a copy. */
  static TablePlan plan(
      PipelineSettings settings, SourceTable table, TableRule rule, LakeTable target) {
    TableState state = target.state();
    SchemaChangeValidator validator = new SchemaChangeValidator(settings, name -> rule);
    Optional<TablePlan> refused = validator.validate(table, target, state, false, true);
    if (refused.isPresent()) {
      return refused.get();
    }
    TableMapping mapping =
        SchemaMapper.mapExistingTable(table, rule, target.table(), state, !state.hasContent());
    if (state.hasContent()) {
      Optional<String> reason =
          table.diffSince(state.fingerprint()).recopyReason().or(mapping::needsCopy);
      if (reason.isPresent()) {
        return validator.park(target, "It has to be made anew, because " + reason.get());
      }
    }
    return new TablePlan.Follow(
        target, mapping, SourcePosition.NONE, state, SchemaDiff.NONE, StartingRows.AS_IT_IS);
  }
}
