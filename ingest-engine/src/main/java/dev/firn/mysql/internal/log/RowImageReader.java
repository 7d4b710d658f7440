package dev.firn.mysql.internal.log;

import dev.firn.mysql.internal.catalog.InformationSchemaTable;
import dev.firn.mysql.internal.catalog.MySqlTable;
import dev.firn.mysql.internal.log.reader.TableMapEvent;
import dev.firn.mysql.internal.server.MySqlServer;
import dev.firn.mysql.internal.sql.MySqlQuoting;
import dev.firn.mysql.internal.types.ColumnDefinition;
import dev.firn.mysql.internal.types.ColumnPrinters;
import dev.firn.mysql.internal.types.TextRow;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;

/** Reads the rows that the log has under one table map into today's columns. Not thread-safe. */
public final class RowImageReader {
  private final TableMapEvent tableMap;
  private final int[] starts;
  private final int[] ends;
  private final List<Column> all = new ArrayList<>();
  private final List<Column> key = new ArrayList<>();

  /** The values of the columns that these rows do not have yet, by place. */
  private final Map<Integer, TextRow> initial = new HashMap<>();

  private record Column(int logged, int place, ColumnPrinters.ColumnPrinter printer) {}

  /**
   * Takes the places of the columns that are wanted.
   *
   * @throws IllegalArgumentException if the map does not fit the layout
   */
  public RowImageReader(
      MySqlServer server,
      MySqlTable table,
      MySqlTable.RowLayout layout,
      TableMapEvent tableMap,
      int[] wanted) {
    this.tableMap = tableMap;
    this.starts = new int[tableMap.columnCount()];
    this.ends = new int[tableMap.columnCount()];
    List<MySqlTable.LoggedColumn> slots = layout.columns();
    // MariaDB logs a hidden hash after the columns, for each unique index that is too long.
    if (tableMap.columnCount() < slots.size()
        || IntStream.range(slots.size(), tableMap.columnCount())
            .anyMatch(
                hidden -> !server.isMariaDb() || tableMap.type(hidden) != TableMapEvent.LONGLONG)) {
      throw new IllegalArgumentException("its rows have columns that it is not known to have had");
    }
    List<Integer> logged = slots.stream().map(MySqlTable.LoggedColumn::index).toList();
    for (int place : wanted) {
      int index = logged.indexOf(place);
      TextRow value =
          table.initialValues().get(table.currentFingerprint().columns().get(place).id());
      if (index >= 0) {
        ColumnDefinition definition = slots.get(index).definition();
        all.add(
            new Column(
                index,
                place,
                ColumnPrinters.ofLog(
                    tableMap,
                    index,
                    definition,
                    server.charsets(),
                    number -> queryLabel(server, table, place, definition, number))));
      } else if (value != null) {
        initial.put(place, value);
      }
    }
    all.stream()
        .filter(column -> table.catalog().key().columns().contains(column.place))
        .forEach(key::add);
  }

  public TableMapEvent tableMap() {
    return tableMap;
  }

  /** Reads the row at an offset, and returns where it ends. */
  public int read(byte[] bytes, int at, boolean onlyKey, TextRow row) {
    int end = tableMap.locateValues(bytes, at, starts, ends);
    row.clear();
    for (Column column : onlyKey ? key : all) {
      if (starts[column.logged] >= 0) {
        column.printer.print(bytes, starts[column.logged], ends[column.logged], row, column.place);
      }
    }
    if (!initial.isEmpty()) {
      initial.forEach((place, value) -> row.set(place, value, 0));
    }
    return end;
  }

  /** Only a row can show a label that the catalog misprints. */
  private static String queryLabel(
      MySqlServer server, MySqlTable table, int place, ColumnDefinition then, long number) {
    InformationSchemaTable.Column column = table.column(place);
    String sql =
        "SELECT %1$s FROM %2$s WHERE CAST(%1$s AS UNSIGNED) = %3$s LIMIT 1"
            .formatted(
                column.quotedName(),
                MySqlQuoting.identifier(table.name()),
                Long.toUnsignedString(number));
    List<String> found =
        then.equals(column.definition())
            ? server.session().query(sql, row -> row.getString(1))
            : List.of();
    return found.stream()
        .findAny()
        .orElseThrow(
            () ->
                new IllegalArgumentException(
                    "its column "
                        + column.name()
                        + " has a label that the catalog cannot print, and that no row has any"
                        + " more"));
  }
}
