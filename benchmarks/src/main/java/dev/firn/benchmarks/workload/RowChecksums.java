package dev.firn.benchmarks.workload;

import dev.firn.catalog.Lake;
import dev.firn.feed.TableRows;
import java.nio.file.Path;
import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.ResultSetMetaData;
import java.sql.SQLException;
import java.sql.Types;
import java.time.OffsetDateTime;
import java.util.Arrays;
import java.util.List;
import java.util.function.BiFunction;
import java.util.stream.IntStream;
import org.apache.iceberg.Table;
import org.apache.iceberg.catalog.TableIdentifier;
import org.jspecify.annotations.Nullable;
import org.postgresql.PGStatement;

/** Reads the {@link RowChecksum} of a workload's tables, on every processor. */
public final class RowChecksums {
  private static final int FETCH_ROWS = 10_000;

  private RowChecksums() {}

  static RowChecksum ofSource(PostgresWorkload workload) {
    int parts = Runtime.getRuntime().availableProcessors();
    return IntStream.range(0, parts)
        .parallel()
        .mapToObj(part -> ofSource(workload, part, parts))
        .reduce(RowChecksum.EMPTY, RowChecksum::plus);
  }

  /** For a lake without equality deletes. */
  public static RowChecksum ofLake(Path folder, List<String> tables) {
    return ofLake(folder, tables, RowChecksums::ofTable);
  }

  public static RowChecksum ofLake(
      Path folder, List<String> tables, BiFunction<String, Table, RowChecksum> read) {
    try (Lake lake = Lake.embedded(folder)) {
      return tables.parallelStream()
          .map(name -> read.apply(name, table(lake, name)))
          .reduce(RowChecksum.EMPTY, RowChecksum::plus);
    }
  }

  public static Table table(Lake lake, String name) {
    return lake.catalog().loadTable(TableIdentifier.of("public", name));
  }

  private static RowChecksum ofTable(String name, Table table) {
    return TableRows.current(table).byFile().parallelStream()
        .map(
            file -> {
              RowChecksum.Builder digest = new RowChecksum.Builder(name);
              file.forEachRow(digest::add);
              return digest.build();
            })
        .reduce(RowChecksum.EMPTY, RowChecksum::plus);
  }

  /** Reads one of so many equal ranges of each table's pages. */
  private static RowChecksum ofSource(PostgresWorkload workload, int part, int parts) {
    RowChecksum digest = RowChecksum.EMPTY;
    try (Connection connection = workload.connect()) {
      connection.setAutoCommit(false);
      for (String table : workload.tables()) {
        String sql =
            "SELECT * FROM %s WHERE ctid >= (SELECT %s) AND ctid < (SELECT %s)"
                .formatted(table, page(table, part, parts), page(table, part + 1, parts));
        try (PreparedStatement statement = connection.prepareStatement(sql)) {
          // Asks for binary values, which cost both sides less.
          statement.unwrap(PGStatement.class).setPrepareThreshold(-1);
          statement.setFetchSize(FETCH_ROWS);
          digest = digest.plus(ofRows(table, statement.executeQuery()));
        }
      }
      return digest;
    } catch (SQLException e) {
      throw new IllegalStateException("Cannot read the source", e);
    }
  }

  private static String page(String table, int part, int parts) {
    String pages = "pg_relation_size('" + table + "') / current_setting('block_size')::int + 1";
    return "format('(%%s,0)', (%s) * %s / %s)::tid".formatted(pages, part, parts);
  }

  private static RowChecksum ofRows(String table, ResultSet rows) throws SQLException {
    ResultSetMetaData columns = rows.getMetaData();
    boolean[] isTime = new boolean[columns.getColumnCount()];
    for (int column = 0; column < isTime.length; column++) {
      isTime[column] = columns.getColumnType(column + 1) == Types.TIMESTAMP;
    }
    RowChecksum.Builder digest = new RowChecksum.Builder(table);
    List<@Nullable Object> row = Arrays.asList(new Object[isTime.length]);
    while (rows.next()) {
      for (int column = 0; column < isTime.length; column++) {
        row.set(
            column,
            isTime[column]
                ? rows.getObject(column + 1, OffsetDateTime.class)
                : rows.getObject(column + 1));
      }
      digest.add(row);
    }
    return digest.build();
  }
}
