package dev.firn.postgres.internal.snapshot;

import dev.firn.postgres.internal.catalog.PostgresTable;
import dev.firn.postgres.internal.catalog.TableLocks;
import dev.firn.postgres.internal.connection.PostgresSession;
import dev.firn.source.support.JsonTrees;
import java.util.Collections;
import java.util.List;
import java.util.Optional;
import java.util.Set;

/** Asks about the server's open transactions. Their ids have 64 bits here, and so never wrap. */
final class OpenTransactions {
  private static final String NEXT_ID =
      "(SELECT x::text::bigint + age(x::xid) FROM pg_snapshot_xmax(pg_current_snapshot()) x)";

  /**
   * A transaction holds a lock on its own id, and on each table that it has written to, until it is
   * visible. Every role sees the locks, but the state only of its own sessions.
   */
  private static final String WRITERS =
      """
      WITH locks AS MATERIALIZED (SELECT * FROM pg_locks WHERE granted),
        written AS (SELECT virtualtransaction, json_agg(relation) AS tables FROM locks
          WHERE mode IN ('RowExclusiveLock', 'AccessExclusiveLock') AND %s GROUP BY 1),
        ids AS (SELECT virtualtransaction, pid, max(age(transactionid)) AS age FROM locks
          WHERE locktype = 'transactionid' AND mode = 'ExclusiveLock' GROUP BY 1, 2)
      SELECT %s - ids.age, ids.pid, written.tables, a.state = 'idle in transaction',
        current_setting('synchronous_standby_names') <> '' AND (a.state IS NULL OR a.wait_event = 'SyncRep')
      FROM written JOIN ids USING (virtualtransaction) LEFT JOIN pg_stat_activity a USING (pid) ORDER BY 1
      """
          .formatted(TableLocks.ON_TABLE, NEXT_ID);

  private static final String OLDEST =
      """
      SELECT concat(who, ' in the database ', db, ', open for ' || floor(extract(epoch FROM now() - since)) || ' s'), ending
      FROM (SELECT backend_xid, 'that of backend ' || pid, datname, xact_start, 'SELECT pg_terminate_backend(' || pid || ')'
          FROM pg_stat_activity WHERE backend_xid IS NOT NULL
        UNION ALL SELECT transaction, 'the prepared transaction ' || transaction, database, prepared,
          'COMMIT PREPARED or ROLLBACK PREPARED' FROM pg_prepared_xacts) t(id, who, db, since, ending)
      ORDER BY age(id) DESC LIMIT 1
      """;

  /**
   * An open transaction that has written to tables of this database.
   *
   * @param pid 0 for a prepared transaction, and on a standby
   * @param tables empty on a standby, which does not know them
   * @param idle whether it is known to be between two statements, and so has no commit record
   * @param mayAwaitStandby whether it may have committed long ago, and wait for a synchronous
   *     standby. Nothing else can keep a commit that is on disk from becoming visible
   */
  record Writer(long id, int pid, Set<Long> tables, boolean idle, boolean mayAwaitStandby) {
    boolean mayHaveWritten(PostgresTable table) {
      return tables.isEmpty()
          || tables.contains(table.oid())
          || !Collections.disjoint(tables, table.currentFingerprint().storageOids());
    }

    String describe() {
      return "the transaction " + (id & 0xffffffffL) + (pid == 0 ? "" : " of backend " + pid);
    }
  }

  private final PostgresSession session;

  OpenTransactions(PostgresSession session) {
    this.session = session;
  }

  /** Every transaction that has written anything so far has a lower id than this. */
  long nextId() {
    return session.queryLong("SELECT " + NEXT_ID);
  }

  /** No open transaction of any database has a lower id than this. */
  long oldestId() {
    return session.queryLong("SELECT pg_snapshot_xmin(pg_current_snapshot())::text::bigint");
  }

  /**
   * The writers with an id below a limit. A standby has none of the primary's row locks, so there
   * the oldest transaction stands for all, and for every table.
   */
  List<Writer> writersBefore(long limit) {
    List<Writer> writers =
        session.isStandby()
            ? List.of(new Writer(oldestId(), 0, Set.of(), false, false))
            : session.query(
                WRITERS,
                row ->
                    new Writer(
                        row.getLong(1),
                        row.getInt(2),
                        Set.copyOf(
                            JsonTrees.list(JsonTrees.parse(row.getString(3)), oid -> oid.asLong())),
                        row.getBoolean(4),
                        row.getBoolean(5)));
    return writers.stream().filter(writer -> writer.id < limit).toList();
  }

  /** Sentences about the oldest transaction of the whole server. Its age needs a right to see. */
  Optional<String> describeOldest() {
    return session.queryFirst(
        OLDEST,
        row ->
            "The oldest is %s. Wait for it, or end it with: %s"
                .formatted(row.getString(1), row.getString(2)));
  }
}
