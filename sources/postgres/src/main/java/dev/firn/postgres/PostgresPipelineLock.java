package dev.firn.postgres;

import static dev.firn.postgres.internal.connection.PostgresSql.literal;
import static java.nio.charset.StandardCharsets.UTF_8;

import dev.firn.catalog.FirnException;
import dev.firn.postgres.internal.connection.PostgresSession;
import dev.firn.postgres.internal.slot.ReplicationSlot;
import dev.firn.source.support.Hosts;
import dev.firn.source.support.LockFailures;
import dev.firn.source.support.Polling;
import java.time.Duration;
import java.util.UUID;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * An advisory lock, which needs no table, and ends with its connection however the holder ends. The
 * connection's {@code application_name} tells who has it.
 */
final class PostgresPipelineLock {
  private static final Logger LOG = LoggerFactory.getLogger(PostgresPipelineLock.class);
  private static final Duration ACQUIRE_TIMEOUT = Duration.ofSeconds(3);

  private final PostgresSession session;
  private final String pipeline;
  private final String slot;
  private final long key;

  PostgresPipelineLock(PostgresSession session, String pipeline, String slot) {
    this.session = session;
    this.pipeline = pipeline;
    this.slot = slot;
    this.key = UUID.nameUUIDFromBytes(slot.getBytes(UTF_8)).getMostSignificantBits() >>> 1;
  }

  void take() {
    session
        .server()
        .prepareLock(session, applicationName(ProcessHandle.current().pid(), Hosts.localName()));
    if (!Polling.until(
        () -> session.queryValue("SELECT pg_try_advisory_lock(" + key + ")").equals("t"),
        ACQUIRE_TIMEOUT,
        ReplicationSlot.POLL_INTERVAL)) {
      throw LockFailures.alreadyLocked(
          pipeline,
          session
              .queryFirst(
                  "SELECT format('%s, which is PostgreSQL backend %s', a.application_name, l.pid) "
                      + fromHolder(),
                  row -> row.getString(1))
              .orElse("another command"));
    }
  }

  boolean isHeld() {
    return session.hasRows("SELECT " + fromHolder());
  }

  /** The slot's reader goes too, as {@code wal_sender_timeout} may be long or off. */
  void breakLock(long pid, String host) {
    try {
      // The cast cuts a long name as the server has cut the application's.
      session.execute(
          """
          WITH holder AS (SELECT l.pid %s AND a.application_name = %s::name::text)
          SELECT pg_terminate_backend(pid) FROM (
            SELECT active_pid AS pid FROM pg_replication_slots, holder WHERE active AND slot_name = %s
            UNION ALL SELECT pid FROM holder) backends
          """
              .formatted(fromHolder(), literal(applicationName(pid, host)), literal(slot)));
    } catch (FirnException e) {
      LOG.warn("Could not end the connections of the last service. {}", e.getMessage());
    }
  }

  private String fromHolder() {
    return """
    FROM pg_locks l JOIN pg_stat_activity a USING (pid) WHERE l.locktype = 'advisory' AND l.granted
      AND a.datname = current_database() AND l.classid = %s AND l.objid = %s
    """
        .formatted(key >>> 32, key & 0xffffffffL);
  }

  private static String applicationName(long pid, String host) {
    return "firn pid " + pid + " on " + host;
  }
}
