package dev.firn.engine.internal.mysql;

import dev.firn.engine.internal.source.TableName;
import dev.firn.writer.internal.ChangeBatch;
import java.util.Arrays;
import java.util.List;

/**
 * A change to one table that a foreign key may carry over to another. InnoDB logs only the first.
 *
 * @param columns the places of those whose update cascades; none if it is a delete that does
 * @param width how many columns the parent has today
 */
record Cascade(TableName parent, List<Integer> columns, int width) {
  /** Stands for the foreign keys of tables that Firn may not see. */
  static final Cascade FROM_ANYWHERE = new Cascade(Effect.EVERY_TABLE, List.of(), 0);

  String describe() {
    if (equals(FROM_ANYWHERE)) {
      return "changes in tables that Firn may not see";
    }
    return (columns.isEmpty() ? "deletes in " : "updates in ") + parent;
  }

  /** Takes a delete or an update. */
  boolean isSetOffBy(RowsEvent rows) {
    if (equals(FROM_ANYWHERE)) {
      return true;
    }
    if (rows.operation()
        != (columns.isEmpty() ? ChangeBatch.Operation.DELETE : ChangeBatch.Operation.UPDATE)) {
      return false;
    }
    // An added column leaves only the first in its place for certain. For other DDL see isUpsetBy.
    boolean placed = rows.map().width() == width || columns.equals(List.of(0));
    try {
      return columns.isEmpty() || !rows.whole() || !placed || changesAny(rows);
    } catch (IllegalArgumentException unknownType) {
      return true;
    }
  }

  /**
   * Whether a statement may have moved the columns, so that rows before or after it have them
   * elsewhere.
   */
  boolean isUpsetBy(Effect effect) {
    return !columns.isEmpty()
        && effect.kind() == Effect.Kind.ALTER_COLUMNS
        && effect.concerns(parent)
        && effect.clauses().stream()
            .anyMatch(
                clause ->
                    "".equals(clause.after())
                        || clause.action() == Effect.Action.DROP
                        || (clause.after() != null && clause.action() == Effect.Action.REDEFINE));
  }

  private boolean changesAny(RowsEvent rows) {
    int[][] bounds = new int[4][rows.map().width()];
    byte[] bytes = rows.bytes();
    int at = rows.start();
    while (at < rows.end()) {
      at =
          rows.map()
              .locate(
                  bytes, rows.map().locate(bytes, at, bounds[0], bounds[1]), bounds[2], bounds[3]);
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
