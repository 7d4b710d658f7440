package dev.firn.postgres.internal.copy;

import static java.util.stream.Collectors.joining;

import dev.firn.postgres.internal.catalog.PostgresTable;
import dev.firn.postgres.internal.connection.PostgresSession;
import dev.firn.postgres.internal.connection.PostgresSql;
import dev.firn.postgres.internal.rows.InlineRelation;
import dev.firn.source.jdbc.RangeConditions;
import dev.firn.source.table.RowCondition;
import java.util.List;
import java.util.stream.LongStream;

/** Splits a table into ranges of about equal size, from a sample and without reading it whole. */
final class PostgresRangeSplitter {
  private static final int SAMPLED_PAGES_PER_RANGE = 60;
  private static final int SAMPLED_PAGES_FOR_COUNT = 300;

  private PostgresRangeSplitter() {}

  /**
   * Returns a condition for each range. A table is split by its key, so that files are in key order
   * and an interrupted copy can resume under a later snapshot. A table without a key is split by
   * page.
   */
  static List<RowCondition> split(PostgresSession session, PostgresTable table, int ranges) {
    if (table.key().isEmpty()) {
      long pages = pages(session, table, "max");
      return rangeConditions(
          "ctid",
          LongStream.range(1, ranges)
              .map(i -> pages * i / ranges)
              .distinct()
              .mapToObj(page -> "'(" + page + ",0)'")
              .toList());
    }
    String key = table.quotedKeyColumns();
    String literals =
        table.key().stream()
            .map(number -> "format('%L', " + table.column(number).quotedName() + ")")
            .collect(joining(", "));
    List<String> starts =
        session.query(
            """
            SELECT DISTINCT ON (%1$s) '(' || concat_ws(', ', %2$s) || ')'
            FROM (SELECT %3$s, ntile(%4$s) OVER (ORDER BY %3$s) AS %1$s FROM %5$s) tiles
            WHERE %1$s > 1 ORDER BY %1$s, %3$s
            """
                .formatted(
                    InlineRelation.INDEX_COLUMN,
                    literals,
                    key,
                    ranges,
                    sample(table, samplePercent(session, table, SAMPLED_PAGES_PER_RANGE * ranges))),
            row -> row.getString(1));
    return rangeConditions("(" + key + ")", starts);
  }

  static long estimateRows(PostgresSession session, PostgresTable table) {
    double percent = samplePercent(session, table, SAMPLED_PAGES_FOR_COUNT);
    return Math.round(
        session.queryLong("SELECT count(*) FROM " + sample(table, percent)) * 100 / percent);
  }

  private static List<RowCondition> rangeConditions(String key, List<String> starts) {
    return RangeConditions.between(starts, start -> key + " >= " + start, end -> key + " < " + end);
  }

  private static String sample(PostgresTable table, double percent) {
    return table.fromItem() + " TABLESAMPLE SYSTEM (" + percent + ")" + table.whereClause("");
  }

  private static double samplePercent(
      PostgresSession session, PostgresTable table, int wantedPages) {
    return Math.min(100, 100.0 * wantedPages / Math.max(1, pages(session, table, "sum")));
  }

  private static long pages(PostgresSession session, PostgresTable table, String aggregate) {
    List<Long> parts = table.currentFingerprint().storageOids();
    return session.queryLong(
        "SELECT coalesce(%s(pg_relation_size(p)), 0)::bigint / current_setting('block_size')::int FROM unnest(%s) p"
            .formatted(aggregate, PostgresSql.oidArray(parts)));
  }
}
