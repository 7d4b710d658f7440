package dev.firn.benchmarks.workload;

import dev.firn.servers.LocalMySql;
import java.math.BigDecimal;
import java.sql.Connection;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.time.LocalDateTime;
import java.time.OffsetDateTime;
import java.time.ZoneOffset;
import java.util.Arrays;
import java.util.BitSet;
import java.util.Locale;
import java.util.Random;
import java.util.UUID;

/** The standard workload in a MySQL server of its own: a table of orders, and the changes to it. */
public final class MySqlWorkload implements AutoCloseable {
  /** So named that the lake's table is the one of the other workloads. */
  static final String DATABASE = "public";

  private static final int ROWS_PER_INSERT = 100_000;
  private static final String TABLE =
      """
      CREATE TABLE orders (
        id bigint PRIMARY KEY, customer_id int, status varchar(16), amount decimal(12,2), qty int,
        note text, ref char(36), created_at timestamp(6) NULL, updated_at timestamp(6) NULL, flag tinyint(1))
      """;

  private final LocalMySql server;
  private final Connection session;
  private final int rows;

  private MySqlWorkload(LocalMySql server, int rows) throws SQLException {
    this.server = server;
    this.rows = rows;
    server.createDatabase(DATABASE);
    this.session = server.connect(DATABASE);
  }

  public static MySqlWorkload load(int rows) throws SQLException {
    System.err.printf(Locale.ROOT, "Loading %,d rows...%n", rows);
    LocalMySql server =
        LocalMySql.builder(LocalMySql.Flavor.MYSQL)
            .setting("innodb-buffer-pool-size", "1G")
            .setting("innodb-redo-log-capacity", "1G")
            .start();
    try {
      MySqlWorkload orders = new MySqlWorkload(server, rows);
      orders.execute(
          "SET time_zone = '+00:00', sql_log_bin = 0, cte_max_recursion_depth = "
              + ROWS_PER_INSERT
              + ";"
              + TABLE);
      for (int first = 1; first <= rows; first += ROWS_PER_INSERT) {
        orders.execute(
            String.format(
                Locale.ROOT,
                """
                INSERT INTO orders WITH RECURSIVE ids(g) AS (SELECT %d UNION ALL SELECT g + 1 FROM ids WHERE g < %d)
                SELECT g, RAND(%1$d) * 200000, ELT(1 + g %% 4, 'new', 'paid', 'shipped', 'done'), RAND(%1$d + 1) * 5000, 1 + g %% 19,
                  LEFT(SHA2(g, 256), 32), BIN_TO_UUID(UNHEX(LEFT(SHA2(-g, 256), 32))), FROM_UNIXTIME(1735689600 + g * 10 + RAND(%1$d + 2)),
                  FROM_UNIXTIME(1735776000 + g * 10 + RAND(%1$d + 3)), g %% 2
                FROM ids
                """,
                first,
                Math.min(rows, first + ROWS_PER_INSERT - 1)));
      }
      orders.execute("ANALYZE TABLE orders; SET sql_log_bin = 1");
      return orders;
    } catch (SQLException | RuntimeException e) {
      server.close();
      throw e;
    }
  }

  public String url() {
    return server.url(DATABASE);
  }

  public int port() {
    return server.port();
  }

  public String version() throws SQLException {
    return session.getMetaData().getDatabaseProductVersion();
  }

  /**
   * Runs transactions of 70 random updates, 20 inserts and 10 random deletes, a statement each.
   * Returns their number.
   */
  public int change() throws SQLException {
    System.err.println("Making the changes...");
    Random random = new Random(1);
    BitSet deleted = new BitSet();
    int lastId = rows;
    int changes =
        rows
            / 2
            / PostgresWorkload.CHANGES_PER_TRANSACTION
            * PostgresWorkload.CHANGES_PER_TRANSACTION;
    StringBuilder script = new StringBuilder("BEGIN;");
    for (int change = 0; change < changes; change++) {
      int id = deleted.nextClearBit(1 + random.nextInt(rows));
      String amount = BigDecimal.valueOf(random.nextInt(500_000), 2).toString();
      String time =
          "FROM_UNIXTIME("
              + BigDecimal.valueOf(
                  1_767_225_600_000_000L + 1000L * change + random.nextInt(1000), 6)
              + ")";
      if (change % 10 < 7) {
        script.append(
            "UPDATE orders SET status = 'paid', amount = %s, qty = %s, updated_at = %s, flag = NOT flag WHERE id = %s;"
                .formatted(amount, 1 + random.nextInt(19), time, id));
      } else if (change % 10 < 9) {
        script.append(
            "INSERT INTO orders VALUES (%s, %s, 'new', %s, 1, '%016x%016x', '%s', %s, %7$s, 0);"
                .formatted(
                    ++lastId,
                    random.nextInt(200_000),
                    amount,
                    random.nextLong(),
                    random.nextLong(),
                    new UUID(random.nextLong(), random.nextLong()),
                    time));
      } else {
        deleted.set(id);
        script.append("DELETE FROM orders WHERE id = ").append(id).append(';');
      }
      if ((change + 1) % PostgresWorkload.CHANGES_PER_TRANSACTION == 0) {
        execute(script + "COMMIT");
        script.setLength("BEGIN;".length());
      }
    }
    return changes;
  }

  public RowChecksum digest() throws SQLException {
    RowChecksum.Builder digest = new RowChecksum.Builder(PostgresWorkload.TABLE);
    try (Statement statement = session.createStatement()) {
      statement.setFetchSize(10_000);
      ResultSet row = statement.executeQuery("SELECT * FROM orders");
      while (row.next()) {
        digest.add(
            Arrays.asList(
                row.getLong(1),
                row.getInt(2),
                row.getString(3),
                row.getBigDecimal(4),
                row.getInt(5),
                row.getString(6),
                row.getString(7),
                time(row, 8),
                time(row, 9),
                row.getInt(10)));
      }
    }
    return digest.build();
  }

  @Override
  public void close() throws SQLException {
    try (server) {
      session.close();
    }
  }

  private static OffsetDateTime time(ResultSet row, int column) throws SQLException {
    return row.getObject(column, LocalDateTime.class).atOffset(ZoneOffset.UTC);
  }

  private void execute(String script) throws SQLException {
    try (Statement statement = session.createStatement()) {
      statement.execute(script);
    }
  }
}
