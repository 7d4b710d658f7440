package dev.firn.examples;

import java.io.PrintStream;
import java.sql.Connection;
import java.sql.ResultSet;
import java.sql.ResultSetMetaData;
import java.sql.SQLException;
import java.sql.Statement;
import java.sql.Types;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;

/** Compares every value of every table in the schema {@code public} of two databases. */
final class Comparison {
  private static final int EXAMPLES = 3;

  private Comparison() {}

  /** Prints a line for each table, and returns whether all are equal. */
  static boolean agree(Connection source, Connection copy, PrintStream out) throws SQLException {
    boolean equal = true;
    for (String table : tables(source)) {
      List<Map<String, String>> rows = rows(source, table);
      Map<Map<String, String>, Integer> surplus = new HashMap<>();
      rows.forEach(row -> surplus.merge(row, 1, Integer::sum));
      rows(copy, table).forEach(row -> surplus.merge(row, -1, Integer::sum));
      surplus.values().removeIf(count -> count == 0);
      out.printf(
          Locale.ROOT,
          "  %-12s %,7d rows  %s%n",
          table,
          rows.size(),
          surplus.isEmpty() ? "equal" : "DIFFERENT");
      surplus.entrySet().stream()
          .limit(EXAMPLES)
          .map(row -> (row.getValue() > 0 ? "PostgreSQL" : "Trino") + ": " + row.getKey())
          .forEach(example -> out.println("    only in " + example));
      equal &= surplus.isEmpty();
    }
    return equal;
  }

  private static List<String> tables(Connection source) throws SQLException {
    List<String> tables = new ArrayList<>();
    try (Statement statement = source.createStatement();
        ResultSet row =
            statement.executeQuery(
                "SELECT tablename FROM pg_tables WHERE schemaname = 'public' ORDER BY 1")) {
      while (row.next()) {
        tables.add(row.getString(1));
      }
    }
    return tables;
  }

  /** Each row as its values by column, without the nulls. */
  private static List<Map<String, String>> rows(Connection database, String table)
      throws SQLException {
    List<Map<String, String>> rows = new ArrayList<>();
    try (Statement statement = database.createStatement();
        ResultSet row = statement.executeQuery("SELECT * FROM public.\"" + table + "\"")) {
      ResultSetMetaData columns = row.getMetaData();
      while (row.next()) {
        Map<String, String> values = new HashMap<>();
        for (int column = 1; column <= columns.getColumnCount(); column++) {
          if (row.getObject(column) != null) {
            values.put(columns.getColumnName(column), text(row, column, columns));
          }
        }
        rows.add(values);
      }
    }
    return rows;
  }

  /** The same text from either driver. */
  private static String text(ResultSet row, int column, ResultSetMetaData columns)
      throws SQLException {
    return switch (columns.getColumnType(column)) {
      case Types.TIMESTAMP, Types.TIMESTAMP_WITH_TIMEZONE ->
          row.getTimestamp(column).toInstant().toString();
      case Types.ARRAY -> Arrays.toString((Object[]) row.getArray(column).getArray());
      default -> row.getObject(column).toString();
    };
  }
}
