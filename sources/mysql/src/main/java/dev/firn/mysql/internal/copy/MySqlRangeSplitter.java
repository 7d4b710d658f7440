package dev.firn.mysql.internal.copy;

import dev.firn.mysql.internal.catalog.InformationSchemaTable;
import dev.firn.mysql.internal.catalog.MySqlCatalog;
import dev.firn.mysql.internal.catalog.MySqlTable;
import dev.firn.mysql.internal.connection.MySqlSession;
import dev.firn.mysql.internal.sql.MySqlQuoting;
import dev.firn.mysql.internal.types.CharsetConverter;
import dev.firn.mysql.internal.types.ColumnDefinition;
import dev.firn.source.jdbc.RangeConditions;
import dev.firn.source.table.RowCondition;
import java.math.BigInteger;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Optional;

/** Splits a table by the first columns of its key. A table without one is a single range. */
final class MySqlRangeSplitter {
  /**
   * If keys span more than this many numbers for each row, they may be clustered, and even ranges
   * would be uneven in rows.
   */
  private static final int MAX_KEY_SPARSITY = 16;

  private final MySqlSession session;
  private final MySqlTable table;
  private final int[] columns;
  private final MySqlCopyReader keys;

  MySqlRangeSplitter(MySqlSession session, CharsetConverter charsets, MySqlTable table) {
    this.session = session;
    this.table = table;
    this.columns = Arrays.copyOf(table.keyIndexes(), table.catalog().key().orderedPrefixLength());
    this.keys = new MySqlCopyReader(session, charsets, table, columns);
  }

  List<RowCondition> split(int ranges) {
    List<List<String>> starts = List.of();
    if (ranges > 1 && columns.length > 0) {
      long rows = MySqlCatalog.statistic(session, table.name(), "TABLE_ROWS");
      starts = splitEvenly(ranges, rows).orElseGet(() -> splitByWalkingIndex(ranges, rows));
    }
    return RangeConditions.between(
        starts, start -> compare(start, 0, ">", ">="), end -> compare(end, 0, "<", "<"));
  }

  /**
   * Computes the bounds from the smallest and largest key, if the key starts with a dense integer
   * column.
   */
  private Optional<List<List<String>>> splitEvenly(int ranges, long rows) {
    InformationSchemaTable.Column first = table.column(columns[0]);
    if (first.definition().kind() != ColumnDefinition.Kind.INTEGER) {
      return Optional.empty();
    }
    List<BigInteger> ends =
        session
            .query(
                "SELECT COALESCE(MIN(%1$s), 0), COALESCE(MAX(%1$s), 0) FROM %2$s"
                    .formatted(first.quotedName(), MySqlQuoting.identifier(table.name())),
                row -> List.of(new BigInteger(row.getString(1)), new BigInteger(row.getString(2))))
            .get(0);
    BigInteger span = ends.get(1).subtract(ends.get(0));
    if (span.doubleValue() < ranges || span.doubleValue() > (double) MAX_KEY_SPARSITY * rows) {
      return Optional.empty();
    }
    List<List<String>> starts = new ArrayList<>();
    for (int i = 1; i < ranges; i++) {
      BigInteger offset = span.multiply(BigInteger.valueOf(i)).divide(BigInteger.valueOf(ranges));
      starts.add(List.of(ends.get(0).add(offset).toString()));
    }
    return Optional.of(starts);
  }

  /** MySQL cannot sample, so the server steps through the index. */
  private List<List<String>> splitByWalkingIndex(int ranges, long rows) {
    List<List<String>> starts = new ArrayList<>();
    for (int found = 0; found == starts.size() && found < ranges - 1; found++) {
      String after = found == 0 ? "" : compare(starts.get(found - 1), 0, ">", ">");
      keys.select(
          MySqlCopyReader.whereClause(after)
              + " ORDER BY "
              + table.quotedNames(columns)
              + " LIMIT 1 OFFSET "
              + rows / ranges,
          row ->
              starts.add(
                  Arrays.stream(columns)
                      .mapToObj(index -> table.column(index).literal(row, index))
                      .toList()));
    }
    return starts;
  }

  /**
   * Compares the key with a bound column by column, because the servers use no index for a
   * comparison of row values.
   */
  private String compare(List<String> bound, int from, String strictly, String atLast) {
    String name = table.column(columns[from]).quotedName();
    if (from == bound.size() - 1) {
      return name + " " + atLast + " " + bound.get(from);
    }
    return "(%1$s %2$s %3$s OR (%1$s = %3$s AND %4$s))"
        .formatted(name, strictly, bound.get(from), compare(bound, from + 1, strictly, atLast));
  }
}
