package dev.firn.source.config;

import dev.firn.catalog.table.FirnColumns;
import dev.firn.columnar.batch.RowEventType;
import java.util.Set;

/**
 * What a table's rows stand for, and how they are written.
 *
 * @param append whether each row is an event, rather than a row of the source
 * @param events the events that such a table takes
 * @param history whether a history table beside it keeps every version of its rows
 */
public record WriteMode(
    boolean append,
    Set<RowEventType> events,
    boolean metadataColumns,
    boolean copyOnWrite,
    KeyRule keyRule,
    boolean history) {
  public static final WriteMode PLAIN =
      new WriteMode(false, Set.of(RowEventType.values()), false, false, KeyRule.BY_SOURCE);

  /** A mode without a history table. */
  public WriteMode(
      boolean append,
      Set<RowEventType> events,
      boolean metadataColumns,
      boolean copyOnWrite,
      KeyRule keyRule) {
    this(append, events, metadataColumns, copyOnWrite, keyRule, false);
  }

  /** Whether a column is one of Firn's own that tell when the source made a change. */
  public boolean isOriginColumn(String column) {
    return metadataColumns
        && (column.equals(FirnColumns.LSN) || column.equals(FirnColumns.ORIGIN_TIME));
  }
}
