package dev.firn.benchmarks.soak;

import dev.firn.servers.LocalPostgres;
import java.sql.Connection;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.List;
import java.util.stream.IntStream;

/**
 * A PostgreSQL server of its own, with an application's tables. Firn's role is no superuser, and
 * owns all of them but {@link #BROKEN}, which it may not read.
 */
public final class SoakDatabase implements AutoCloseable {
  public static final String BROKEN = "broken";

  private static final String DATABASE = "postgres";
  private static final String TABLE =
      """
      CREATE TABLE :table (id bigint PRIMARY KEY, qty int, price numeric(8,2), status varchar(20),
        zip int, visits int, points int, due date, seen timestamp, doc json, memo_0 text, fax text);
      INSERT INTO :table SELECT g, g % 100, g % 1000 * 1.25, CASE WHEN g % 10 > 0 THEN 'new' END,
        10000 + g % 89999, g, g % 50, date '2026-01-01' + g % 365,
        timestamp '2026-01-01' + g * interval '1.000001 s', json_build_object('n', g), md5(g::text), 'none'
      FROM generate_series(1, :rows) g;
      """;

  private final LocalPostgres postgres;
  private final List<String> tables;
  private final int rows;

  private SoakDatabase(LocalPostgres postgres, int tableCount, int rows) {
    this.postgres = postgres;
    this.rows = rows;
    this.tables =
        IntStream.range(0, tableCount).mapToObj(n -> n == 0 ? BROKEN : "table_" + n).toList();
  }

  /** Starts the server, and gives each table so many rows. */
  public static SoakDatabase load(int tableCount, int rows) throws SQLException {
    LocalPostgres postgres = LocalPostgres.builder().setting("shared_buffers", "512MB").start();
    SoakDatabase database = new SoakDatabase(postgres, tableCount, rows);
    try {
      database.fill();
      return database;
    } catch (SQLException | RuntimeException e) {
      postgres.close();
      throw e;
    }
  }

  public List<String> tables() {
    return tables;
  }

  public List<String> healthyTables() {
    return tables.subList(1, tables.size());
  }

  int rows() {
    return rows;
  }

  public String urlForFirn() {
    return "postgresql://firn@127.0.0.1:" + postgres.port() + "/" + DATABASE;
  }

  public int majorVersion() {
    return postgres.majorVersion();
  }

  Connection connect() throws SQLException {
    return postgres.connect(DATABASE);
  }

  @Override
  public void close() {
    postgres.close();
  }

  private void fill() throws SQLException {
    try (Connection connection = connect();
        Statement statement = connection.createStatement()) {
      statement.execute(
          "CREATE ROLE firn LOGIN REPLICATION; ALTER DATABASE " + DATABASE + " OWNER TO firn");
      for (String table : tables) {
        statement.execute(TABLE.replace(":table", table).replace(":rows", Integer.toString(rows)));
      }
      for (String table : healthyTables()) {
        statement.execute("ALTER TABLE " + table + " OWNER TO firn");
      }
      statement.execute("VACUUM ANALYZE");
      statement.execute("CHECKPOINT");
    }
  }
}
