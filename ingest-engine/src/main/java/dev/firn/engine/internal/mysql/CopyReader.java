package dev.firn.engine.internal.mysql;

import static java.util.stream.Collectors.joining;

import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Consumer;
import java.util.stream.IntStream;
import org.mariadb.jdbc.client.result.Result;

/**
 * Reads some columns of a table. Values are taken from the driver's packets, with no object for
 * each.
 */
final class CopyReader {
  private static final int FETCH_ROWS = 128;
  private static final int KEYS_PER_QUERY = 500;
  private static final VarHandle PACKETS = field("data", byte[][].class);
  private static final VarHandle CURRENT = field("rowPointer", int.class);

  private final Session session;
  private final MySqlTable table;
  private final int[] places;
  private final Printers.Printer[] printers;

  /** Takes the columns' places, among which must be the key's if there are changes to read with. */
  CopyReader(Session session, Charsets charsets, MySqlTable table, int[] places) {
    this.session = session;
    this.table = table;
    this.places = places;
    this.printers =
        Arrays.stream(places)
            .mapToObj(place -> Printers.ofCopy(table.column(place).definition(), charsets))
            .toArray(Printers.Printer[]::new);
  }

  /**
   * Reads the rows that meet a condition, but takes those that a {@link Window} has changed from
   * there.
   */
  void read(String condition, Map<String, Optional<Row>> changes, Consumer<Row> receiver) {
    int[] key = table.keyPlaces();
    String order =
        key.length > 0 && table.catalog().key().ordered() == key.length
            ? " ORDER BY " + names(key)
            : "";
    select(
        where(condition) + order,
        row -> {
          if (changes.isEmpty() || !changes.containsKey(row.identity(key))) {
            receiver.accept(row);
          }
        });
    List<Row> changed = changes.values().stream().flatMap(Optional::stream).toList();
    for (int first = 0; first < changed.size(); first += KEYS_PER_QUERY) {
      List<Row> some = changed.subList(first, Math.min(changed.size(), first + KEYS_PER_QUERY));
      (condition.isEmpty() ? some : meeting(condition, some)).forEach(receiver);
    }
  }

  /** Takes what follows the table's name. A row is valid only during the call. */
  void select(String rest, Consumer<Row> receiver) {
    String values =
        Arrays.stream(places)
            .mapToObj(table::column)
            .map(column -> column.definition().printed(column.quoted()))
            .collect(joining(", "));
    boolean large =
        Arrays.stream(places)
            .mapToObj(place -> table.column(place).definition().declared())
            .anyMatch(
                type ->
                    type.matches("(medium|long)(text|blob).*|json|.*(geom|polygon|linestring).*"));
    Row row = new Row(table.width());
    try (Statement statement = session.statement()) {
      statement.setFetchSize(large ? 1 : FETCH_ROWS);
      ResultSet rows =
          statement.executeQuery("SELECT " + values + " FROM " + Sql.name(table.name()) + rest);
      try {
        while (rows.next()) {
          decode(packet((Result) rows), row);
          receiver.accept(row);
        }
      } catch (RuntimeException | Error e) {
        // Closing the statement would read all the other rows.
        session.abort();
        throw e;
      }
    } catch (SQLException e) {
      throw Errors.running(session.settings(), e);
    }
  }

  String names(int[] columns) {
    return Arrays.stream(columns)
        .mapToObj(place -> table.column(place).quoted())
        .collect(joining(", "));
  }

  static String where(String condition) {
    return condition.isEmpty() ? "" : " WHERE " + condition;
  }

  /** Only the server can compare by a collation. */
  private List<Row> meeting(String condition, List<Row> rows) {
    int[] key = table.keyPlaces();

    String given =
        IntStream.range(0, rows.size())
            .mapToObj(
                i ->
                    Arrays.stream(key)
                        .mapToObj(
                            place ->
                                table.column(place).literal(rows.get(i), place)
                                    + " AS "
                                    + table.column(place).quoted())
                        .collect(joining(", ", "SELECT " + i + " AS firn$row, ", "")))
            .collect(joining(" UNION ALL "));
    return session.query(
        "SELECT firn$row FROM (" + given + ") given" + where(condition),
        result -> rows.get(result.getInt(1)));
  }

  private void decode(byte[] packet, Row row) {
    row.clear();
    Cursor cursor = new Cursor(packet, 0);
    for (int i = 0; i < places.length; i++) {
      int length = (int) cursor.packed();
      if (length >= 0) {
        printers[i].print(packet, cursor.at(), cursor.skip(length).at(), row, places[i]);
      }
    }
  }

  private static byte[] packet(Result rows) {
    return ((byte[][]) PACKETS.get(rows))[(int) CURRENT.get(rows)];
  }

  private static VarHandle field(String name, Class<?> type) {
    try {
      return MethodHandles.privateLookupIn(Result.class, MethodHandles.lookup())
          .findVarHandle(Result.class, name, type);
    } catch (ReflectiveOperationException e) {
      throw new IllegalStateException("This is not the MariaDB driver that Firn was built with", e);
    }
  }
}
