package dev.firn.benchmarks;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.firn.catalog.Lake;
import dev.firn.feed.TableRows;
import java.nio.file.Path;
import java.sql.Connection;
import java.sql.ResultSet;
import java.sql.ResultSetMetaData;
import java.sql.SQLException;
import java.sql.Statement;
import java.time.OffsetDateTime;
import java.util.ArrayList;
import java.util.List;
import java.util.UUID;
import org.apache.iceberg.catalog.TableIdentifier;
import org.jspecify.annotations.Nullable;

/** Every value of the table of orders, whatever the order of its rows: a sum of their hashes. */
record Digest(long rows, long high, long low) {
  static final Digest EMPTY = new Digest(0, 0, 0);

  private static final int FETCH_ROWS = 10_000;

  static Digest ofSource(Workload workload) throws SQLException {
    try (Connection connection = workload.connect();
        Statement statement = connection.createStatement()) {
      connection.setAutoCommit(false);
      statement.setFetchSize(FETCH_ROWS);
      try (ResultSet rows = statement.executeQuery("SELECT * FROM orders")) {
        ResultSetMetaData columns = rows.getMetaData();
        Digest digest = EMPTY;
        while (rows.next()) {
          List<@Nullable Object> row = new ArrayList<>();
          for (int column = 1; column <= columns.getColumnCount(); column++) {
            row.add(
                columns.getColumnTypeName(column).equals("timestamptz")
                    ? rows.getObject(column, OffsetDateTime.class)
                    : rows.getObject(column));
          }
          digest = digest.plus(row);
        }
        return digest;
      }
    }
  }

  static Digest ofLake(Path folder) {
    try (Lake lake = Lake.embedded(folder)) {
      Digest[] digest = {EMPTY};
      TableRows.current(lake.catalog().loadTable(TableIdentifier.of("public", "orders")))
          .forEachRow(row -> digest[0] = digest[0].plus(row));
      return digest[0];
    }
  }

  Digest plus(List<@Nullable Object> row) {
    StringBuilder text = new StringBuilder();
    // No value holds a zero character.
    row.forEach(value -> text.append(value == null ? "" : "=" + value).append('\0'));
    UUID hash = UUID.nameUUIDFromBytes(text.toString().getBytes(UTF_8));
    return new Digest(
        rows + 1, high + hash.getMostSignificantBits(), low + hash.getLeastSignificantBits());
  }

  @Override
  public String toString() {
    return "%d rows with the digest %016x%016x".formatted(rows, high, low);
  }
}
