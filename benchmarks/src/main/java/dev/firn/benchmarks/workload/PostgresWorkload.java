package dev.firn.benchmarks.workload;

import dev.firn.examples.support.CheckoutCommand;
import dev.firn.servers.LocalPostgres;
import java.io.IOException;
import java.sql.Connection;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.List;
import java.util.Locale;
import java.util.stream.Collectors;

/** The source: a PostgreSQL server of its own with tables of orders, and the changes to them. */
public final class PostgresWorkload implements AutoCloseable {
  public static final String DATABASE = "postgres";

  /** Enough for each of 200 tables to survive a transaction's deletes. */
  public static final int MIN_ROWS = 2000;

  public static final String TABLE = "orders";
  public static final int CHANGES_PER_TRANSACTION = 100;

  /** The publication for the readers other than Firn. */
  public static final String PUBLICATION = "peers";

  /** A slot that stays just before the changes. Readers peek at it, or take a copy. */
  public static final String SLOT = "before_changes";

  /** The prefix of the logical message that follows the last change. */
  public static final String END = "end_of_workload";

  private final LocalPostgres postgres;
  private final WorkloadShape shape;
  private final long standardRows;

  /** How many of the mixed transactions have run, which decides the ids of new rows. */
  private long transactionsDone;

  private PostgresWorkload(LocalPostgres postgres, WorkloadShape shape, long standardRows) {
    this.postgres = postgres;
    this.shape = shape;
    this.standardRows = standardRows;
  }

  /** Starts the server, and fills its tables. */
  public static PostgresWorkload load(WorkloadShape shape, long standardRows)
      throws IOException, SQLException {
    LocalPostgres postgres =
        LocalPostgres.builder()
            .setting("shared_buffers", "1GB")
            .setting("maintenance_work_mem", "512MB")
            .setting("max_wal_size", "16GB")
            // These two would run beside whichever contender is being timed.
            .setting("autovacuum", "off")
            .setting("checkpoint_timeout", "1d")
            .start();
    PostgresWorkload workload = new PostgresWorkload(postgres, shape, standardRows);
    try {
      workload.fill();
      return workload;
    } catch (IOException | SQLException | RuntimeException e) {
      postgres.close();
      throw e;
    }
  }

  public WorkloadShape shape() {
    return shape;
  }

  public List<String> tables() {
    return shape.tables();
  }

  /** The rows before any change. */
  public long rows() {
    return shape.rowsPerTable(standardRows) * tables().size();
  }

  /** Each mixed transaction inserts ten rows more than it deletes. */
  public long rowsNow() {
    return rows() + 10 * transactionsDone;
  }

  /** How many changes {@link #change()} makes. */
  public long changes() {
    return shape.transactions(standardRows) * CHANGES_PER_TRANSACTION;
  }

  public String url() {
    return postgres.url(DATABASE);
  }

  public int port() {
    return postgres.port();
  }

  public int majorVersion() {
    return postgres.majorVersion();
  }

  public Connection connect() throws SQLException {
    return postgres.connect(DATABASE);
  }

  /** Makes the workload's changes, between {@link #SLOT} and {@link #END}. */
  public void changeForPeers() throws SQLException {
    execute("SELECT pg_create_logical_replication_slot('" + SLOT + "', 'pgoutput')");
    change();
    execute("SELECT pg_logical_emit_message(true, '" + END + "', 'end')");
  }

  public void change() throws SQLException {
    change(shape.transactions(standardRows));
  }

  /** Runs mixed transactions, each on the next table in turn. */
  public void change(long transactions) throws SQLException {
    repeat(
        transactionsDone,
        transactions,
        String.format(
            Locale.ROOT,
            "EXECUTE format('SELECT change_%%s($1)', (ARRAY[%s])[1 + t %% %d]) USING t / %d",
            tables().stream().collect(Collectors.joining("','", "'", "'")),
            tables().size(),
            tables().size()));
    transactionsDone += transactions;
  }

  /** Runs transactions of random updates alone, on a workload of one table. */
  public void update(long transactions, int updatesEach) throws SQLException {
    repeat(
        0,
        transactions,
        String.format(
            Locale.ROOT,
            "PERFORM update_%s(%d, %d, timestamptz '2026-06-01 00:00+00' + t * interval '1 s')",
            TABLE,
            updatesEach,
            rows()));
  }

  /**
   * Commits one mixed transaction on a workload of one table, and returns the log's position
   * between its last change and its commit.
   */
  public long changeOnce(Statement session) throws SQLException {
    try (ResultSet result =
        session.executeQuery(
            "SELECT pg_current_wal_insert_lsn() - '0/0' FROM change_%s(%s)"
                .formatted(TABLE, transactionsDone++))) {
      result.next();
      return result.getLong(1);
    }
  }

  /**
   * Returns the tables' content, and leaves the server with nothing to write: the scan itself
   * writes to the log, and a reader would wait for seconds at a record that is only half on disk.
   */
  public RowChecksum digest() throws SQLException {
    RowChecksum digest = RowChecksums.ofSource(this);
    execute("CHECKPOINT");
    return digest;
  }

  /** Replaces the slot {@code to}, if there is one. */
  public void copySlot(String from, String to) throws SQLException, InterruptedException {
    dropSlot(to);
    execute("SELECT pg_copy_logical_replication_slot('%s', '%s')".formatted(from, to));
  }

  /** Waits until the server has noticed that the slot's reader is gone. */
  public void dropSlot(String name) throws SQLException, InterruptedException {
    String slot = " FROM pg_replication_slots WHERE slot_name = '" + name + "'";
    while (hasRows("SELECT" + slot + " AND active")) {
      Thread.sleep(20);
    }
    execute("SELECT pg_drop_replication_slot(slot_name)" + slot);
  }

  /**
   * Changes one cell of the standard workload, and moves a slot past that. Returns the row's id.
   */
  public long changeCellBehind(String slot) throws SQLException {
    long id = rows() / 2;
    while (!hasRows("UPDATE orders SET qty = qty + 1 WHERE id = " + id + " RETURNING id")) {
      id++;
    }
    execute(
        "CHECKPOINT", "SELECT pg_replication_slot_advance('" + slot + "', pg_current_wal_lsn())");
    return id;
  }

  @Override
  public void close() {
    postgres.close();
  }

  private void fill() throws IOException, SQLException {
    System.err.printf(Locale.ROOT, "Loading %,d rows (%s)...%n", rows(), shape);
    String table = script("orders.sql").replace(":rows", Long.toString(rows() / tables().size()));
    execute(
        "CREATE PUBLICATION " + PUBLICATION,
        script("functions.sql"),
        tables().stream().map(name -> table.replace(":table", name)).collect(Collectors.joining()),
        "VACUUM (FREEZE, ANALYZE)",
        "CHECKPOINT");
  }

  /** Commits a PL/pgSQL statement once for each number {@code t}. */
  private void repeat(long first, long count, String statement) throws SQLException {
    execute(
        "SET synchronous_commit = off",
        "SELECT setseed(%s)".formatted(0.43 / (1 + first + count)),
        "DO $$ BEGIN FOR t IN %s..%s LOOP %s; COMMIT; END LOOP; END $$"
            .formatted(first, first + count - 1, statement),
        // Puts the commits on disk, where readers of the log look. A checkpoint here would make
        // the next scan, which prunes dead rows, log a copy of every page for them to skip.
        "RESET synchronous_commit",
        "SELECT pg_logical_emit_message(true, 'flush', '')");
  }

  private boolean hasRows(String query) throws SQLException {
    try (Connection connection = connect();
        Statement statement = connection.createStatement();
        ResultSet result = statement.executeQuery(query)) {
      return result.next();
    }
  }

  private void execute(String... statements) throws SQLException {
    try (Connection connection = connect();
        Statement statement = connection.createStatement()) {
      for (String sql : statements) {
        statement.execute(sql);
      }
    }
  }

  private String script(String name) throws IOException {
    return shape.fill(CheckoutCommand.resource(PostgresWorkload.class, name));
  }
}
