package dev.firn.source.table;

import java.util.List;
import java.util.Optional;
import java.util.Set;

/**
 * How a table differs from an earlier description of it.
 *
 * @param recopyReason why only a new copy will do, if that is so
 * @param changesRowLayout whether the log holds rows of more than one shape, so that a position
 *     means something only once it is past the change
 * @param doubtfulColumns the ids of columns whose values may have changed without row events
 * @param staleRows a filter, in the source's dialect, for rows that may have come or gone without
 *     them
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
