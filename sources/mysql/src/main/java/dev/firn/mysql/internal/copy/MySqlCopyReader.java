package dev.firn.mysql.internal.copy;

import static java.util.stream.Collectors.joining;

import dev.firn.mysql.internal.catalog.MySqlTable;
import dev.firn.mysql.internal.connection.MariaDbDriverInternals;
import dev.firn.mysql.internal.connection.MySqlSession;
import dev.firn.mysql.internal.connection.PacketCursor;
import dev.firn.mysql.internal.connection.RowSizeLimit;
import dev.firn.mysql.internal.sql.MySqlQuoting;
import dev.firn.mysql.internal.types.CharsetConverter;
import dev.firn.mysql.internal.types.ColumnPrinters;
import dev.firn.mysql.internal.types.ColumnPrinters.ColumnPrinter;
import dev.firn.mysql.internal.types.TextRow;
import dev.firn.source.TableUnavailableException;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Consumer;
import java.util.stream.IntStream;
import org.mariadb.jdbc.export.MaxAllowedPacketException;

/**
 * Reads some columns of a table. Values are taken from the driver's packets, with no object for
 * each.
 */
final class MySqlCopyReader {
  private static final int FETCH_ROWS = 128;
  private static final int KEYS_PER_QUERY = 500;

  private final MariaDbDriverInternals driver = new MariaDbDriverInternals();

  private final MySqlSession session;
  private final MySqlTable table;
  private final int[] indexes;
  private final ColumnPrinter[] printers;

  /**
   * @param indexes the columns to read. They must include the key's if {@link #read} is given
   *     changed rows
   */
  MySqlCopyReader(
      MySqlSession session, CharsetConverter charsets, MySqlTable table, int[] indexes) {
    this.session = session;
    this.table = table;
    this.indexes = indexes;
    this.printers =
        Arrays.stream(indexes)
            .mapToObj(index -> ColumnPrinters.ofCopy(table.column(index).definition(), charsets))
            .toArray(ColumnPrinter[]::new);
  }

  /**
   * Reads the rows that meet a condition. For a row that changed during the {@link SnapshotWindow},
   * the version in {@code changes} replaces the one in the snapshot.
   */
  void read(String condition, Map<String, Optional<TextRow>> changes, Consumer<TextRow> receiver) {
    int[] key = table.keyIndexes();
    String order =
        key.length > 0 && table.catalog().key().orderedPrefixLength() == key.length
            ? " ORDER BY " + table.quotedNames(key)
            : "";
    select(
        whereClause(condition) + order,
        row -> {
          if (changes.isEmpty() || !changes.containsKey(row.identity(key))) {
            receiver.accept(row);
          }
        });
    List<TextRow> changed = changes.values().stream().flatMap(Optional::stream).toList();
    for (int first = 0; first < changed.size(); first += KEYS_PER_QUERY) {
      List<TextRow> some = changed.subList(first, Math.min(changed.size(), first + KEYS_PER_QUERY));
      (condition.isEmpty() ? some : matching(condition, some)).forEach(receiver);
    }
  }

  /**
   * Runs a SELECT that ends with {@code rest} after the table's name. A row is valid only during
   * the call to the receiver.
   */
  void select(String rest, Consumer<TextRow> receiver) {
    String values =
        Arrays.stream(indexes)
            .mapToObj(table::column)
            .map(column -> column.definition().selectExpression(column.quotedName()))
            .collect(joining(", "));
    boolean large = Arrays.stream(indexes).anyMatch(this::isLarge);
    TextRow row = new TextRow(table.columnCount());
    try (Statement statement = session.statement()) {
      statement.setFetchSize(large ? 1 : FETCH_ROWS);
      try {
        String sql = "SELECT " + values + " FROM " + MySqlQuoting.identifier(table.name()) + rest;
        ResultSet rows = statement.executeQuery(sql);
        while (rows.next()) {
          decode(driver.currentRowPacket(rows), row);
          receiver.accept(row);
        }
      } catch (SQLException e) {
        if (!isOverLimit(e)) {
          throw e;
        }
        // The driver has stopped in the middle of the row.
        session.abort();
        throw oversizedRow();
      } catch (RuntimeException | Error e) {
        // Closing the statement would read all the other rows.
        session.abort();
        throw e;
      }
    } catch (SQLException e) {
      throw session.translate(e);
    }
  }

  static String whereClause(String condition) {
    return condition.isEmpty() ? "" : " WHERE " + condition;
  }

  /**
   * The rows that meet a condition. The server evaluates it, as only it can compare by a collation.
   */
  private List<TextRow> matching(String condition, List<TextRow> rows) {
    int[] key = table.keyIndexes();

    String given =
        IntStream.range(0, rows.size())
            .mapToObj(
                i ->
                    Arrays.stream(key)
                        .mapToObj(
                            index ->
                                table.column(index).literal(rows.get(i), index)
                                    + " AS "
                                    + table.column(index).quotedName())
                        .collect(joining(", ", "SELECT " + i + " AS firn$row, ", "")))
            .collect(joining(" UNION ALL "));
    return session.query(
        "SELECT firn$row FROM (" + given + ") given" + whereClause(condition),
        result -> rows.get(result.getInt(1)));
  }

  private static boolean isOverLimit(Throwable failure) {
    return failure instanceof MaxAllowedPacketException
        || (failure.getCause() != null && isOverLimit(failure.getCause()));
  }

  /** The reason may hold no value, so it has the query that finds the row. */
  private TableUnavailableException oversizedRow() {
    long maxRowBytes = RowSizeLimit.maxBytes();
    String size =
        Arrays.stream(indexes)
            .filter(this::isLarge)
            .mapToObj(
                index -> "COALESCE(LENGTH(%s), 0)".formatted(table.column(index).quotedName()))
            .collect(joining(" + "));
    String key = table.key().isEmpty() ? "COUNT(*)" : table.quotedNames(table.keyIndexes());
    return new TableUnavailableException(
        table.name(),
        "It has a row of over %d MB, which is the limit: a quarter of the heap, and 256 MB at most. Raise the heap with FIRN_OPTS=-Xmx…, exclude the column, or shorten the row. This finds it: SELECT %s FROM %s WHERE %s > %d"
            .formatted(
                maxRowBytes >> 20,
                key,
                MySqlQuoting.identifier(table.name()),
                size,
                maxRowBytes - (64 << 10)));
  }

  private boolean isLarge(int index) {
    return table
        .column(index)
        .definition()
        .declaredType()
        .matches("(medium|long)(text|blob).*|json|.*(geom|polygon|linestring).*");
  }

  private void decode(byte[] packet, TextRow row) {
    row.clear();
    PacketCursor cursor = new PacketCursor(packet, 0);
    for (int i = 0; i < indexes.length; i++) {
      int length = (int) cursor.readPackedInteger();
      if (length >= 0) {
        printers[i].print(
            packet, cursor.position(), cursor.skip(length).position(), row, indexes[i]);
      }
    }
  }
}
