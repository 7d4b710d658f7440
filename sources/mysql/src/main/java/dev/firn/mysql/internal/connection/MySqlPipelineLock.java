package dev.firn.mysql.internal.connection;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.stream.Collectors.joining;

import dev.firn.catalog.FirnException;
import dev.firn.source.support.Hosts;
import dev.firn.source.support.LockFailures;
import java.time.Duration;
import java.util.Optional;
import java.util.UUID;
import java.util.stream.IntStream;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * A named lock, which needs no table or privilege, and ends with its connection however the holder
 * ends.
 */
public final class MySqlPipelineLock implements AutoCloseable {

  private static final Logger LOG = LoggerFactory.getLogger(MySqlPipelineLock.class);
  private static final int ACQUIRE_TIMEOUT_SECONDS = 3;

  /** The server frees the lock after this time if the holder's machine has vanished. */
  private static final int IDLE_TIMEOUT_SECONDS = 120;

  private final MySqlSession session;
  private final PeriodicTask pings;

  private MySqlPipelineLock(MySqlSession session) {
    this.session = session;
    this.pings =
        new PeriodicTask(
            "firn-lock", Duration.ofSeconds(IDLE_TIMEOUT_SECONDS / 6), this::requireHeld);
  }

  /**
   * Takes the lock on a connection of its own. From a connection that holds a lock, MariaDB's
   * catalog hides the tables that DDL is changing.
   */
  public static MySqlPipelineLock take(MySqlSettings settings, String pipeline) {
    MySqlSession session = MySqlSession.open(settings);
    try {
      acquire(session, pipeline);
      return new MySqlPipelineLock(session);
    } catch (RuntimeException e) {
      session.close();
      throw e;
    }
  }

  public static boolean isHeld(MySqlSession session, String pipeline) {
    return !holderConnection(session, lockName(session, pipeline)).isEmpty();
  }

  /**
   * Ends the lock's connection, if that process has it. The host may have its own name, or the
   * server's for it.
   */
  public static void breakLock(MySqlSession session, String pipeline, long pid, String host) {
    String name = lockName(session, pipeline);
    String connection = holderConnection(session, name);
    if (!connection.isEmpty()
        && (holderConnection(session, hostLockName(name, host)).equals(connection)
            || clientHost(session, connection).equals(Optional.of(host)))
        && holderPid(session, name).equals(Long.toString(pid))) {
      try {
        session.execute("KILL CONNECTION " + connection);
      } catch (FirnException e) {
        LOG.warn("Could not end the connection of the last service. {}", e.getMessage());
      }
    }
  }

  public void requireHeld() {
    session.execute("DO 0");
  }

  @Override
  public void close() {
    try (session;
        pings) {
      // A closed connection keeps its locks for a moment.
      session.execute("DO RELEASE_ALL_LOCKS()");
    } catch (FirnException e) {
      LOG.debug("The lock has ended with its connection", e);
    }
  }

  private static void acquire(MySqlSession session, String pipeline) {
    String name = lockName(session, pipeline);
    if (!session
        .queryValue("SELECT GET_LOCK('%s', %s)".formatted(name, ACQUIRE_TIMEOUT_SECONDS))
        .equals("1")) {
      throw LockFailures.alreadyLocked(pipeline, describeHolder(session, name));
    }
    // A named lock cannot carry data, so the holder publishes who it is as more locks: one for
    // its host, and one for each set bit of its process id.
    session.execute("DO GET_LOCK('%s', 0)".formatted(hostLockName(name, Hosts.localName())));
    long pid = ProcessHandle.current().pid();
    session.execute(
        pidBits()
            .filter(bit -> (pid >> bit & 1) != 0)
            .mapToObj(bit -> "GET_LOCK('%s_%s', 0)".formatted(name, bit))
            .collect(joining(", ", "DO ", "")));
    session.execute("SET SESSION wait_timeout = " + IDLE_TIMEOUT_SECONDS);
  }

  private static String describeHolder(MySqlSession session, String name) {
    String pid = holderPid(session, name);
    String connection = holderConnection(session, name);
    if (connection.isEmpty()) {
      return "another command";
    }
    String host = clientHost(session, connection).map(" on "::concat).orElse("");
    return "firn pid %s%s, which is connection %s of the server".formatted(pid, host, connection);
  }

  private static Optional<String> clientHost(MySqlSession session, String connection) {
    return session.queryFirst(
        "SELECT HOST FROM information_schema.PROCESSLIST WHERE ID = " + connection,
        row -> String.valueOf(row.getString(1)).replaceFirst(":\\d+$", ""));
  }

  private static String lockName(MySqlSession session, String pipeline) {
    return "firn_" + digest(session.settings().database() + "/" + pipeline);
  }

  private static String hostLockName(String name, String host) {
    return name + "_" + digest(host);
  }

  private static String digest(String text) {
    return UUID.nameUUIDFromBytes(text.getBytes(UTF_8)).toString().substring(0, 18);
  }

  /** Empty if nobody has the lock. */
  private static String holderConnection(MySqlSession session, String name) {
    return session.queryValue("SELECT IS_USED_LOCK('%s')".formatted(name));
  }

  private static String holderPid(MySqlSession session, String name) {
    return session.queryValue(
        pidBits()
            .mapToObj(bit -> "((IS_USED_LOCK('%s_%s') IS NOT NULL) << %2$s)".formatted(name, bit))
            .collect(joining(" | ", "SELECT ", "")));
  }

  private static IntStream pidBits() {
    return IntStream.range(0, Integer.SIZE);
  }
}
