package dev.firn.postgres.internal.catalog;

import dev.firn.catalog.FirnException;
import dev.firn.postgres.internal.connection.PostgresSession;
import dev.firn.postgres.internal.connection.PostgresSql;
import dev.firn.postgres.internal.connection.StatementErrors;
import java.time.Duration;
import java.util.Collection;
import java.util.Optional;
import java.util.Set;
import java.util.function.Supplier;

/** Keeps Firn's statements from queueing behind the locks that others have on tables. */
public final class TableLocks {
  /** A condition for the rows of pg_locks that are about this database's tables. */
  public static final String ON_TABLE =
      "locktype = 'relation' AND database = (SELECT oid FROM pg_database WHERE datname ="
          + " current_database())";

  /** Long enough for a migration's usual statement, and short enough to delay no commit much. */
  public static final Duration BRIEF_WAIT = Duration.ofSeconds(1);

  private TableLocks() {}

  /** Limits each wait for a lock, until the transaction ends. */
  public static String timeoutSql(Duration wait) {
    return "SET LOCAL lock_timeout = " + Math.max(1, wait.toMillis());
  }

  /** The reason to park a table, with a query for whoever has it or a partition locked. */
  public static String reason(long table) {
    return "Another session has it locked, and Firn will not queue behind that. It goes on by itself when the lock is gone. To see who has it: SELECT pid, mode FROM pg_locks WHERE granted AND (relation = %1$d OR pg_partition_root(relation) = %1$d)"
        .formatted(table);
  }

  /** The tables that a reader would have to wait for. Asking takes no lock. */
  static Set<Long> closedToReaders(PostgresSession session) {
    return Set.copyOf(
        session.query(
            "SELECT relation FROM pg_locks WHERE mode = 'AccessExclusiveLock' AND " + ON_TABLE,
            row -> row.getLong(1)));
  }

  /**
   * Runs queries inside the session's transaction, and releases their locks afterwards. Returns
   * nothing if a lock was not to be had in time.
   */
  static <T> Optional<T> tryQuery(PostgresSession session, Duration wait, Supplier<T> query) {
    session.execute("SAVEPOINT unlocked; " + timeoutSql(wait));
    Optional<T> result;
    try {
      result = Optional.of(query.get());
    } catch (FirnException e) {
      if (!StatementErrors.isLockTimeout(e)) {
        throw e;
      }
      result = Optional.empty();
    }
    session.execute("ROLLBACK TO unlocked; RELEASE unlocked");
    return result;
  }

  /** The size of some tables. While one is locked, it is their size at the last vacuum. */
  public static long sizeOf(PostgresSession session, Collection<Long> tables) {
    String oids = PostgresSql.oidArray(tables);
    String exact = "SELECT coalesce(sum(pg_table_size(p)), 0) FROM unnest(%s) p".formatted(oids);
    String estimated =
        """
        SELECT coalesce(sum(c.relpages::bigint + coalesce(t.relpages, 0)), 0) * current_setting('block_size')::int
        FROM pg_class c LEFT JOIN pg_class t ON t.oid = c.reltoastrelid WHERE c.oid = ANY (%s)
        """
            .formatted(oids);
    return session.inTransaction(
        "BEGIN READ ONLY",
        () ->
            tryQuery(session, Duration.ofMillis(50), () -> session.queryLong(exact))
                .orElseGet(() -> session.queryLong(estimated)));
  }
}
