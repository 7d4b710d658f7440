package dev.firn.engine.plan;

import static dev.firn.engine.plan.SchemaChangeValidator.when;
import static java.util.Objects.requireNonNull;

import dev.firn.catalog.FirnException;
import dev.firn.catalog.failure.Failures;
import dev.firn.catalog.table.FirnColumns;
import dev.firn.engine.config.PipelineSettings;
import dev.firn.source.Source;
import dev.firn.source.SourcePosition;
import dev.firn.source.ability.SupportsReplay;
import dev.firn.source.config.TableRule;
import dev.firn.source.table.CaptureObstacle;
import dev.firn.source.table.SchemaDiff;
import dev.firn.source.table.SourceTable;
import dev.firn.source.table.TableName;
import dev.firn.writer.spec.TableSpec;
import java.util.Comparator;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.BiConsumer;
import java.util.function.Function;
import org.apache.iceberg.Table;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Compares each source table with what the lake has stored of it, and decides on its {@link
 * TablePlan}. A change that the rules refuse parks the table. One that they allow is applied in
 * place if the log and Iceberg can both express it; otherwise the general remedy is to copy the
 * table again.
 */
public final class TablePlanner {
  private static final Logger LOG = LoggerFactory.getLogger(TablePlanner.class);

  /**
   * What the session knows of a table beyond what the table itself stores.
   *
   * @param checkpoint the position up to which the table is known to have had no further changes
   * @param stale whether the log has been let go for it, or a copy of it is still due
   * @param requested whether a person has asked for a copy
   * @param outOfSync why the log could not be applied, if it could not
   */
  public record SessionFacts(
      Optional<SourcePosition> checkpoint,
      boolean stale,
      boolean requested,
      Optional<String> outOfSync) {}

  private final PipelineSettings settings;
  private final Function<TableName, TableRule> rules;
  private final Source source;
  private final @Nullable SupportsReplay replay;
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
    this.replay = SupportsReplay.of(source).orElse(null);
    this.lakeTables = lakeTables;
    this.validator = new SchemaChangeValidator(settings, rules);
  }

  /**
   * Finds or creates the lake's table for each source table, once the rules are known to fit them.
   * None is created for a table that {@link #isUndescribed}.
   *
   * @param refuse takes each table that its rule does not fit, before any is created, and each that
   *     the catalog does not let Firn create. It may throw
   * @param onServerError takes each table whose creation has failed with one. It may throw
   */
  public Map<TableName, LakeTable> resolveTargets(
      List<SourceTable> tables,
      BiConsumer<SourceTable, FirnException.BadSettings> refuse,
      BiConsumer<SourceTable, RuntimeException> onServerError) {
    Map<TableName, LakeTable> targets = new HashMap<>();
    tables.forEach(
        table ->
            lakeTables
                .find(table.name(), rule(table))
                .ifPresent(target -> targets.put(table.name(), target)));
    Set<TableName> refused = new HashSet<>();
    for (TableRule rule : settings.tables()) {
      checkRule(
          rule, tables, targets, refuse.andThen((table, mistake) -> refused.add(table.name())));
    }
    List<SourceTable> missing =
        tables.stream()
            .filter(table -> !targets.containsKey(table.name()))
            .filter(table -> !refused.contains(table.name()) && !isUndescribed(table))
            .sorted(Comparator.comparing(table -> !LakeTableNames.keepsName(table.name())))
            .toList();
    lakeTables
        .creator()
        .createAll(
            missing,
            this::rule,
            (table, failure) -> {
              if (failure instanceof FirnException.BadSettings denied) {
                refuse.accept(table, denied);
              } else if (Failures.isServerError(failure)) {
                onServerError.accept(table, failure);
              } else {
                throw failure;
              }
            })
        .forEach(created -> targets.put(created.source(), created));
    return targets;
  }

  /** Whether the source can tell no more of a table than its name, and why it is unavailable. */
  public static boolean isUndescribed(SourceTable table) {
    return table.whyUnavailable().isPresent() && table.columns().isEmpty();
  }

  /**
   * Decides what a table needs.
   *
   * @param logStart the earliest position that the source can still deliver
   */
  public TablePlan plan(
      SourceTable table, LakeTable target, SessionFacts facts, SourcePosition logStart) {
    TableState state = target.state();
    TableRule rule = rule(table);
    Optional<TablePlan> unread =
        ReadLimitValidator.validate(table, rule, target, state, facts.requested);
    if (unread.isPresent()) {
      return unread.get();
    }
    Optional<StagedCopy> staged = StagedCopy.of(target.table(), settings.name());
    if (staged.isPresent() && facts.outOfSync.isEmpty()) {
      Optional<TablePlan> resumed = resumeCopy(table, target, state, staged.get(), logStart);
      if (resumed.isPresent()) {
        return resumed.get();
      }
    }
    Optional<TablePlan> refused =
        validator.validate(table, target, state, facts.requested, replay != null);
    if (refused.isPresent()) {
      return refused.get();
    }
    if (facts.requested && facts.outOfSync.isPresent() && replay != null) {
      String reason = facts.outOfSync.get();
      if (rule.shared() || !replay.awaitSnapshot(table.name(), reason)) {
        return copyAgain(table, target, state, reason, facts, logStart);
      }
    }
    if (!facts.requested
        && !state.hasContent()
        && replay != null
        && replay.mayHaveLostStart(table)) {
      return ReplayPlanner.parkWithoutStart(table, target, state);
    }
    if (facts.requested || !state.hasContent()) {
      return replay != null
          ? planReplay(table, target, state, facts, logStart)
          : copy(table, target, state, facts.requested);
    }
    TableMapping mapping = SchemaMapper.mapExistingTable(table, rule, target.table(), state, false);
    SchemaDiff diff = table.diffSince(state.fingerprint());
    SourcePosition from = position(target, facts).orElseThrow();
    Optional<String> reason =
        facts
            .outOfSync
            .or(() -> table.whyNotCaptured().map(CaptureObstacle::cause))
            .or(diff::recopyReason)
            .or(mapping::needsCopy)
            .or(() -> whyNotReconcilable(diff, mapping, rule));
    if (reason.isEmpty()
        && (state.status() != TableState.Status.LIVE
            || facts.stale
            || !source.isAtOrAfter(from, logStart))) {
      if (replay == null
          && state.status() == TableState.Status.LIVE
          && rule.mergeRules().contains(TableRule.MergeRule.NULL_KEEPS_VALUE)) {
        return park(
            target,
            "The log does not have all of its changes, and a copy would lose what merge: non-null"
                + " has kept");
      }
      reason = Optional.of("the log does not have all of its changes");
    }
    return reason.isEmpty()
        ? new TablePlan.Follow(target, mapping, from, state, diff, TablePlan.StartingRows.AS_IT_IS)
        : copyAgain(table, target, state, reason.get(), facts, logStart);
  }

  /**
   * The mapping that a table was last written with, if its source and its rule still give that one.
   */
  public static Optional<TableMapping> storedMapping(
      SourceTable table, TableRule rule, Table lakeTable, TableState state) {
    if (!state.hasContent() || TableRuleValidator.findMismatch(rule, table).isPresent()) {
      return Optional.empty();
    }
    TableMapping mapping = SchemaMapper.mapExistingTable(table, rule, lakeTable, state, false);
    boolean same =
        mapping.state().columns().equals(state.columns())
            && mapping.state().key().equals(state.key())
            && mapping.spec().schema().sameSchema(TableSpec.of(lakeTable, List.of()).schema());
    return same ? Optional.of(mapping) : Optional.empty();
  }

  private void checkRule(
      TableRule rule,
      List<SourceTable> tables,
      Map<TableName, LakeTable> targets,
      BiConsumer<SourceTable, FirnException.BadSettings> refuse) {
    List<SourceTable> matched = TableRuleValidator.matchedBy(rule, settings, tables);
    if (matched.isEmpty()) {
      if (replay == null && (tables.isEmpty() || !rule.isCatchAll())) {
        LOG.warn("{}: {} matches no table.", rule.origin(), rule.match());
      }
      return;
    }
    boolean firstCopy = true;
    for (SourceTable table : matched) {
      LakeTable target = targets.get(table.name());
      firstCopy &=
          (target == null || !target.state().hasContent())
              && !TableRuleValidator.hidesRenamed(rule, rule(table));
    }
    List<SourceTable> described = matched.stream().filter(table -> !isUndescribed(table)).toList();
    try {
      if (!described.isEmpty()) {
        TableRuleValidator.checkColumnNames(rule, described, firstCopy);
      }
    } catch (FirnException.BadSettings mistake) {
      described.forEach(table -> refuse.accept(table, mistake));
      return;
    }
    for (SourceTable table : described) {
      if (replay == null && !targets.containsKey(table.name())) {
        TableRuleValidator.findMismatch(rule, table)
            .ifPresent(mismatch -> refuse.accept(table, new FirnException.BadSettings(mismatch)));
      }
    }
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
    TablePlan.Copy copy = copy(table, target, state, false);
    TableMapping mapping = copy.mapping();
    Optional<StagedCopy> fitting = staged.adaptTo(mapping, target.table());
    if (!copy.resumable()) {
      return Optional.empty();
    }
    if (fitting.isEmpty()) {
      return staged
          .stateBefore(mapping)
          .filter(before -> staged.isComplete())
          .flatMap(before -> completeByRereading(target, mapping, staged, before));
    }
    return Optional.of(
        staged.isComplete()
            ? new TablePlan.Follow(
                target,
                mapping,
                staged.position(),
                mapping.state(),
                SchemaDiff.NONE,
                TablePlan.StartingRows.STAGED_COPY)
            : new TablePlan.Copy(target, mapping, copy.method(), copy.bytes(), false, fitting));
  }

  /** Completes a copy during which partitions have changed, in one commit with their rows. */
  private Optional<TablePlan> completeByRereading(
      LakeTable target, TableMapping mapping, StagedCopy staged, TableState before) {
    SchemaDiff diff = mapping.source().diffSince(before.fingerprint());
    if (!StagedCopy.isMendedByRereading(diff)
        || whyNotReconcilable(diff, mapping, rule(mapping.source())).isPresent()) {
      return Optional.empty();
    }
    return Optional.of(
        new TablePlan.Follow(
            target, mapping, staged.position(), before, diff, TablePlan.StartingRows.STAGED_COPY));
  }

  /**
   * The plan that parks a table until a person decides, because of what its source withholds. That
   * may stop showing, so it has to be stored even while the table cannot be planned otherwise.
   */
  public Optional<TablePlan> parkForWithheldValues(
      SourceTable table, LakeTable target, boolean requested) {
    return ReadLimitValidator.validate(table, rule(table), target, target.state(), requested)
        .filter(plan -> plan instanceof TablePlan.Idle idle && !idle.mayPass());
  }

  /** The plan for a table whose source is gone. */
  public TablePlan dropped(LakeTable target) {
    return new TablePlan.Idle(
        target,
        target
            .state()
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
      SessionFacts facts,
      SourcePosition logStart) {
    String cause = "It has to be copied again, because " + reason;
    if (rule(table).shared()) {
      return park(target, cause + ", and a copy cannot remove rows from a shared table");
    }
    if (replay != null && facts.outOfSync.isPresent()) {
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
      return planReplay(table, target, state, facts, logStart);
    }
    TablePlan.Copy copy = copy(table, target, state, false);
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

  private TablePlan planReplay(
      SourceTable table,
      LakeTable target,
      TableState state,
      SessionFacts facts,
      SourcePosition logStart) {
    ReplayPlanner.ReplayStart start =
        new ReplayPlanner.ReplayStart(
            logStart,
            target.isRolledBack() ? Optional.empty() : position(target, facts),
            validator.findRuleChange(state, table, target),
            settings.source().ruleOfAddedTable(settings.name(), table.name()).isPresent());
    return ReplayPlanner.plan(requireNonNull(replay), table, rule(table), target, state, start);
  }

  /**
   * The position to stream from. An idle table does not commit, so the checkpoint may be ahead of
   * the table's own position.
   */
  private Optional<SourcePosition> position(LakeTable target, SessionFacts facts) {
    return target
        .position()
        .map(own -> facts.checkpoint.filter(last -> source.isAtOrAfter(last, own)).orElse(own));
  }

  private TablePlan.Copy copy(
      SourceTable table, LakeTable target, TableState state, boolean requested) {
    TableRule rule = rule(table);
    table
        .whyNotCaptured()
        .ifPresent(
            why -> LOG.warn("{} is copied whole at each sync, because {}.", target.name(), why));
    boolean purges =
        ReadLimitValidator.needsPurge(table, state)
            || state.storesHiddenValues(table, rule, target.table().schema())
            // Only when asked, as a purge costs consumers their place.
            || (requested
                && !rule.shared()
                && state.storedDroppedHiddenColumn(
                    table, settings.ruleFor(table.name()).orElse(rule), target.table()));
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
    TableMapping mapping =
        SchemaMapper.mapExistingTable(
            table, rule, target.table(), state, method == TablePlan.CopyMethod.REPLACE);
    Optional<String> orphaned =
        PartitionSpecHistory.orphanedField(target.table(), mapping.spec().schema());
    if (method == TablePlan.CopyMethod.APPEND && orphaned.isPresent()) {
      throw new FirnException.BadSettings(
          "%s: the events of %s are partitioned by %s, whose column hiding would remove. Nothing was changed. First, with columns as it was and without that partition, run firn recopy %2$s and firn maintain --all-files."
              .formatted(rule.origin(), target.name(), orphaned.get()));
    }
    return new TablePlan.Copy(
        target, mapping, method, source.estimateBytes(table), purges, Optional.empty());
  }

  private static Optional<String> whyNotReconcilable(
      SchemaDiff diff, TableMapping mapping, TableRule rule) {
    boolean unreadable =
        diff.staleRows().stream()
            .flatMap(filter -> filter.columnIds().stream())
            .map(mapping.projection()::indexOf)
            .anyMatch(
                output ->
                    output < 0
                        || mapping.projection().outputs().get(output).masked()
                        || mapping.projection().outputs().get(output).type().isListType());
    boolean needsOwnRows =
        !diff.doubtfulColumns().isEmpty()
            || diff.staleRows().filter(filter -> !filter.onlyAdded()).isPresent();
    if (unreadable) {
      return Optional.of("its partitions have changed, and the lake does not have their key");
    }
    return when(
        (rule.shared() || rule.writeMode().append()) && needsOwnRows,
        "its rows may have changed without the log telling");
  }

  private TableRule rule(SourceTable table) {
    return rules.apply(table.name());
  }
}
