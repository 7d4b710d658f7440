package dev.firn.engine.internal.mysql;

import java.math.BigInteger;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Optional;
import java.util.StringJoiner;
import java.util.stream.LongStream;

/** Splits a table by the first columns of its key. A table without one is a single range. */
final class Ranges {
  /** Numbers that are sparser than this may lie in clumps. */
  private static final int SPARSEST = 16;

  private final Session session;
  private final MySqlTable table;
  private final int[] columns;
  private final CopyReader keys;

  Ranges(Session session, Charsets charsets, MySqlTable table) {
    this.session = session;
    this.table = table;
    this.columns = Arrays.copyOf(table.keyPlaces(), table.catalog().key().ordered());
    this.keys = new CopyReader(session, charsets, table, columns);
  }

  List<String> split(int ranges) {
    List<List<String>> starts = List.of();
    if (ranges > 1 && columns.length > 0) {
      long rows = Catalog.statistic(session, table.name(), "TABLE_ROWS");
      starts = evenly(ranges, rows).orElseGet(() -> byWalking(ranges, rows));
    }
    List<String> conditions = new ArrayList<>();
    for (int i = 0; i <= starts.size(); i++) {
      StringJoiner condition = new StringJoiner(" AND ");
      if (i > 0) {
        condition.add(compare(starts.get(i - 1), 0, ">", ">="));
      }
      if (i < starts.size()) {
        condition.add(compare(starts.get(i), 0, "<", "<"));
      }
      conditions.add(condition.toString());
    }
    return conditions;
  }

  /** From the ends of the index alone, if it starts with dense integers. */
  private Optional<List<List<String>>> evenly(int ranges, long rows) {
    CatalogTable.Column first = table.column(columns[0]);
    if (first.definition().kind() != Definition.Kind.INTEGER) {
      return Optional.empty();
    }
    List<BigInteger> ends =
        session
            .query(
                "SELECT COALESCE(MIN(%1$s), 0), COALESCE(MAX(%1$s), 0) FROM %2$s"
                    .formatted(first.quoted(), Sql.name(table.name())),
                row -> List.of(new BigInteger(row.getString(1)), new BigInteger(row.getString(2))))
            .get(0);
    BigInteger span = ends.get(1).subtract(ends.get(0));
    if (span.doubleValue() < ranges || span.doubleValue() > (double) SPARSEST * rows) {
      return Optional.empty();
    }
    return Optional.of(
        LongStream.range(1, ranges)
            .mapToObj(
                i ->
                    List.of(
                        ends.get(0)
                            .add(
                                span.multiply(BigInteger.valueOf(i))
                                    .divide(BigInteger.valueOf(ranges)))
                            .toString()))
            .toList());
  }

  /** MySQL cannot sample, so the server steps through the index. */
  private List<List<String>> byWalking(int ranges, long rows) {
    List<List<String>> starts = new ArrayList<>();
    for (int found = 0; found == starts.size() && found < ranges - 1; found++) {
      String after = found == 0 ? "" : compare(starts.get(found - 1), 0, ">", ">");
      keys.select(
          CopyReader.where(after)
              + " ORDER BY "
              + keys.names(columns)
              + " LIMIT 1 OFFSET "
              + rows / ranges,
          row ->
              starts.add(
                  Arrays.stream(columns)
                      .mapToObj(place -> table.column(place).literal(row, place))
                      .toList()));
    }
    return starts;
  }

  /** Spelled out, as the servers use no index for a comparison of rows. */
  private String compare(List<String> bound, int from, String strictly, String atLast) {
    String name = table.column(columns[from]).quoted();
    if (from == bound.size() - 1) {
      return name + " " + atLast + " " + bound.get(from);
    }
    return "(%1$s %2$s %3$s OR (%1$s = %3$s AND %4$s))"
        .formatted(name, strictly, bound.get(from), compare(bound, from + 1, strictly, atLast));
  }
}
