package dev.firn.query;

import java.sql.Array;
import java.sql.Connection;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.stream.Collectors;

/** Reads query results, from PostgreSQL or Trino. */
final class JdbcRows {
  private JdbcRows() {}

  /** The driver's own objects, except that arrays are lists. */
  static List<List<Object>> read(Connection connection, String sql) {
    try (Statement statement = connection.createStatement()) {
      statement.setEscapeProcessing(false);
      List<List<Object>> rows = new ArrayList<>();
      try (ResultSet result = statement.executeQuery(sql)) {
        int width = result.getMetaData().getColumnCount();
        while (result.next()) {
          List<Object> row = new ArrayList<>();
          for (int column = 1; column <= width; column++) {
            Object value = result.getObject(column);
            row.add(
                value instanceof Array array ? Arrays.asList((Object[]) array.getArray()) : value);
          }
          rows.add(row);
        }
      }
      return rows;
    } catch (SQLException e) {
      throw sqlFailure(sql, e);
    }
  }

  /** Each row as its values with bars between them, such as {@code 1|ann|null}. */
  static List<String> lines(Connection connection, String sql) {
    return read(connection, sql).stream()
        .map(row -> row.stream().map(String::valueOf).collect(Collectors.joining("|")))
        .toList();
  }

  static String quoted(String name) {
    return '"' + name.replace("\"", "\"\"") + '"';
  }

  static String literal(String text) {
    return text == null ? "NULL" : "'" + text.replace("'", "''") + "'";
  }

  static IllegalStateException sqlFailure(String sql, Exception cause) {
    return new IllegalStateException(
        cause.getMessage() + " in: " + sql.substring(0, Math.min(sql.length(), 500)), cause);
  }
}
