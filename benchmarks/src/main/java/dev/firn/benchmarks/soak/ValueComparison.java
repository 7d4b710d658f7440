package dev.firn.benchmarks.soak;

import dev.firn.benchmarks.measure.WrongResultException;
import dev.firn.benchmarks.workload.RowChecksums;
import dev.firn.catalog.Lake;
import dev.firn.feed.TableRows;
import java.sql.Connection;
import java.sql.ResultSet;
import java.sql.ResultSetMetaData;
import java.sql.SQLException;
import java.sql.Statement;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.time.OffsetDateTime;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Objects;
import org.apache.iceberg.types.Types;
import org.jspecify.annotations.Nullable;

/** Compares every value of the healthy tables, whatever columns the migrations have left them. */
public final class ValueComparison {
  private ValueComparison() {}

  /** Returns the number of rows, or throws {@link WrongResultException}. */
  public static long requireEqual(SoakDatabase database, Lake lake) throws SQLException {
    long total = 0;
    try (Connection connection = database.connect();
        Statement session = connection.createStatement()) {
      for (String table : database.healthyTables()) {
        try (ResultSet source = session.executeQuery("TABLE " + table + " ORDER BY id")) {
          total += compare(table, source, TableRows.current(RowChecksums.table(lake, table)));
        }
      }
    }
    return total;
  }

  private static int compare(String table, ResultSet source, TableRows lake) throws SQLException {
    ResultSetMetaData columns = source.getMetaData();
    List<String> names = new ArrayList<>();
    for (int column = 1; column <= columns.getColumnCount(); column++) {
      names.add(columns.getColumnName(column));
    }
    WrongResultException.unlessEqual(
        "The columns of " + table,
        lake.schema().columns().stream().map(Types.NestedField::name).toList(),
        names);
    List<List<String>> stored = new ArrayList<>();
    lake.forEachRow(row -> stored.add(row.stream().map(ValueComparison::text).toList()));
    stored.sort(Comparator.comparingLong(row -> Long.parseLong(row.get(0))));
    int count = 0;
    while (source.next()) {
      List<String> row = new ArrayList<>();
      for (int column = 1; column <= names.size(); column++) {
        row.add(text(value(source, column, columns.getColumnTypeName(column))));
      }
      WrongResultException.unlessEqual(
          "A row of " + table, count < stored.size() ? stored.get(count) : "none", row);
      count++;
    }
    WrongResultException.unlessEqual("The rows of " + table, stored.size(), count);
    return count;
  }

  /** Times are Java's, and all else is as PostgreSQL prints it. */
  private static @Nullable Object value(ResultSet row, int column, String type)
      throws SQLException {
    if (row.getString(column) == null) {
      return null;
    }
    return switch (type) {
      case "date" -> row.getObject(column, LocalDate.class);
      case "timestamp" -> row.getObject(column, LocalDateTime.class);
      case "timestamptz" -> row.getObject(column, OffsetDateTime.class);
      default -> row.getString(column);
    };
  }

  private static String text(@Nullable Object value) {
    return Objects.toString(value, "(null)");
  }
}
