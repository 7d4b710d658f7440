package dev.firn.source.table;

import java.util.List;
import java.util.Optional;
import java.util.Set;

/**
 * How a table differs from an earlier description of it.
 *
 * @param recopyReason why only a new copy will do, if that is so
 * @param changesRowLayout whether the log holds rows from both before and after the change. The
 *     table then commits nothing until the stream is past it
 * @param doubtfulColumns the ids of columns whose values may have changed without row events. The
 *     engine compares them with a snapshot
 * @param staleRows a filter, in the source's dialect, for rows that may have come or gone without
 *     row events. The engine reads them again
 */
public record SchemaDiff(
    Optional<String> recopyReason,
    boolean changesRowLayout,
    Set<Integer> doubtfulColumns,
    Optional<RowFilter> staleRows) {
  public static final SchemaDiff NONE =
      new SchemaDiff(Optional.empty(), false, Set.of(), Optional.empty());

  /**
   * Some of a table's rows.
   *
   * @param columnIds the columns that the condition reads
   * @param onlyAdded whether rows may have come, but none gone or changed
   */
  public record RowFilter(RowCondition condition, List<Integer> columnIds, boolean onlyAdded) {}

  public static SchemaDiff needsRecopy(String reason) {
    return new SchemaDiff(Optional.of(reason), true, Set.of(), Optional.empty());
  }
}
