package dev.firn.postgres.internal.connection;

import dev.firn.catalog.FirnException;
import java.util.List;

/**
 * Refuses a pooler that shares a server connection among its clients. Firn's settings and its lock
 * would stay there for the application to meet. The test itself leaves nothing behind.
 */
final class PoolerDetector {
  private PoolerDetector() {}

  /** A session has its own backend if it always meets the same one, and no other session does. */
  static void requireOwnBackend(PostgresSession first) {
    if (!first.backend().pooled()) {
      return;
    }
    try (PostgresSession second = first.server().openPlain()) {
      boolean shared = first.backend().pid() == second.backend().pid();
      // The turns are uneven, so that a pool that rotates cannot keep step with them.
      for (PostgresSession session : List.of(second, first, first, second, first)) {
        shared |= session.queryLong("SELECT pg_backend_pid()") != session.backend().pid();
      }
      if (shared) {
        throw new FirnException.BadSettings(
            "%s is a connection pooler in transaction mode, where Firn's settings and lock would stay on the application's connections. Nothing was changed. Put PostgreSQL's own host and port in source.url."
                .formatted(first.server()));
      }
    }
  }
}
