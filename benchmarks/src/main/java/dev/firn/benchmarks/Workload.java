package dev.firn.benchmarks;

import dev.firn.examples.CheckoutCommand;
import dev.firn.servers.LocalPostgres;
import java.io.IOException;
import java.sql.Connection;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;

/** The source database: a table of orders, and then half as many changes as it has rows. */
final class Workload {
  static final String DATABASE = "postgres";
  static final int CHANGES_PER_TRANSACTION = 100;

  /** The publication for the readers other than Firn. */
  static final String PUBLICATION = "peers";

  /** A slot that stays just before the changes. Readers peek at it, or take a copy. */
  static final String SLOT = "before_changes";

  /** The prefix of the logical message that follows the last change. */
  static final String END = "end_of_workload";

  private final LocalPostgres postgres;
  private final long rows;

  Workload(LocalPostgres postgres, long rows) {
    this.postgres = postgres;
    this.rows = rows;
  }

  long rows() {
    return rows;
  }

  long transactions() {
    return rows / 2 / CHANGES_PER_TRANSACTION;
  }

  long changes() {
    return transactions() * CHANGES_PER_TRANSACTION;
  }

  String url() {
    return postgres.url(DATABASE);
  }

  int port() {
    return postgres.port();
  }

  Connection connect() throws SQLException {
    return postgres.connect(DATABASE);
  }

  void load() throws IOException, SQLException {
    execute(script("orders.sql"), "VACUUM (FREEZE, ANALYZE) orders", "CHECKPOINT");
  }

  void change() throws IOException, SQLException {
    execute(
        "SELECT pg_create_logical_replication_slot('" + SLOT + "', 'pgoutput')",
        "SET synchronous_commit = off",
        script("changes.sql"),
        "SELECT pg_logical_emit_message(true, '" + END + "', 'end')",
        "CHECKPOINT");
  }

  /** Replaces the slot {@code to}, if there is one. */
  void copySlot(String from, String to) throws SQLException, InterruptedException {
    dropSlot(to);
    execute("SELECT pg_copy_logical_replication_slot('%s', '%s')".formatted(from, to));
  }

  /** Waits until the server has noticed that the slot's reader is gone. */
  void dropSlot(String name) throws SQLException, InterruptedException {
    String slot = " FROM pg_replication_slots WHERE slot_name = '" + name + "'";
    while (hasRows("SELECT" + slot + " AND active")) {
      Thread.sleep(20);
    }
    execute("SELECT pg_drop_replication_slot(slot_name)" + slot);
  }

  /** Changes one cell, and moves a slot past the change. Returns the row's id. */
  long changeCellBehind(String slot) throws SQLException {
    long id = rows / 2;
    while (!hasRows("UPDATE orders SET qty = qty + 1 WHERE id = " + id + " RETURNING id")) {
      id++;
    }
    execute(
        "CHECKPOINT", "SELECT pg_replication_slot_advance('" + slot + "', pg_current_wal_lsn())");
    return id;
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
    return CheckoutCommand.resource(Workload.class, name)
        .replace(":rows", Long.toString(rows))
        .replace(":transactions", Long.toString(transactions()));
  }
}
