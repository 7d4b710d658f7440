package dev.firn.postgres.internal.connection;

import dev.firn.catalog.FirnException;
import java.sql.SQLException;
import java.time.Duration;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.locks.LockSupport;

/**
 * Asks the server, on a new connection, why a connection is silent. If its backend is at work, or
 * waits for a lock, the silence is a long statement. If the backend waits for its client while the
 * client waits for it, or is gone, then the connection is broken.
 */
final class BackendProbe {
  /**
   * A backend that is silent for good reason is busy all the time, whereas one that streams into a
   * frozen connection is busy now and then.
   */
  private static final int SAMPLES = 4;

  private static final Duration SAMPLE_PAUSE = Duration.ofMillis(25);

  /** A server with no room for the question gets the benefit of the doubt this often in a row. */
  private static final int MAX_REFUSALS = 40;

  private static final String TOO_MANY_CONNECTIONS = "53300";

  /**
   * Whether the backend works, with no row if it waits for its client. A walsender's wait for more
   * log counts as the latter, as it would answer a ping; but not while it makes a slot on a
   * standby.
   */
  private static final String SAMPLE_SQL =
      """
      SELECT coalesce(wait_event_type, '') NOT IN ('Lock', 'Client') AND wait_event IS DISTINCT FROM 'SyncRep'
      FROM pg_stat_activity WHERE %s AND (wait_event_type IS DISTINCT FROM 'Client'
        OR lower(wait_event) = 'walsenderwaitforwal' AND starts_with(query, 'CREATE_REPLICATION_SLOT'))
      """;

  private final PostgresServer server;
  private final Backend backend;
  private final AtomicInteger refusals = new AtomicInteger();

  BackendProbe(PostgresServer server, Backend backend) {
    this.server = server;
    this.backend = backend;
  }

  boolean isAlive() {
    try (PostgresSession session = server.openPlain()) {
      refusals.set(0);
      // Only the role that logged in may see what its backends do.
      session.execute("SET ROLE NONE");
      boolean works = false;
      for (int sample = 0; sample < SAMPLES; sample++) {
        LockSupport.parkNanos(sample == 0 ? 0 : SAMPLE_PAUSE.toNanos());
        Boolean working =
            session
                .queryFirst(SAMPLE_SQL.formatted(backend.condition()), row -> row.getBoolean(1))
                .orElse(null);
        if (working == null) {
          return false;
        }
        works |= working;
      }
      if (works) {
        server.monitor().progressed();
      }
      return true;
    } catch (FirnException e) {
      return e.getCause() instanceof SQLException cause
          && TOO_MANY_CONNECTIONS.equals(cause.getSQLState())
          && refusals.incrementAndGet() <= MAX_REFUSALS;
    }
  }
}
