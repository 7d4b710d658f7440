package dev.firn.engine.hiding;

import dev.firn.source.table.SourceColumn;

/**
 * What was decided for a source column.
 *
 * @param ruledName its name when a rule hid it, or when it was held. The rule still has that name
 *     after the column is renamed.
 * @param ruleMatch the {@code match} of the rule that hid it or that it is held for, or empty
 */
record ColumnDecision(
    int id, String name, ColumnTreatment treatment, String ruledName, String ruleMatch) {
  static ColumnDecision of(SourceColumn column, ColumnTreatment treatment) {
    return new ColumnDecision(column.id(), column.name(), treatment, column.name(), "");
  }

  /** The same decision for the column as it is now, or for its counterpart in another table. */
  ColumnDecision carriedTo(SourceColumn column) {
    return new ColumnDecision(column.id(), column.name(), treatment, ruledName, ruleMatch);
  }

  ColumnDecision asStored() {
    return new ColumnDecision(id, name, ColumnTreatment.STORED, ruledName, "");
  }

  /** Whether it is excluded or masked. */
  boolean isHidden() {
    return withholds() && !treatment.isHeld();
  }

  boolean withholds() {
    return treatment.withholds();
  }
}
