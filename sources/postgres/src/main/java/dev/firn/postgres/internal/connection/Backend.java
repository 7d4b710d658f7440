package dev.firn.postgres.internal.connection;

import java.math.BigDecimal;

/**
 * The server's process behind a connection, as it was when the connection opened.
 *
 * @param seenAt the server's time then, in seconds, which tells it from a later process with its id
 * @param serverStart when its server was started, in seconds, which tells that from other servers
 * @param pooled whether a pooler stands between, which may later give the process to another client
 */
record Backend(
    int pid,
    BigDecimal seenAt,
    BigDecimal serverStart,
    String applicationName,
    boolean standby,
    boolean pooled) {

  /** Leaves nothing behind on the connection, which may be a pooler's. */
  static Backend of(PostgresSession session, int announcedPid) {
    return session
        .query(
            """
            SELECT pg_backend_pid(), extract(epoch FROM clock_timestamp()),
              extract(epoch FROM pg_postmaster_start_time()), current_setting('application_name'), pg_is_in_recovery()
            """,
            row ->
                new Backend(
                    row.getInt(1),
                    row.getBigDecimal(2),
                    row.getBigDecimal(3),
                    row.getString(4),
                    row.getBoolean(5),
                    row.getInt(1) != announcedPid))
        .get(0);
  }

  /** Selects its row of {@code pg_stat_activity}. */
  String condition() {
    return "pid = %s AND extract(epoch FROM backend_start) <= %s"
        .formatted(pid, seenAt.toPlainString());
  }
}
