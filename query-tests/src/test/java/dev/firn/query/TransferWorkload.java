package dev.firn.query;

import org.apache.iceberg.Snapshot;

/**
 * Money transfers in two PostgreSQL tables. One has no key, so it shows every change that is lost
 * or applied twice.
 */
final class TransferWorkload {
  static final String TABLES =
      """
      CREATE TABLE accounts (id int PRIMARY KEY, balance bigint);
      INSERT INTO accounts SELECT g, 100 FROM generate_series(1, 500) g;
      CREATE TABLE entries (account int, amount int);
      ALTER TABLE entries REPLICA IDENTITY FULL;
      """;

  /** One transaction that moves money, and adds the same entries each time. */
  static final String TRANSFER =
      """
      BEGIN;
      UPDATE accounts SET balance = balance - 1 WHERE id <= 10;
      INSERT INTO entries SELECT g, 1 FROM generate_series(1, 10) g;
      DELETE FROM entries WHERE ctid = (SELECT min(ctid) FROM entries);
      UPDATE accounts SET balance = balance + 1 WHERE id > 490;
      COMMIT;
      """;

  private TransferWorkload() {}

  static PostgresPipeline createAndSync(PostgresPipeline pipeline) {
    pipeline.sql(TABLES + TRANSFER);
    pipeline.sync();
    return pipeline;
  }

  static String slot(PostgresPipeline pipeline) {
    return "'firn_" + pipeline.name() + "'";
  }

  /** The position up to which the source may recycle its log. */
  static String confirmedPosition(PostgresPipeline pipeline) {
    return pipeline
        .source()
        .value(
            "SELECT confirmed_flush_lsn::text FROM pg_replication_slots WHERE slot_name = "
                + slot(pipeline));
  }

  static String checkpoint(PostgresPipeline pipeline) {
    return pipeline.engine().status().checkpoint().orElseThrow().position().text();
  }

  /** Whether the lake has every entry, judged by the snapshot's own counts. */
  static boolean hasCaughtUp(PostgresPipeline pipeline) {
    return rows(pipeline, "entries")
        == Long.parseLong(pipeline.source().value("SELECT count(*) FROM entries"));
  }

  static long rows(PostgresPipeline pipeline, String table) {
    Snapshot snapshot =
        pipeline.lake().has(table) ? pipeline.lake().table(table).currentSnapshot() : null;
    return snapshot == null
        ? -1
        : Long.parseLong(snapshot.summary().get("total-records"))
            - Long.parseLong(snapshot.summary().get("total-position-deletes"));
  }

  /** Ends the pipeline's connections, as the server does when their machine has gone. */
  static void disconnect(PostgresPipeline pipeline) {
    pipeline.sql(
        "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE datname ="
            + " current_database() AND application_name ~ '^(firn|Debezium)'");
  }
}
