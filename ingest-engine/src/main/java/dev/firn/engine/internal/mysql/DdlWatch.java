package dev.firn.engine.internal.mysql;

import dev.firn.catalog.FirnException;
import dev.firn.engine.internal.source.TableName;
import java.time.Duration;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Consumer;

/**
 * Notices when a snapshot is in the application's way. Reading a table locks its definition, so DDL
 * waits, and every query on the table waits behind that. Only a privileged user can see who waits;
 * but anyone can ask such a query, and see whether it is answered. Thread-safe.
 */
final class DdlWatch implements AutoCloseable {
  private static final Duration PAUSE = Duration.ofSeconds(1);
  private static final int PATIENCE_SECONDS = 2;

  private final Session session;
  private final Consumer<TableName> giveWay;
  private final Map<TableName, Integer> locks = new ConcurrentHashMap<>();
  private final Repeater probes;

  /** Takes over the session. */
  DdlWatch(Session session, Consumer<TableName> giveWay) {
    this.session = session;
    this.giveWay = giveWay;
    this.probes = new Repeater("firn-ddl-watch", PAUSE, this::probe);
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
    session.execute("SET SESSION lock_wait_timeout = " + PATIENCE_SECONDS);
    for (TableName table : locks.keySet()) {
      try {
        session.execute("SELECT 1 FROM " + Sql.name(table) + " LIMIT 0");
      } catch (FirnException e) {
        if (Errors.isLockTimeout(e) && locks.containsKey(table)) {
          giveWay.accept(table);
        }
      }
    }
  }
}
