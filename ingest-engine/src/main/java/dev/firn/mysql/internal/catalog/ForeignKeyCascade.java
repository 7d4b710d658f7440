package dev.firn.mysql.internal.catalog;

import dev.firn.columnar.batch.ChangeBatch;
import dev.firn.mysql.internal.log.reader.RowsEvent;
import dev.firn.mysql.internal.log.reader.StatementEffect;
import dev.firn.source.table.TableName;
import java.util.Arrays;
import java.util.List;

/**
 * A change to one table that a foreign key may carry over to another. InnoDB logs only the first.
 *
 * @param columns the places of those whose update cascades; none if it is a delete that does
 * @param parentColumnCount how many columns the parent has today
 */
public record ForeignKeyCascade(TableName parent, List<Integer> columns, int parentColumnCount) {
  /** Stands for the foreign keys of tables that Firn may not see. */
  static final ForeignKeyCascade FROM_ANYWHERE =
      new ForeignKeyCascade(StatementEffect.EVERY_TABLE, List.of(), 0);

  public String describe() {
    if (equals(FROM_ANYWHERE)) {
      return "changes in tables that Firn may not see";
    }
    return (columns.isEmpty() ? "deletes in " : "updates in ") + parent;
  }

  /** Takes a delete or an update. */
  public boolean isTriggeredBy(RowsEvent rows) {
    if (equals(FROM_ANYWHERE)) {
      return true;
    }
    if (rows.operation()
        != (columns.isEmpty() ? ChangeBatch.Operation.DELETE : ChangeBatch.Operation.UPDATE)) {
      return false;
    }
    // An added column leaves only the first in its place for certain. For other DDL see isUpsetBy.
    boolean placed =
        rows.tableMap().columnCount() == parentColumnCount || columns.equals(List.of(0));
    try {
      return columns.isEmpty()
          || !rows.hasFullImages()
          || !placed
          || changesReferencedColumns(rows);
    } catch (IllegalArgumentException unknownType) {
      return true;
    }
  }

  /**
   * Whether a statement may have moved the columns, so that rows before or after it have them
   * elsewhere.
   */
  public boolean mayMoveColumns(StatementEffect effect) {
    return !columns.isEmpty()
        && effect.kind() == StatementEffect.Kind.ALTER_COLUMNS
        && effect.appliesTo(parent)
        && effect.clauses().stream()
            .anyMatch(
                clause ->
                    "".equals(clause.after())
                        || clause.action() == StatementEffect.ColumnAction.DROP
                        || (clause.after() != null
                            && clause.action() == StatementEffect.ColumnAction.REDEFINE));
  }

  private boolean changesReferencedColumns(RowsEvent rows) {
    int[][] bounds = new int[4][rows.tableMap().columnCount()];
    byte[] bytes = rows.bytes();
    int at = rows.start();
    while (at < rows.end()) {
      at =
          rows.tableMap()
              .locateValues(
                  bytes,
                  rows.tableMap().locateValues(bytes, at, bounds[0], bounds[1]),
                  bounds[2],
                  bounds[3]);
      for (int c : columns) {
        // No row refers to a null.
        if (bounds[0][c] >= 0
            && (bounds[2][c] < 0
                || !Arrays.equals(
                    bytes, bounds[0][c], bounds[1][c], bytes, bounds[2][c], bounds[3][c]))) {
          return true;
        }
      }
    }
    return false;
  }
}
