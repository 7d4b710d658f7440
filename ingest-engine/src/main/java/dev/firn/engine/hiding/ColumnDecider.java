package dev.firn.engine.hiding;

import static java.util.Objects.requireNonNull;

import dev.firn.catalog.FirnException;
import dev.firn.engine.config.PipelineSettings;
import dev.firn.engine.config.ShadowedRuleCheck;
import dev.firn.source.ability.SupportsGeneratedColumns;
import dev.firn.source.ability.SupportsInferredSchema;
import dev.firn.source.ability.SupportsLineage;
import dev.firn.source.config.TableRule;
import dev.firn.source.config.TableRule.ColumnRule;
import dev.firn.source.table.Mask;
import dev.firn.source.table.SourceColumn;
import dev.firn.source.table.SourceTable;
import dev.firn.source.table.TableName;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;

/**
 * Decides the columns of one table, in two steps. The constructor applies what the table's own
 * rules and earlier decisions say. {@link #holdSuspects} then applies what the pipeline's other
 * tables say.
 */
final class ColumnDecider {
  private final PipelineSettings settings;
  private final SourceTable table;
  private final TableRule ownRule;
  private final List<PredecessorDecisions> predecessors;
  private final boolean firstSync;
  private final Set<TableName> names = new LinkedHashSet<>();
  private final List<TableRule> rules = new ArrayList<>();
  private final Map<Integer, ColumnDecision> decided = new HashMap<>();

  /** The ids of the columns that a rule names. Those are never held. */
  private final Set<Integer> namedByRule = new HashSet<>();

  /** The ids of the columns that no rule names and no earlier decision covers. */
  private final Set<Integer> unknown = new HashSet<>();

  /**
   * Takes the table's earlier decisions, and the decisions for the tables that it inherits from.
   *
   * @param firstSync whether the pipeline has yet to see its source for the first time
   */
  ColumnDecider(
      PipelineSettings settings,
      SourceTable table,
      List<PredecessorDecisions> predecessors,
      List<TableDecisions> ancestors,
      boolean firstSync) {
    this.settings = settings;
    this.table = table;
    this.ownRule = settings.ruleFor(table.name()).orElseThrow();
    this.predecessors = predecessors;
    this.firstSync = firstSync;
    List<PredecessorDecisions> earlier = new ArrayList<>(predecessors);
    ancestors.forEach(ancestor -> earlier.add(PredecessorDecisions.byName(ancestor, table)));
    names.add(table.name());
    earlier.forEach(each -> names.addAll(each.decisions().names()));
    SupportsLineage.lineageOf(table).ancestors().forEach(ancestor -> names.add(ancestor.name()));
    names.forEach(name -> settings.ruleFor(name).ifPresent(rules::add));
    for (SourceColumn column : table.columns()) {
      decided.put(column.id(), decide(column, earlierDecision(column, earlier)));
    }
    holdDerived();
  }

  /** Holds the columns whose names suggest that they have hidden values. */
  void holdSuspects(SuspectColumnNames hidden) {
    for (SourceColumn column : table.columns()) {
      ColumnDecision decision = decision(column);
      if (decision.treatment() == ColumnTreatment.HELD_FOR_UNMATCHED_RULE) {
        reconsider(column, hidden);
      } else if (isUnknown(column) && cameLater(column) && hidden.isLikeHidden(column.name())) {
        hold(column, ColumnTreatment.HELD_BY_NAME);
      } else if (isUnknown(column)) {
        holdIfMistyped(column, column.name(), hidden);
      }
    }
    for (SourceColumn column : table.columns()) {
      if (isUnknown(column)
          && cameLater(column)
          && !ownRule.includesNewColumns()
          && hidden.isLikeHeld(column.name(), table.columns(), withholds())) {
        hold(column, ColumnTreatment.HELD_AS_NEW);
      }
    }
    holdDerived();
  }

  /**
   * Finds a later rule that matches the table too, and hides a column that would be stored.
   *
   * @param others what was found for the tables before it. A table would inherit its ancestor's
   *     rule
   */
  Optional<FirnException> findShadowedRule(Map<TableName, FirnException> others) {
    for (TableRule later : settings.tables()) {
      for (String name : later.hiddenNames()) {
        if (later.matches(table.name())
            && table.columns().stream()
                .anyMatch(
                    column ->
                        column.name().equals(name)
                            && !namedByRule.contains(column.id())
                            && !decision(column).withholds())) {
          return Optional.of(
              ShadowedRuleCheck.error(ownRule, later, table.name().toString(), name));
        }
      }
    }
    return SupportsLineage.lineageOf(table).ancestors().stream()
        .flatMap(ancestor -> Optional.ofNullable(others.get(ancestor.name())).stream())
        .findFirst();
  }

  TableDecisions decisions() {
    List<ColumnDecision> columns = new ArrayList<>();
    table.columns().forEach(column -> columns.add(decision(column)));
    // A field that the source has not shown this time is still there.
    if (table instanceof SupportsInferredSchema) {
      for (PredecessorDecisions predecessor : predecessors) {
        for (ColumnDecision old : predecessor.decisions().columns()) {
          if (columns.stream().noneMatch(column -> column.name().equals(old.name()))) {
            columns.add(old);
          }
        }
      }
    }
    return new TableDecisions(
        table.identity(),
        SupportsLineage.lineageOf(table).identities(),
        List.copyOf(names),
        columns);
  }

  /** The table's rule, with an entry for each column that is hidden or held. */
  TableRule rule() {
    Map<String, ColumnRule> columns = new LinkedHashMap<>(ownRule.columns());
    for (SourceColumn column : table.columns()) {
      ColumnTreatment treatment = decision(column).treatment();
      if (treatment.withholds()) {
        columns.put(column.name(), columnRule(column, treatment));
      }
    }
    return ownRule.withColumns(columns);
  }

  /** Of several, one that withholds the column wins. */
  private static Optional<ColumnDecision> earlierDecision(
      SourceColumn column, List<PredecessorDecisions> earlier) {
    ColumnDecision found = null;
    for (PredecessorDecisions predecessor : earlier) {
      ColumnDecision decision = predecessor.byColumn().get(column.id());
      if (decision != null && (found == null || (!found.withholds() && decision.withholds()))) {
        found = decision;
      }
    }
    return Optional.ofNullable(found).map(decision -> decision.carriedTo(column));
  }

  /**
   * A hiding entry comes first, also under the column's former name, so that renaming a hidden
   * column to a name that the file lets through reveals nothing.
   */
  private ColumnDecision decide(SourceColumn column, Optional<ColumnDecision> earlier) {
    String formerName = earlier.map(ColumnDecision::ruledName).orElse(column.name());
    for (String name : List.of(column.name(), formerName)) {
      for (TableRule rule : rules) {
        if (rule.column(name).hides()) {
          namedByRule.add(column.id());
          return new ColumnDecision(
              column.id(),
              column.name(),
              ColumnTreatment.of(rule.column(name)),
              name,
              rule.match());
        }
      }
    }
    if (rules.stream()
        .anyMatch(rule -> rule.columns().containsKey(column.name()) && mayReveal(rule, earlier))) {
      namedByRule.add(column.id());
      return ColumnDecision.of(column, ColumnTreatment.STORED);
    }
    if (earlier.isEmpty()) {
      unknown.add(column.id());
    }
    if (earlier.filter(ColumnDecision::isHidden).isPresent()
        && table instanceof SupportsInferredSchema
        && SupportsLineage.lineageOf(table).identities().isEmpty()) {
      // Events are validated, and sent to the dead-letter table, by the file's rules alone.
      throw new FirnException.BadSettings(
          "%s: the column %s of %s has been hidden, and this rule no longer hides it. Nothing was written. Put its entry back; or to store it, name it with {} in a rule for just that table."
              .formatted(ownRule.origin(), column.name(), table.name()));
    }
    return earlier
        .filter(ColumnDecision::withholds)
        .orElse(ColumnDecision.of(column, ColumnTreatment.STORED));
  }

  /** A rule for many tables was not written to reveal what another rule has hidden in one. */
  private static boolean mayReveal(TableRule rule, Optional<ColumnDecision> earlier) {
    String hiddenBy =
        earlier.filter(ColumnDecision::isHidden).map(ColumnDecision::ruleMatch).orElse("");
    return !rule.hasWildcard() || hiddenBy.isEmpty() || hiddenBy.equals(rule.match());
  }

  /**
   * Releases a column that is held for an unmatched rule, but only once that rule has changed in
   * the pipeline file. A new table that happens to match the mistyped rule does not release it.
   */
  private void reconsider(SourceColumn column, SuspectColumnNames hidden) {
    ColumnDecision held = decision(column);
    if (settings.tables().stream()
        .noneMatch(
            rule ->
                rule.match().equals(held.ruleMatch())
                    && SuspectColumnNames.hides(rule, held.ruledName()))) {
      decided.put(column.id(), ColumnDecision.of(column, ColumnTreatment.STORED));
      holdIfMistyped(column, held.ruledName(), hidden);
    }
  }

  private void holdIfMistyped(SourceColumn column, String name, SuspectColumnNames hidden) {
    Optional<TableRule> unmatched = hidden.unmatchedRule(name);
    if (unmatched.isPresent()) {
      decided.put(
          column.id(),
          new ColumnDecision(
              column.id(),
              column.name(),
              ColumnTreatment.HELD_FOR_UNMATCHED_RULE,
              name,
              unmatched.get().match()));
    } else if (hidden.isMistypedIn(ownRule, name)) {
      hold(column, ColumnTreatment.HELD_BY_NAME);
    }
  }

  /** Holds the columns that are, or may have been, filled from a withheld one. */
  private void holdDerived() {
    for (boolean more = true; more; ) {
      more = false;
      for (SourceColumn column : table.columns()) {
        if (!namedByRule.contains(column.id())
            && !decision(column).withholds()
            && table instanceof SupportsGeneratedColumns generated
            && generated.inputsOf(column).stream()
                .map(decided::get)
                .anyMatch(input -> input != null && input.withholds())) {
          hold(column, ColumnTreatment.HELD_AS_GENERATED);
          more = true;
        }
      }
    }
    boolean allAreNew = holdsNewColumns();
    for (SourceColumn column : table.columns()) {
      if (isUnknown(column)
          && (allAreNew
              || (table instanceof SupportsInferredSchema inferred
                  && inferred.cameAfterHidden(column)
                  && !ownRule.includesNewColumns()))) {
        hold(column, ColumnTreatment.HELD_AS_NEW);
      }
    }
  }

  /**
   * The columns that a table is first seen with are not new. Where columns are inferred, the same
   * goes for those that appear up to its first hidden one.
   */
  private boolean holdsNewColumns() {
    if (firstSync || predecessors.isEmpty()) {
      return false;
    }
    if (predecessors.stream().anyMatch(PredecessorDecisions::ambiguous)) {
      return true;
    }
    return !ownRule.includesNewColumns()
        && (predecessors.stream().anyMatch(earlier -> earlier.decisions().withholds())
            || (withholds() && !(table instanceof SupportsInferredSchema)));
  }

  private boolean cameLater(SourceColumn column) {
    return !firstSync
        && !(table instanceof SupportsInferredSchema inferred
            && inferred.wasThereAtFirstSync(column));
  }

  private boolean withholds() {
    return decided.values().stream().anyMatch(ColumnDecision::withholds);
  }

  private boolean isUnknown(SourceColumn column) {
    return unknown.contains(column.id()) && !decision(column).withholds();
  }

  private void hold(SourceColumn column, ColumnTreatment why) {
    decided.put(column.id(), ColumnDecision.of(column, why));
  }

  private ColumnDecision decision(SourceColumn column) {
    return requireNonNull(decided.get(column.id()));
  }

  private ColumnRule columnRule(SourceColumn column, ColumnTreatment treatment) {
    return switch (treatment) {
      case EXCLUDED -> ColumnRule.EXCLUDED;
      case SHA256 -> ColumnRule.masked(Mask.SHA256);
      case HMAC_SHA256 ->
          ColumnRule.masked(
              settings
                  .keyedMask()
                  .orElseThrow(
                      () ->
                          new FirnException.BadSettings(
                              "The column %s of %s is masked with hmac-sha256, and the pipeline file has no mask-key. Nothing was written. Put the key back."
                                  .formatted(column.name(), table.name()))));
      default -> ColumnRule.HELD;
    };
  }
}
