package dev.firn.mysql.internal.log;

import com.github.shyiko.mysql.binlog.event.deserialization.ColumnType;
import dev.firn.mysql.internal.catalog.InformationSchemaTable;
import dev.firn.mysql.internal.catalog.MySqlTable;
import dev.firn.mysql.internal.catalog.MySqlTable.LoggedColumn;
import dev.firn.mysql.internal.connection.MySqlErrors;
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
import java.util.Optional;
import java.util.stream.IntStream;

/**
 * Reads the row images that belong to one table map event into the table's current columns. Not
 * thread-safe.
 */
public final class RowImageReader {
  private final TableMapEvent tableMap;
  private final int[] starts;
  private final int[] ends;
  private final List<Column> all = new ArrayList<>();
  private final List<Column> key = new ArrayList<>();

  /** The initial values of the columns that were added after these rows were logged, by index. */
  private final Map<Integer, TextRow> initial = new HashMap<>();

  private record Column(int logged, int index, ColumnPrinters.ColumnPrinter printer) {}

  /**
   * @param wanted the indexes of the columns to read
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
    List<LoggedColumn> loggedColumns = layout.columns();
    // MariaDB logs a hidden hash after the columns, for each unique index that is too long.
    if (tableMap.columnCount() < loggedColumns.size()
        || IntStream.range(loggedColumns.size(), tableMap.columnCount())
            .anyMatch(
                hidden -> !server.isMariaDb() || tableMap.type(hidden) != ColumnType.LONGLONG)) {
      throw new IllegalArgumentException("its rows have columns that it is not known to have had");
    }
    List<Integer> logged = loggedColumns.stream().map(LoggedColumn::index).toList();
    for (int index : wanted) {
      int loggedIndex = logged.indexOf(index);
      TextRow value =
          table.initialValues().get(table.currentFingerprint().columns().get(index).id());
      if (loggedIndex >= 0) {
        ColumnDefinition definition = loggedColumns.get(loggedIndex).definition();
        all.add(
            new Column(
                loggedIndex,
                index,
                ColumnPrinters.ofLog(
                    tableMap.type(loggedIndex),
                    tableMap.metadata(loggedIndex),
                    definition,
                    server.charsets(),
                    number -> queryLabel(server, table, index, definition, number))));
      } else if (value != null) {
        initial.put(index, value);
      }
    }
    all.stream()
        .filter(column -> table.catalog().key().columns().contains(column.index))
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
        column.printer.print(bytes, starts[column.logged], ends[column.logged], row, column.index);
      }
    }
    if (!initial.isEmpty()) {
      initial.forEach((index, value) -> row.set(index, value, 0));
    }
    return end;
  }

  /** Reads an enum or set label that the catalog misprints from a row that has it. */
  private static String queryLabel(
      MySqlServer server,
      MySqlTable table,
      int index,
      ColumnDefinition loggedDefinition,
      long number) {
    InformationSchemaTable.Column column = table.column(index);
    String sql =
        "SELECT %1$s FROM %2$s WHERE CAST(%1$s AS UNSIGNED) = %3$s LIMIT 1"
            .formatted(
                column.quotedName(),
                MySqlQuoting.identifier(table.name()),
                Long.toUnsignedString(number));
    Optional<String> label =
        loggedDefinition.equals(column.definition())
            ? MySqlErrors.forTable(
                server.settings(),
                table.name(),
                () -> server.session().queryFirst(sql, row -> row.getString(1)))
            : Optional.empty();
    if (label.isEmpty()) {
      throw new IllegalArgumentException(
          "its column %s has a label that the catalog cannot print, and that no row has any more"
              .formatted(column.name()));
    }
    return label.get();
  }
}
