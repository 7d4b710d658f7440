package dev.firn.postgres.internal.connection;

import static dev.firn.postgres.internal.connection.PostgresSql.literal;
import static java.util.stream.Collectors.joining;

import dev.firn.catalog.FirnException;
import dev.firn.source.support.Polling;
import java.math.BigDecimal;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.List;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The backends whose connections this process has closed. After a frozen connection the server does
 * not know that, and they keep the pipeline's lock, its slot and their locks on tables. So they are
 * ended over the next connection that works. No other backend is ever ended.
 */
final class StaleBackends {
  private static final Logger LOG = LoggerFactory.getLogger(StaleBackends.class);

  private static final int MAX_ENTRIES = 1024;
  private static final Duration EXIT_TIMEOUT = Duration.ofSeconds(3);
  private static final Duration POLL_INTERVAL = Duration.ofMillis(50);

  private record Entry(BigDecimal serverStart, String user, String condition) {}

  /** Static, as a service makes a new source for each attempt. */
  private static final Deque<Entry> ENTRIES = new ArrayDeque<>();

  private StaleBackends() {}

  /** Takes a backend to be stale for as long as it has this application name. */
  static synchronized void add(Backend backend, String user, String applicationName) {
    if (ENTRIES.size() == MAX_ENTRIES) {
      ENTRIES.removeFirst();
    }
    String condition = backend.condition() + " AND application_name = " + literal(applicationName);
    ENTRIES.add(new Entry(backend.serverStart(), user, condition));
  }

  /** Ends those that the session's role has left on the session's server. */
  static void terminate(PostgresSession session, String user) {
    List<Entry> stale = find(session.backend().serverStart(), user);
    if (stale.isEmpty()) {
      return;
    }
    String sql =
        "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE pid <> pg_backend_pid() AND (%s)"
            .formatted(stale.stream().map(Entry::condition).collect(joining(" OR ")));
    try {
      // A backend that cannot send its last message needs a second signal.
      if (Polling.until(
          () -> !session.inTransaction("BEGIN; SET LOCAL ROLE NONE", () -> session.hasRows(sql)),
          EXIT_TIMEOUT,
          POLL_INTERVAL)) {
        remove(stale);
      }
    } catch (FirnException e) {
      LOG.debug("Could not end the backends of earlier connections", e);
    }
  }

  private static synchronized List<Entry> find(BigDecimal serverStart, String user) {
    return ENTRIES.stream()
        .filter(entry -> entry.serverStart.compareTo(serverStart) == 0 && entry.user.equals(user))
        .toList();
  }

  private static synchronized void remove(List<Entry> ended) {
    ENTRIES.removeAll(ended);
  }
}
