package dev.firn.mysql.internal.catalog;

import dev.firn.columnar.batch.ChangeBatch.Operation;
import dev.firn.mysql.internal.log.reader.RowsEvent;
import dev.firn.mysql.internal.log.reader.StatementEffect;
import dev.firn.mysql.internal.log.reader.StatementEffect.ColumnAction;
import dev.firn.source.table.TableName;
import java.util.Arrays;
import java.util.List;

/**
 * A change to one table that a foreign key may carry over to another. InnoDB logs only the first.
 *
 * @param columns the indexes of the parent's columns whose update cascades; empty if this is a
 *     cascade of deletes
 * @param parentColumnCount how many columns the parent has today
 */
public record ForeignKeyCascade(TableName parent, List<Integer> columns, int parentColumnCount) {
  /** Stands for the foreign keys of tables that Firn may not see. */
  static final ForeignKeyCascade FROM_ANYWHERE =
      new ForeignKeyCascade(StatementEffect.EVERY_TABLE, List.of(), 0);

  /** Names the cascade in messages. Fingerprints store this text too, so it must not change. */
  public String describe() {
    return describe("updates");
  }

  /** Names the cascade with another word for updates of the parent. */
  public String describe(String updates) {
    if (equals(FROM_ANYWHERE)) {
      return "changes in tables that Firn may not see";
    }
    return (columns.isEmpty() ? "deletes" : updates) + " in " + parent;
  }

  /** Whether these deleted or updated rows of the parent may have cascaded. */
  public boolean isTriggeredBy(RowsEvent rows) {
    if (equals(FROM_ANYWHERE)) {
      return true;
    }
    if (rows.operation() != (columns.isEmpty() ? Operation.DELETE : Operation.UPDATE)) {
      return false;
    }
    // If a column was added, only index 0 is certain to mean the same column. For other DDL see
    // mayMoveColumns.
    boolean indexesHold =
        rows.tableMap().columnCount() == parentColumnCount || columns.equals(List.of(0));
    try {
      return columns.isEmpty()
          || !rows.hasFullImages()
          || !indexesHold
          || changesReferencedColumns(rows);
    } catch (IllegalArgumentException unknownType) {
      return true;
    }
  }

  /**
   * Whether a statement may have moved the columns, so that their indexes differ in rows before and
   * after it.
   */
  public boolean mayMoveColumns(StatementEffect effect) {
    return !columns.isEmpty()
        && effect.kind() == StatementEffect.Kind.ALTER_COLUMNS
        && effect.appliesTo(parent)
        && effect.clauses().stream()
            .anyMatch(
                clause ->
                    "".equals(clause.after())
                        || clause.action() == ColumnAction.DROP
                        || (clause.after() != null && clause.action() == ColumnAction.REDEFINE));
  }

  private boolean changesReferencedColumns(RowsEvent rows) {
    int[] oldStarts = new int[rows.tableMap().columnCount()];
    int[] oldEnds = oldStarts.clone();
    int[] newStarts = oldStarts.clone();
    int[] newEnds = oldStarts.clone();
    byte[] bytes = rows.bytes();
    int at = rows.start();
    while (at < rows.end()) {
      at = rows.tableMap().locateValues(bytes, at, oldStarts, oldEnds);
      at = rows.tableMap().locateValues(bytes, at, newStarts, newEnds);
      for (int c : columns) {
        // No row refers to a null.
        if (oldStarts[c] >= 0
            && (newStarts[c] < 0
                || !Arrays.equals(
                    bytes, oldStarts[c], oldEnds[c], bytes, newStarts[c], newEnds[c]))) {
          return true;
        }
      }
    }
    return false;
  }
}
