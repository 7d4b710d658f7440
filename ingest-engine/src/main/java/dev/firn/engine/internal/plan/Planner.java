package dev.firn.engine.internal.plan;

import static dev.firn.engine.internal.plan.Refusals.when;

import dev.firn.catalog.FirnException;
import dev.firn.catalog.internal.Bookmark;
import dev.firn.engine.internal.settings.PipelineSettings;
import dev.firn.engine.internal.settings.TableRule;
import dev.firn.engine.internal.source.Drift;
import dev.firn.engine.internal.source.Replay;
import dev.firn.engine.internal.source.Source;
import dev.firn.engine.internal.source.SourcePosition;
import dev.firn.engine.internal.source.SourceTable;
import dev.firn.engine.internal.source.TableName;
import dev.firn.feed.internal.FirnColumns;
import dev.firn.writer.internal.TableShape;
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
public final class Planner {
  private static final Logger LOG = LoggerFactory.getLogger(Planner.class);

  /**
   * What the run knows of a table beyond what the table itself stores.
   *
   * @param checkpoint the position up to which the table is known to have had no further changes
   * @param requested whether a person has asked for a copy
   * @param outOfStep why the log could not be applied, if it could not
   */
  public record Knowledge(
      Optional<SourcePosition> checkpoint, boolean requested, Optional<String> outOfStep) {}

  private final PipelineSettings settings;
  private final Function<TableName, TableRule> rules;
  private final Source source;
  private final LakeTables lakeTables;
  private final Refusals refusals;

  /** Takes the rule to carry out for each table, which also has its hidden and held columns. */
  public Planner(
      PipelineSettings settings,
      Function<TableName, TableRule> rules,
      Source source,
      LakeTables lakeTables) {
    this.rules = rules;
    this.settings = settings;
    this.source = source;
    this.lakeTables = lakeTables;
    this.refusals = new Refusals(settings, rules);
  }

  /**
   * Finds or creates the lake's table for each source table, once the rules are known to fit them.
   */
  public Map<TableName, LakeTable> targets(List<SourceTable> tables) {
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
          && !(source instanceof Replay)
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
        RuleCheck.checkColumnNames(
            rule,
            matched,
            firstCopy
                && matched.stream().noneMatch(table -> RuleCheck.hidesRenamed(rule, rule(table))));
      }
      fresh.stream()
          .filter(unused -> !(source instanceof Replay))
          .flatMap(table -> RuleCheck.misfit(rule, table).stream())
          .findFirst()
          .ifPresent(
              misfit -> {
                throw new FirnException.BadSettings(misfit);
              });
    }
    tables.stream()
        .filter(table -> !targets.containsKey(table.name()))
        .sorted(Comparator.comparing(table -> !LakeTables.keepsName(table.name())))
        .forEach(table -> targets.put(table.name(), lakeTables.create(table, rule(table))));
    return targets;
  }

  /**
   * Decides what a table needs.
   *
   * @param logStart the earliest position that the source can still deliver
   */
  public TablePlan plan(
      SourceTable table, LakeTable target, Knowledge known, SourcePosition logStart) {
    TableState state = TableState.of(target.table(), settings.name());
    TableRule rule = rule(table);
    Optional<TablePlan> unread = SourceRefusals.of(table, rule, target, state, known.requested);
    if (unread.isPresent()) {
      return unread.get();
    }
    Optional<TablePlan> resumed =
        StagedCopy.of(target.table(), settings.name())
            .filter(unused -> known.outOfStep.isEmpty())
            .flatMap(staged -> resume(table, target, state, staged, logStart));
    if (resumed.isPresent()) {
      return resumed.get();
    }
    Optional<TablePlan> refused =
        refusals.of(table, target, state, known.requested, source instanceof Replay);
    if (refused.isPresent()) {
      return refused.get();
    }
    if (known.requested && known.outOfStep.isPresent() && source instanceof Replay) {
      String reason = known.outOfStep.get();
      if (rule.shared() || !Replay.of(source).get().awaitSnapshot(table.name(), reason)) {
        return copyAgain(table, target, state, reason, known, logStart);
      }
    }
    if (!known.requested
        && !state.hasContent()
        && Replay.of(source).filter(replay -> replay.mayHaveLostStart(table)).isPresent()) {
      return Replays.parkWithoutStart(table, target, state);
    }
    if (known.requested || !state.hasContent()) {
      return source instanceof Replay
          ? replay(table, target, state, known, logStart)
          : copy(table, target, state);
    }
    Bookmark bookmark = Bookmark.read(target.table().properties(), settings.name()).orElseThrow();
    TableDesign design = Designer.of(table, rule, target.table(), state, false);
    Drift drift = table.driftSince(state.fingerprint());
    SourcePosition from = position(bookmark, known);
    Optional<String> reason =
        known
            .outOfStep
            .or(table::whyNotFollowed)
            .or(drift::rewritten)
            .or(design::needsCopy)
            .or(() -> cannotMend(drift, design, rule))
            .or(
                () ->
                    when(
                        state.status() != TableState.Status.LIVE || !source.covers(from, logStart),
                        "the log does not have all of its changes"));
    return reason.isEmpty()
        ? new TablePlan.Follow(target, design, from, state, drift, TablePlan.Start.AS_IT_IS)
        : copyAgain(table, target, state, reason.get(), known, logStart);
  }

  /**
   * The design that a table was last written with, if its source and its rule still give that one.
   */
  public static Optional<TableDesign> storedDesign(
      SourceTable table, TableRule rule, Table lakeTable, TableState state) {
    if (!state.hasContent() || RuleCheck.misfit(rule, table).isPresent()) {
      return Optional.empty();
    }
    return Optional.of(Designer.of(table, rule, lakeTable, state, false))
        .filter(
            design ->
                design.state().columns().equals(state.columns())
                    && design.state().key().equals(state.key()))
        .filter(
            design ->
                design.shape().schema().sameSchema(TableShape.of(lakeTable, List.of()).schema()));
  }

  /** An unfinished copy goes on if nothing has changed and the log reaches back to its start. */
  private Optional<TablePlan> resume(
      SourceTable table,
      LakeTable target,
      TableState state,
      StagedCopy staged,
      SourcePosition logStart) {
    if (RuleCheck.misfit(rule(table), table).isPresent()
        || !source.covers(staged.position(), logStart)) {
      return Optional.empty();
    }
    TablePlan.Copy copy = copy(table, target, state);
    TableDesign design = copy.design();
    Optional<StagedCopy> fitting = staged.under(design, target.table());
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
                Drift.NONE,
                TablePlan.Start.STAGED_COPY)
            : new TablePlan.Copy(target, design, copy.method(), copy.bytes(), false, fitting));
  }

  /** The plan for a table whose source is gone. */
  public TablePlan dropped(LakeTable target) {
    return new TablePlan.Rest(
        target,
        TableState.of(target.table(), settings.name())
            .with(
                TableState.Status.DROPPED,
                "The source no longer has " + target.source() + ". The lake keeps its last rows."));
  }

  public TablePlan park(LakeTable target, String cause) {
    return refusals.park(target, cause);
  }

  private TablePlan copyAgain(
      SourceTable table,
      LakeTable target,
      TableState state,
      String reason,
      Knowledge known,
      SourcePosition logStart) {
    String cause =
        "It has to be copied again, because " + reason.replaceFirst("\\. To have it.*", "");
    if (rule(table).shared()) {
      return park(target, cause + ", and a copy cannot remove rows from a shared table");
    }
    Replay replay = Replay.of(source).orElse(null);
    if (replay != null && known.outOfStep.isPresent()) {
      return park(
          target,
          "Its events cannot be applied, because "
              + reason
              + ". Check its key, or have the connector send a new snapshot of the table. Or else"
              + " use mode: append, or with a key on-missing-row: fill-null under source");
    }
    if (replay != null && !replay.isWhole()) {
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
    if (table.whyNotFollowed().isEmpty()) {
      LOG.info("Copying {} again, because {}.", target.name(), reason);
    }
    return copy;
  }

  private TablePlan replay(
      SourceTable table,
      LakeTable target,
      TableState state,
      Knowledge known,
      SourcePosition logStart) {
    Replays.Past past =
        new Replays.Past(
            logStart,
            Bookmark.read(target.table().properties(), settings.name())
                .filter(bookmark -> Refusals.rollback(bookmark, target).isEmpty())
                .map(bookmark -> position(bookmark, known)),
            refusals.changedRule(state, table, target));
    return Replays.plan(Replay.of(source).orElseThrow(), table, rule(table), target, state, past);
  }

  /** An idle table does not commit, so the checkpoint may vouch for it beyond its own position. */
  private SourcePosition position(Bookmark bookmark, Knowledge known) {
    SourcePosition own = new SourcePosition(bookmark.position());
    return known.checkpoint.filter(position -> source.covers(position, own)).orElse(own);
  }

  private TablePlan.Copy copy(SourceTable table, LakeTable target, TableState state) {
    TableRule rule = rule(table);
    table
        .whyNotFollowed()
        .ifPresent(
            why -> LOG.warn("{} is copied whole at each sync, because {}.", target.name(), why));
    boolean purges =
        SourceRefusals.purges(table, state)
            || state.showsHidden(table, rule, target.table().schema());
    TablePlan.Method method = TablePlan.Method.REPLACE;
    if (rule.shared()) {
      method = TablePlan.Method.MERGE;
    } else if (rule.form().append()
        && FirnColumns.isEventLog(target.table().schema())
        && state.hasContent()) {
      method = TablePlan.Method.APPEND;
    } else if (!purges && Refusals.isSoft(rule) && Refusals.isSoft(target) && state.hasContent()) {
      // Rows that were deleted softly can stay if the old files can still be read by key.
      TableDesign inPlace = Designer.of(table, rule, target.table(), state, false);
      List<Integer> oldKey =
          state.key().stream()
              .flatMap(id -> state.columns().stream().filter(c -> c.source().id() == id))
              .map(TableState.Column::fieldId)
              .toList();
      if (inPlace.shape().key().equals(oldKey)
          && PartitionHistory.orphanedField(target.table(), inPlace.shape().schema()).isEmpty()) {
        method = TablePlan.Method.DELETE_AND_MERGE;
      }
    }
    TableDesign design =
        Designer.of(table, rule, target.table(), state, method == TablePlan.Method.REPLACE);
    Optional<String> orphaned =
        PartitionHistory.orphanedField(target.table(), design.shape().schema());
    if (method == TablePlan.Method.APPEND && orphaned.isPresent()) {
      throw new FirnException.BadSettings(
          "%s: the events of %s are partitioned by %s, whose column hiding would remove. Nothing was changed. First, with columns as it was and without that partition, run firn recopy %2$s and firn maintain --all-files."
              .formatted(rule.origin(), target.name(), orphaned.get()));
    }
    return new TablePlan.Copy(
        target, design, method, source.bytes(table), purges, Optional.empty());
  }

  private static Optional<String> cannotMend(Drift drift, TableDesign design, TableRule rule) {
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
                    (rule.shared() || rule.form().append()) && needsOwnRows,
                    "its rows may have changed without the log telling"));
  }

  private TableRule rule(SourceTable table) {
    return rules.apply(table.name());
  }
}
