package dev.firn.engine.plan;

import static dev.firn.engine.plan.SchemaChangeValidator.when;

import dev.firn.catalog.FirnException;
import dev.firn.catalog.table.CommittedPosition;
import dev.firn.catalog.table.FirnColumns;
import dev.firn.engine.config.PipelineSettings;
import dev.firn.source.Source;
import dev.firn.source.SourcePosition;
import dev.firn.source.ability.SupportsReplay;
import dev.firn.source.config.TableRule;
import dev.firn.source.table.SchemaDiff;
import dev.firn.source.table.SourceTable;
import dev.firn.source.table.TableName;
import dev.firn.writer.spec.TableSpec;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Function;
import org.apache.iceberg.Table;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Compares each source table with what the lake has stored of it, and decides. A change that the
 * rules refuse parks the table. One that they allow is applied in place if the log and Iceberg can
 * both express it; otherwise the general remedy is to copy the table again.
 */
public final class TablePlanner {
  private static final Logger LOG = LoggerFactory.getLogger(TablePlanner.class);

  /**
   * What the run knows of a table beyond what the table itself stores.
   *
   * @param checkpoint the position up to which the table is known to have had no further changes
   * @param requested whether a person has asked for a copy
   * @param outOfStep why the log could not be applied, if it could not
   */
  public record SessionFacts(
      Optional<SourcePosition> checkpoint, boolean requested, Optional<String> outOfStep) {}

  private final PipelineSettings settings;
  private final Function<TableName, TableRule> rules;
  private final Source source;
  private final LakeTableResolver lakeTables;
  private final SchemaChangeValidator validator;

  /** Takes the rule to carry out for each table, which also has its hidden and held columns. */
  public TablePlanner(
      PipelineSettings settings,
      Function<TableName, TableRule> rules,
      Source source,
      LakeTableResolver lakeTables) {
    this.rules = rules;
    this.settings = settings;
    this.source = source;
    this.lakeTables = lakeTables;
    this.validator = new SchemaChangeValidator(settings, rules);
  }

  /**
   * Finds or creates the lake's table for each source table, once the rules are known to fit them.
   */
  public Map<TableName, LakeTable> resolveTargets(List<SourceTable> tables) {
    Map<TableName, LakeTable> targets = new HashMap<>();
    tables.forEach(
        table ->
            lakeTables
                .find(table.name(), rule(table))
                .ifPresent(target -> targets.put(table.name(), target)));
    for (TableRule rule : settings.tables()) {
      List<SourceTable> matched =
          tables.stream()
              .filter(table -> settings.ruleFor(table.name()).equals(Optional.of(rule)))
              .toList();
      List<SourceTable> fresh =
          matched.stream().filter(table -> !targets.containsKey(table.name())).toList();
      if (matched.isEmpty()
          && !(source instanceof SupportsReplay)
          && (tables.isEmpty() || !rule.isCatchAll())) {
        LOG.warn("{}: {} matches no table.", rule.origin(), rule.match());
      } else if (!matched.isEmpty()) {
        boolean firstCopy =
            matched.stream()
                .map(table -> targets.get(table.name()))
                .allMatch(
                    target ->
                        target == null
                            || !TableState.of(target.table(), settings.name()).hasContent());
        TableRuleValidator.checkColumnNames(
            rule,
            matched,
            firstCopy
                && matched.stream()
                    .noneMatch(table -> TableRuleValidator.hidesRenamed(rule, rule(table))));
      }
      fresh.stream()
          .filter(unused -> !(source instanceof SupportsReplay))
          .flatMap(table -> TableRuleValidator.findMismatch(rule, table).stream())
          .findFirst()
          .ifPresent(
              misfit -> {
                throw new FirnException.BadSettings(misfit);
              });
    }
    tables.stream()
        .filter(table -> !targets.containsKey(table.name()))
        .sorted(Comparator.comparing(table -> !LakeTableResolver.keepsName(table.name())))
        .forEach(table -> targets.put(table.name(), lakeTables.create(table, rule(table))));
    return targets;
  }

  /**
   * Decides what a table needs.
   *
   * @param logStart the earliest position that the source can still deliver
   */
  public TablePlan plan(
      SourceTable table, LakeTable target, SessionFacts known, SourcePosition logStart) {
    TableState state = TableState.of(target.table(), settings.name());
    TableRule rule = rule(table);
    Optional<TablePlan> unread =
        ReadLimitValidator.validate(table, rule, target, state, known.requested);
    if (unread.isPresent()) {
      return unread.get();
    }
    Optional<TablePlan> resumed =
        StagedCopy.of(target.table(), settings.name())
            .filter(unused -> known.outOfStep.isEmpty())
            .flatMap(staged -> resumeCopy(table, target, state, staged, logStart));
    if (resumed.isPresent()) {
      return resumed.get();
    }
    Optional<TablePlan> refused =
        validator.validate(table, target, state, known.requested, source instanceof SupportsReplay);
    if (refused.isPresent()) {
      return refused.get();
    }
    if (known.requested && known.outOfStep.isPresent() && source instanceof SupportsReplay) {
      String reason = known.outOfStep.get();
      if (rule.shared() || !SupportsReplay.of(source).get().awaitSnapshot(table.name(), reason)) {
        return copyAgain(table, target, state, reason, known, logStart);
      }
    }
    if (!known.requested
        && !state.hasContent()
        && SupportsReplay.of(source).filter(replay -> replay.mayHaveLostStart(table)).isPresent()) {
      return ReplayPlanner.parkWithoutStart(table, target, state);
    }
    if (known.requested || !state.hasContent()) {
      return source instanceof SupportsReplay
          ? replay(table, target, state, known, logStart)
          : copy(table, target, state);
    }
    CommittedPosition bookmark =
        CommittedPosition.read(target.table().properties(), settings.name()).orElseThrow();
    TableMapping design = SchemaMapper.mapExistingTable(table, rule, target.table(), state, false);
    SchemaDiff drift = table.diffSince(state.fingerprint());
    SourcePosition from = position(bookmark, known);
    Optional<String> reason =
        known
            .outOfStep
            .or(table::whyNotCaptured)
            .or(drift::recopyReason)
            .or(design::needsCopy)
            .or(() -> whyNotReconcilable(drift, design, rule))
            .or(
                () ->
                    when(
                        state.status() != TableState.Status.LIVE
                            || !source.isAtOrAfter(from, logStart),
                        "the log does not have all of its changes"));
    return reason.isEmpty()
        ? new TablePlan.Follow(target, design, from, state, drift, TablePlan.StartingRows.AS_IT_IS)
        : copyAgain(table, target, state, reason.get(), known, logStart);
  }

  /**
   * The design that a table was last written with, if its source and its rule still give that one.
   */
  public static Optional<TableMapping> storedMapping(
      SourceTable table, TableRule rule, Table lakeTable, TableState state) {
    if (!state.hasContent() || TableRuleValidator.findMismatch(rule, table).isPresent()) {
      return Optional.empty();
    }
    return Optional.of(SchemaMapper.mapExistingTable(table, rule, lakeTable, state, false))
        .filter(
            design ->
                design.state().columns().equals(state.columns())
                    && design.state().key().equals(state.key()))
        .filter(
            design ->
                design.spec().schema().sameSchema(TableSpec.of(lakeTable, List.of()).schema()));
  }

  /** An unfinished copy goes on if nothing has changed and the log reaches back to its start. */
  private Optional<TablePlan> resumeCopy(
      SourceTable table,
      LakeTable target,
      TableState state,
      StagedCopy staged,
      SourcePosition logStart) {
    if (TableRuleValidator.findMismatch(rule(table), table).isPresent()
        || !source.isAtOrAfter(staged.position(), logStart)) {
      return Optional.empty();
    }
    TablePlan.Copy copy = copy(table, target, state);
    TableMapping design = copy.mapping();
    Optional<StagedCopy> fitting = staged.adaptTo(design, target.table());
    if (!copy.resumable() || fitting.isEmpty()) {
      return Optional.empty();
    }
    return Optional.of(
        staged.isComplete()
            ? new TablePlan.Follow(
                target,
                design,
                staged.position(),
                design.state(),
                SchemaDiff.NONE,
                TablePlan.StartingRows.STAGED_COPY)
            : new TablePlan.Copy(target, design, copy.method(), copy.bytes(), false, fitting));
  }

  /** The plan for a table whose source is gone. */
  public TablePlan dropped(LakeTable target) {
    return new TablePlan.Idle(
        target,
        TableState.of(target.table(), settings.name())
            .with(
                TableState.Status.DROPPED,
                "The source no longer has " + target.source() + ". The lake keeps its last rows."));
  }

  public TablePlan park(LakeTable target, String cause) {
    return validator.park(target, cause);
  }

  private TablePlan copyAgain(
      SourceTable table,
      LakeTable target,
      TableState state,
      String reason,
      SessionFacts known,
      SourcePosition logStart) {
    String cause =
        "It has to be copied again, because " + reason.replaceFirst("\\. To have it.*", "");
    if (rule(table).shared()) {
      return park(target, cause + ", and a copy cannot remove rows from a shared table");
    }
    SupportsReplay replay = SupportsReplay.of(source).orElse(null);
    if (replay != null && known.outOfStep.isPresent()) {
      return park(
          target,
          "Its events cannot be applied, because "
              + reason
              + ". Check its key, or have the connector send a new snapshot of the table. Or else"
              + " use mode: append, or with a key on-missing-row: fill-null under source");
    }
    if (replay != null && !replay.isComplete()) {
      return park(target, cause + ", and the log no longer has all of its events");
    }
    if (replay != null) {
      LOG.info("Replaying {} from the log's beginning, because {}.", target.name(), reason);
      return replay(table, target, state, known, logStart);
    }
    TablePlan.Copy copy = copy(table, target, state);
    if (copy.bytes() > settings.recopyMaxBytes()) {
      return park(
          target,
          "%s, and at %,d MB it is larger than recopy-max-size"
              .formatted(cause, copy.bytes() >> 20));
    }
    if (table.whyNotCaptured().isEmpty()) {
      LOG.info("Copying {} again, because {}.", target.name(), reason);
    }
    return copy;
  }

  private TablePlan replay(
      SourceTable table,
      LakeTable target,
      TableState state,
      SessionFacts known,
      SourcePosition logStart) {
    ReplayPlanner.ReplayStart past =
        new ReplayPlanner.ReplayStart(
            logStart,
            CommittedPosition.read(target.table().properties(), settings.name())
                .filter(bookmark -> SchemaChangeValidator.findRollback(bookmark, target).isEmpty())
                .map(bookmark -> position(bookmark, known)),
            validator.findRuleChange(state, table, target));
    return ReplayPlanner.plan(
        SupportsReplay.of(source).orElseThrow(), table, rule(table), target, state, past);
  }

  /** An idle table does not commit, so the checkpoint may vouch for it beyond its own position. */
  private SourcePosition position(CommittedPosition bookmark, SessionFacts known) {
    SourcePosition own = new SourcePosition(bookmark.position());
    return known.checkpoint.filter(position -> source.isAtOrAfter(position, own)).orElse(own);
  }

  private TablePlan.Copy copy(SourceTable table, LakeTable target, TableState state) {
    TableRule rule = rule(table);
    table
        .whyNotCaptured()
        .ifPresent(
            why -> LOG.warn("{} is copied whole at each sync, because {}.", target.name(), why));
    boolean purges =
        ReadLimitValidator.needsPurge(table, state)
            || state.storesHiddenValues(table, rule, target.table().schema());
    TablePlan.CopyMethod method = TablePlan.CopyMethod.REPLACE;
    if (rule.shared()) {
      method = TablePlan.CopyMethod.MERGE;
    } else if (rule.writeMode().append()
        && FirnColumns.isEventLog(target.table().schema())
        && state.hasContent()) {
      method = TablePlan.CopyMethod.APPEND;
    } else if (!purges
        && SchemaChangeValidator.hasSoftDeletes(rule)
        && SchemaChangeValidator.hasSoftDeletes(target)
        && state.hasContent()) {
      // Rows that were deleted softly can stay if the old files can still be read by key.
      TableMapping inPlace =
          SchemaMapper.mapExistingTable(table, rule, target.table(), state, false);
      List<Integer> oldKey =
          state.key().stream()
              .flatMap(id -> state.columns().stream().filter(c -> c.source().id() == id))
              .map(TableState.Column::fieldId)
              .toList();
      if (inPlace.spec().key().equals(oldKey)
          && PartitionSpecHistory.orphanedField(target.table(), inPlace.spec().schema())
              .isEmpty()) {
        method = TablePlan.CopyMethod.DELETE_AND_MERGE;
      }
    }
    TableMapping design =
        SchemaMapper.mapExistingTable(
            table, rule, target.table(), state, method == TablePlan.CopyMethod.REPLACE);
    Optional<String> orphaned =
        PartitionSpecHistory.orphanedField(target.table(), design.spec().schema());
    if (method == TablePlan.CopyMethod.APPEND && orphaned.isPresent()) {
      throw new FirnException.BadSettings(
          "%s: the events of %s are partitioned by %s, whose column hiding would remove. Nothing was changed. First, with columns as it was and without that partition, run firn recopy %2$s and firn maintain --all-files."
              .formatted(rule.origin(), target.name(), orphaned.get()));
    }
    return new TablePlan.Copy(
        target, design, method, source.estimateBytes(table), purges, Optional.empty());
  }

  private static Optional<String> whyNotReconcilable(
      SchemaDiff drift, TableMapping design, TableRule rule) {
    boolean unreadable =
        drift.staleRows().stream()
            .flatMap(filter -> filter.columnIds().stream())
            .map(design.projection()::indexOf)
            .anyMatch(
                output ->
                    output < 0
                        || design.projection().outputs().get(output).masked()
                        || design.projection().outputs().get(output).type().isListType());
    boolean needsOwnRows =
        !drift.doubtfulColumns().isEmpty()
            || drift.staleRows().filter(filter -> !filter.onlyAdded()).isPresent();
    return when(unreadable, "its partitions have changed, and the lake does not have their key")
        .or(
            () ->
                when(
                    (rule.shared() || rule.writeMode().append()) && needsOwnRows,
                    "its rows may have changed without the log telling"));
  }

  private TableRule rule(SourceTable table) {
    return rules.apply(table.name());
  }
}
