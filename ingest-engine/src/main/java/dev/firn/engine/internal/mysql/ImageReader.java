package dev.firn.engine.internal.mysql;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;

/** Reads the rows that the log has under one table map into today's columns. Not thread-safe. */
final class ImageReader {
  private final TableMap map;
  private final int[] starts;
  private final int[] ends;
  private final List<Column> all = new ArrayList<>();
  private final List<Column> key = new ArrayList<>();

  /** The values of the columns that these rows do not have yet, by place. */
  private final Map<Integer, Row> initial = new HashMap<>();

  private record Column(int logged, int place, Printers.Printer printer) {}

  /**
   * Takes the places of the columns that are wanted.
   *
   * @throws IllegalArgumentException if the map does not fit the layout
   */
  ImageReader(
      Server server, MySqlTable table, MySqlTable.Layout layout, TableMap map, int[] wanted) {
    this.map = map;
    this.starts = new int[map.width()];
    this.ends = new int[map.width()];
    List<MySqlTable.Slot> slots = layout.slots();
    // MariaDB logs a hidden hash after the columns, for each unique index that is too long.
    if (map.width() < slots.size()
        || IntStream.range(slots.size(), map.width())
            .anyMatch(hidden -> !server.isMariaDb() || map.type(hidden) != TableMap.LONGLONG)) {
      throw new IllegalArgumentException("its rows have columns that it is not known to have had");
    }
    List<Integer> logged = slots.stream().map(MySqlTable.Slot::place).toList();
    for (int place : wanted) {
      int index = logged.indexOf(place);
      Row value = table.initial().get(table.print().columns().get(place).id());
      if (index >= 0) {
        Definition definition = slots.get(index).definition();
        all.add(
            new Column(
                index,
                place,
                Printers.ofLog(
                    map,
                    index,
                    definition,
                    server.charsets(),
                    number -> label(server, table, place, definition, number))));
      } else if (value != null) {
        initial.put(place, value);
      }
    }
    all.stream()
        .filter(column -> table.catalog().key().columns().contains(column.place))
        .forEach(key::add);
  }

  TableMap map() {
    return map;
  }

  /** Reads the row at an offset, and returns where it ends. */
  int read(byte[] bytes, int at, boolean onlyKey, Row row) {
    int end = map.locate(bytes, at, starts, ends);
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
  private static String label(
      Server server, MySqlTable table, int place, Definition then, long number) {
    CatalogTable.Column column = table.column(place);
    String sql =
        "SELECT %1$s FROM %2$s WHERE CAST(%1$s AS UNSIGNED) = %3$s LIMIT 1"
            .formatted(column.quoted(), Sql.name(table.name()), Long.toUnsignedString(number));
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
