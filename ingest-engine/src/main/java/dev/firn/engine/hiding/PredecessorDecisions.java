package dev.firn.engine.hiding;

import dev.firn.source.ability.SupportsInferredSchema;
import dev.firn.source.ability.SupportsLineage;
import dev.firn.source.table.SourceColumn;
import dev.firn.source.table.SourceTable;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.IntPredicate;

/**
 * Earlier decisions that apply to a source table, with their columns matched to its own.
 *
 * @param byColumn by the id that each matched column has in the source table now
 * @param ambiguous whether a withheld column may now have another name
 */
record PredecessorDecisions(
    TableDecisions decisions, Map<Integer, ColumnDecision> byColumn, boolean ambiguous) {

  /** A table that the source table is, has replaced, or has taken rows from. */
  static PredecessorDecisions of(StoredTable stored, SourceTable table) {
    TableDecisions decisions = stored.decisions().orElseThrow();
    if (table instanceof SupportsInferredSchema) {
      return byName(decisions, table);
    }
    IntPredicate stableId = stableIds(stored, table);
    boolean doubtful = isAmbiguous(decisions, table, stableId);
    Map<Integer, ColumnDecision> matched = new HashMap<>();
    for (SourceColumn column : table.columns()) {
      Optional<ColumnDecision> earlier =
          stableId.test(column.id())
              ? decisions.withId(column.id())
              : decisions
                  .named(column.name())
                  .filter(old -> !stableId.test(old.id()))
                  .filter(
                      old ->
                          !doubtful || old.withholds() || isInPlace(old, column, decisions, table));
      earlier.ifPresent(old -> matched.put(column.id(), old));
    }
    return new PredecessorDecisions(decisions, matched, doubtful);
  }

  /**
   * Matches columns by name, which is their identity in documents, in events and under inheritance.
   */
  static PredecessorDecisions byName(TableDecisions decisions, SourceTable table) {
    Map<Integer, ColumnDecision> matched = new HashMap<>();
    for (SourceColumn column : table.columns()) {
      decisions.named(column.name()).ifPresent(old -> matched.put(column.id(), old));
    }
    return new PredecessorDecisions(decisions, matched, false);
  }

  /**
   * The column ids that mean the same column now as in the decisions. A source without column ids
   * of its own numbers new columns after the committed ones, so an uncommitted id may be reused.
   */
  private static IntPredicate stableIds(StoredTable stored, SourceTable table) {
    if (!stored.decisions().orElseThrow().identity().equals(table.identity())) {
      return id -> false;
    }
    if (!SupportsLineage.lineageOf(table).identities().isEmpty()) {
      return id -> true;
    }
    boolean committed =
        stored.target().source().equals(table.name())
            && stored.state().identity().equals(table.identity());
    return id ->
        committed
            && stored.state().columns().stream().anyMatch(column -> column.source().id() == id);
  }

  /**
   * Whether a stored column is certainly not a withheld one that was renamed to its name. Where ids
   * are only ordinal positions, a withheld column that seems gone may have moved up one place.
   */
  private static boolean isInPlace(
      ColumnDecision old, SourceColumn column, TableDecisions decisions, SourceTable table) {
    if (old.id() != column.id()) {
      return false;
    }
    if (!SupportsLineage.lineageOf(table).identities().isEmpty()
        || table.key().contains(column.id())) {
      return true;
    }
    List<ColumnDecision> all = decisions.columns();
    for (ColumnDecision next : all.subList(all.indexOf(old) + 1, all.size())) {
      if (table.columns().stream().anyMatch(now -> now.name().equals(next.name()))) {
        break;
      }
      if (next.withholds()) {
        return false;
      }
    }
    return true;
  }

  /**
   * Whether, among the columns that only names can match, a withheld one is gone or the order of
   * names has changed.
   */
  private static boolean isAmbiguous(
      TableDecisions decisions, SourceTable table, IntPredicate stableId) {
    List<String> now =
        table.columns().stream()
            .filter(column -> !stableId.test(column.id()))
            .map(SourceColumn::name)
            .toList();
    int place = -1;
    boolean moved = false;
    boolean withholds = false;
    for (ColumnDecision old : decisions.columns()) {
      if (!stableId.test(old.id())) {
        int found = now.indexOf(old.name());
        moved |= found < 0 ? old.withholds() : found < place;
        withholds |= old.withholds();
        place = Math.max(place, found);
      }
    }
    return moved && withholds;
  }
}
