package dev.firn.engine.plan;

import dev.firn.catalog.FirnException;
import dev.firn.catalog.table.FirnColumns;
import dev.firn.engine.config.PipelineSettings;
import dev.firn.source.ability.SupportsInferredSchema;
import dev.firn.source.ability.SupportsPushedChanges;
import dev.firn.source.config.TableRule;
import dev.firn.source.table.SourceColumn;
import dev.firn.source.table.SourceTable;
import dev.firn.source.table.TableName;
import dev.firn.writer.spec.TableSpec;
import dev.firn.writer.table.OutsideChanges;
import java.util.List;
import java.util.Optional;
import java.util.function.Function;
import org.apache.iceberg.Schema;

/**
 * Finds what parks a table: a rule that does not fit or has changed, a rollback or a write by
 * another engine, or a schema change that the compatibility mode refuses.
 */
public final class SchemaChangeValidator {
  private static final String ROLLED_BACK =
      "Another engine has rolled it back, so it lacks changes that the log no longer has";

  private final PipelineSettings settings;
  private final Function<TableName, TableRule> rules;

  public SchemaChangeValidator(PipelineSettings settings, Function<TableName, TableRule> rules) {
    this.settings = settings;
    this.rules = rules;
  }

  /**
   * The plan that parks a table or leaves it parked, if it cannot go on.
   *
   * @param requested whether a person has asked for a copy
   * @param onlyLog whether the source's tables turn up in its log
   */
  public Optional<TablePlan> validate(
      SourceTable table, LakeTable target, TableState state, boolean requested, boolean onlyLog) {
    TableRule rule = rules.apply(table.name());
    Optional<String> mismatch = TableRuleValidator.findMismatch(rule, table);
    // A table that turns up in the middle of a log must not stop the others.
    boolean firstSeen = onlyLog && !state.hasContent();
    TableState known = firstSeen ? state.withFingerprint(table.fingerprint()) : state;
    // Inferred columns are known only while their events are, so their refusal has to be stored.
    // And
    // what is to be hidden stays so, even if the rule goes or the column is renamed meanwhile.
    boolean fixedColumns = !(table instanceof SupportsInferredSchema) && !onlyLog;
    boolean hidesMore =
        !state.newlyHiddenColumns(table, rule).isEmpty()
            || state.storesHiddenValues(table, rule, target.table().schema());
    // Nor must a table whose rule fails only because it needs a column that is held, or that an
    // earlier rule has hidden.
    TableRule ofFile = settings.ruleFor(table.name()).orElseThrow();
    if (mismatch.isPresent() && TableRuleValidator.findMismatch(ofFile, table).isEmpty()) {
      String reason =
          "%s Name the column under columns in a rule for this table, with {} or a mask. Then: firn recopy %s"
              .formatted(mismatch.get(), target.name());
      return Optional.of(
          TablePlan.Idle.parked(target, known, reason).mayPassIf(fixedColumns && !hidesMore));
    }
    if (firstSeen && mismatch.isPresent()) {
      String reason =
          "%s Mend the rule, or declare the column under columns; the table then starts from what the log has."
              .formatted(mismatch.get());
      return Optional.of(TablePlan.Idle.parked(target, known, reason));
    }
    List<SourceColumn> toHide = state.newlyHiddenColumns(table, rule);
    if (rule.shared() && !toHide.isEmpty()) {
      String reason =
          "Its column %s is now to be hidden, or masked otherwise, and a copy cannot remove values from a shared table. Give the rule another table with to in each pipeline, let the service or the next sync fill that, and drop this table."
              .formatted(toHide.get(0).name());
      return Optional.of(TablePlan.Idle.parked(target, state, reason));
    }
    if (state.status() == TableState.Status.PARKED && !requested && !firstSeen) {
      return Optional.of(new TablePlan.Idle(target, state));
    }
    // If the source table is unchanged, the pipeline file is at fault, and fixing it loses
    // nothing.
    if (mismatch.isPresent() && (requested || !state.hasContent() || isUnchanged(state, table))) {
      throw new FirnException.BadSettings(mismatch.get());
    }
    if (requested || !state.hasContent()) {
      return Optional.empty();
    }
    Function<String, TablePlan> refuse =
        cause -> parked(target, cause).mayPassIf(fixedColumns && !hidesMore);
    return mismatch
        .map(refuse)
        .or(() -> when(target.isRolledBack(), ROLLED_BACK).map(cause -> park(target, cause)))
        .or(() -> findOutsideChange(state, target).map(cause -> park(target, cause)))
        .or(
            () ->
                findRuleChange(state, table, target)
                    .map(cause -> parked(target, cause).mayPassIf(!hidesMore)))
        .or(() -> new CompatibilityChecker(state, table, rule).findViolation().map(refuse));
  }

  /** Parks a table until a person asks for a new copy. */
  public TablePlan park(LakeTable target, String cause) {
    return parked(target, cause);
  }

  private static TablePlan.Idle parked(LakeTable target, String cause) {
    String reason =
        "%s. The table keeps its last good snapshot. To go on from the source as it is now: firn recopy %s"
            .formatted(cause.replaceFirst("\\.$", ""), target.name());
    return TablePlan.Idle.parked(target, target.state(), reason);
  }

  Optional<String> findRuleChange(TableState state, SourceTable table, LakeTable target) {
    TableRule rule = rules.apply(table.name());
    Schema stored = target.table().schema();
    for (SourceColumn column : table.columns()) {
      TableRule.ColumnRule now = rule.column(column.name());
      TableState.Column old = state.formerColumn(table, column).orElse(null);
      if (old != null && !old.isHeld() && !old.treatment().equals(now.describe())) {
        return Optional.of(
            now.held()
                ? "The column %s is stored, and is now held, as it may have the values of a hidden one. A copy will remove it from the lake, unless you first name it under columns with {}"
                    .formatted(column.name())
                : "The column %s was stored %s, and by the pipeline file %s is to be stored %s"
                    .formatted(
                        old.source().name(), old.treatment(), column.name(), now.describe()));
      }
    }
    if (hasSoftDeletes(rule) != hasSoftDeletes(target)) {
      return Optional.of(
          "The pipeline file has changed deletes to " + (hasSoftDeletes(rule) ? "soft" : "hard"));
    }
    if (state.storesHiddenValues(table, rule, stored)) {
      return Optional.of("The pipeline file now hides a column that its earlier events have");
    }
    if (rule.writeMode().append() != FirnColumns.isEventLog(stored)) {
      return Optional.of(
          "The pipeline file has changed mode to %s, and a copy will replace all its rows"
              .formatted(rule.writeMode().append() ? "append" : "upsert"));
    }
    return when(
        SystemColumns.hasMetadata(rule, stored) != FirnColumns.hasMetadata(stored),
        "The pipeline file has changed metadata-columns to " + rule.writeMode().metadataColumns());
  }

  /**
   * Detects rows that another engine has changed. A Flink job's own stream is exempt: it cannot be
   * read again, so there is nothing to restore its table from.
   */
  private Optional<String> findOutsideChange(TableState state, LakeTable target) {
    return when(
        state.status() == TableState.Status.LIVE
            && !(settings.source() instanceof SupportsPushedChanges)
            && OutsideChanges.existIn(target.table(), settings.name()),
        "Another engine has changed its rows, so it no longer equals its source");
  }

  private static boolean isUnchanged(TableState state, SourceTable table) {
    return state.columns().stream().map(TableState.Column::source).toList().equals(table.columns())
        && state.key().equals(table.key())
        && (state.status() == TableState.Status.COPIED) == table.whyNotCaptured().isPresent();
  }

  static boolean hasSoftDeletes(TableRule rule) {
    return rule.mergeRules().contains(TableRule.MergeRule.SOFT_DELETES);
  }

  static boolean hasSoftDeletes(LakeTable target) {
    return target.table().schema().asStruct().field(TableSpec.DELETED) != null;
  }

  static Optional<String> when(boolean condition, String reason) {
    return condition ? Optional.of(reason) : Optional.empty();
  }
}
