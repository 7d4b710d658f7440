package dev.firn.mysql.internal.copy;

import dev.firn.catalog.FirnException;
import dev.firn.mysql.internal.connection.MySqlErrors;
import dev.firn.mysql.internal.connection.MySqlSession;
import dev.firn.mysql.internal.connection.PeriodicTask;
import dev.firn.mysql.internal.sql.MySqlQuoting;
import dev.firn.source.table.TableName;
import java.time.Duration;

/**
 * Notices when a snapshot blocks the application's DDL. Reading a table takes a metadata lock, so
 * DDL waits, and every query on the table waits behind the DDL. Only a privileged user can see who
 * waits; but any user can run such a query, and see whether it times out. Thread-safe.
 */
final class BlockedDdlDetector implements AutoCloseable {
  private static final Duration PROBE_INTERVAL = Duration.ofMillis(500);
  private static final int LOCK_TIMEOUT_SECONDS = 1;

  private final MySqlSession session;
  private final SnapshotSessions readers;
  private final PeriodicTask probes;

  /** Takes ownership of the session, and closes it in {@link #close}. */
  BlockedDdlDetector(MySqlSession session, SnapshotSessions readers) {
    this.session = session;
    this.readers = readers;
    this.probes = new PeriodicTask("firn-ddl-watch", PROBE_INTERVAL, this::probe);
  }

  @Override
  public void close() {
    probes.close();
    session.close();
  }

  private void probe() {
    for (TableName table : readers.lockedTables()) {
      try {
        session.execute("SET SESSION lock_wait_timeout = " + LOCK_TIMEOUT_SECONDS);
        session.execute("SELECT 1 FROM " + MySqlQuoting.identifier(table) + " LIMIT 0");
      } catch (FirnException e) {
        // A lock that can no longer be watched must not be kept either.
        String cause =
            MySqlErrors.isLockTimeout(e)
                ? "DDL was waiting for %s, and the application behind it, so the copy gave way."
                : "Firn could no longer tell whether DDL waits for %s, so the copy let go of it.";
        readers.release(table, cause.formatted(table) + " It goes on from its finished ranges.");
      }
    }
  }
}
