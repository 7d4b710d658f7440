package dev.firn.mysql.internal.copy;

import dev.firn.catalog.FirnException;
import dev.firn.mysql.internal.connection.MySqlErrors;
import dev.firn.mysql.internal.connection.MySqlSession;
import dev.firn.mysql.internal.connection.PeriodicTask;
import dev.firn.mysql.internal.sql.MySqlQuoting;
import dev.firn.source.table.TableName;
import java.time.Duration;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Consumer;

/**
 * Notices when a snapshot blocks the application's DDL. Reading a table takes a metadata lock, so
 * DDL waits, and every query on the table waits behind the DDL. Only a privileged user can see who
 * waits; but any user can run such a query, and see whether it times out. Thread-safe.
 */
final class BlockedDdlDetector implements AutoCloseable {
  private static final Duration PROBE_INTERVAL = Duration.ofSeconds(1);
  private static final int LOCK_TIMEOUT_SECONDS = 2;

  private final MySqlSession session;
  private final Consumer<TableName> onBlockedDdl;
  private final Map<TableName, Integer> locks = new ConcurrentHashMap<>();
  private final PeriodicTask probes;

  /** Takes ownership of the session, and closes it in {@link #close}. */
  BlockedDdlDetector(MySqlSession session, Consumer<TableName> onBlockedDdl) {
    this.session = session;
    this.onBlockedDdl = onBlockedDdl;
    this.probes = new PeriodicTask("firn-ddl-watch", PROBE_INTERVAL, this::probe);
  }

  void locked(TableName table) {
    locks.merge(table, 1, Integer::sum);
  }

  void released(TableName table) {
    locks.computeIfPresent(table, (unused, count) -> count == 1 ? null : count - 1);
  }

  @Override
  public void close() {
    probes.close();
    session.close();
  }

  private void probe() {
    session.execute("SET SESSION lock_wait_timeout = " + LOCK_TIMEOUT_SECONDS);
    for (TableName table : locks.keySet()) {
      try {
        session.execute("SELECT 1 FROM " + MySqlQuoting.identifier(table) + " LIMIT 0");
      } catch (FirnException e) {
        if (MySqlErrors.isLockTimeout(e) && locks.containsKey(table)) {
          onBlockedDdl.accept(table);
        }
      }
    }
  }
}
