package dev.firn.postgres.internal.copy;

import static java.util.stream.Collectors.joining;

import dev.firn.postgres.internal.catalog.TableLocks;
import dev.firn.postgres.internal.connection.PostgresSession;
import java.util.List;

/**
 * Finds the DDL that waits for Firn's backends. Most DDL waits for a lock on its table. DDL with
 * {@code CONCURRENTLY} waits for whole transactions, by way of their {@code virtualxid} locks:
 * those that have the table locked, and those that have an older snapshot, whatever they read.
 */
final class DdlWaits {
  private static final String BLOCKERS_SQL =
      """
      WITH locks AS MATERIALIZED (
        SELECT pid, coalesce(relation::text, virtualxid) AS object, granted FROM pg_locks
        WHERE (%s AND (granted OR mode = 'AccessExclusiveLock')) OR locktype = 'virtualxid')
      SELECT DISTINCT held.pid FROM locks held JOIN locks wanted USING (object)
      WHERE held.granted AND held.pid IN (%s) AND NOT wanted.granted
      """;

  /** The sessions that wait for a backend, directly or behind each other. */
  private static final String QUEUE_SQL =
      """
      WITH RECURSIVE waits AS MATERIALIZED (
        SELECT pid, locktype, mode, waitstart, pg_blocking_pids(pid) AS blockers FROM pg_locks WHERE NOT granted),
      queue AS (
        SELECT * FROM waits WHERE %s = ANY (blockers)
        UNION SELECT waits.* FROM waits JOIN queue ON queue.pid = ANY (waits.blockers))
      SELECT FROM queue WHERE %s
      """;

  /** Other index builds, vacuums and changes of a publication keep nobody from the table. */
  private static final String HOLDS_UP_OTHERS =
      "locktype <> 'virtualxid' AND mode <> 'ShareUpdateExclusiveLock'";

  /** Short copies end meanwhile, and a long one gets on between a migration's index builds. */
  private static final String HAS_WAITED = "waitstart < clock_timestamp() - interval '2 s'";

  private DdlWaits() {}

  /** Those of some backends that DDL waits for. */
  static List<Long> blockersAmong(PostgresSession watcher, List<Long> pids) {
    String list = pids.stream().map(String::valueOf).collect(joining(","));
    return watcher.query(BLOCKERS_SQL.formatted(TableLocks.ON_TABLE, list), row -> row.getLong(1));
  }

  /**
   * Whether a snapshot that DDL waits for has to end. Work that has had to start again too often
   * keeps it, until the application could have to wait.
   */
  static boolean mustEndSnapshot(PostgresSession watcher, long exporterPid, boolean resumable) {
    String condition = resumable ? HOLDS_UP_OTHERS + " OR " + HAS_WAITED : HOLDS_UP_OTHERS;
    return watcher.hasRows(QUEUE_SQL.formatted(exporterPid, condition));
  }
}
