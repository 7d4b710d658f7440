package dev.firn.engine.internal.mysql;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.stream.Collectors.joining;

import dev.firn.catalog.FirnException;
import dev.firn.engine.internal.source.Locks;
import java.time.Duration;
import java.util.UUID;
import java.util.stream.IntStream;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * A named lock, which needs no table or privilege, and ends with its connection however the holder
 * ends.
 */
final class PipelineLock implements AutoCloseable {

  private static final Logger LOG = LoggerFactory.getLogger(PipelineLock.class);
  private static final int PATIENCE_SECONDS = 3;

  /** So soon the lock is free again when its holder's machine has vanished. */
  private static final int SILENCE_SECONDS = 120;

  private final Session session;
  private final Repeater pings;

  private PipelineLock(Session session) {
    this.session = session;
    this.pings =
        new Repeater("firn-lock", Duration.ofSeconds(SILENCE_SECONDS / 6), this::requireHeld);
  }

  /**
   * On a connection of its own: to one that holds a lock, MariaDB's catalog hides the tables under
   * DDL.
   */
  static PipelineLock take(MySqlSettings settings, String pipeline) {
    Session session = Session.open(settings);
    try {
      acquire(session, pipeline);
      return new PipelineLock(session);
    } catch (RuntimeException e) {
      session.close();
      throw e;
    }
  }

  void requireHeld() {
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

  private static void acquire(Session session, String pipeline) {
    String database = session.settings().database();
    String name =
        "firn_"
            + UUID.nameUUIDFromBytes((database + "/" + pipeline).getBytes(UTF_8))
                .toString()
                .substring(0, 18);
    if (!session.value("SELECT GET_LOCK('%s', %s)".formatted(name, PATIENCE_SECONDS)).equals("1")) {
      throw Locks.taken(pipeline, holder(session, name));
    }
    // A lock has no room for a note, so the holder spells its process id in more locks, a bit each.
    long pid = ProcessHandle.current().pid();
    session.execute(
        bits()
            .filter(bit -> (pid >> bit & 1) != 0)
            .mapToObj(bit -> "GET_LOCK('%s_%s', 0)".formatted(name, bit))
            .collect(joining(", ", "DO ", "")));
    session.execute("SET SESSION wait_timeout = " + SILENCE_SECONDS);
  }

  private static String holder(Session session, String name) {
    String pid =
        session.value(
            bits()
                .mapToObj(
                    bit -> "((IS_USED_LOCK('%s_%s') IS NOT NULL) << %2$s)".formatted(name, bit))
                .collect(joining(" | ", "SELECT ", "")));
    String connection = session.value("SELECT IS_USED_LOCK('%s')".formatted(name));
    if (connection.isEmpty()) {
      return "another command";
    }
    String host =
        session
            .query(
                "SELECT HOST FROM information_schema.PROCESSLIST WHERE ID = " + connection,
                row -> " on " + row.getString(1))
            .stream()
            .findAny()
            .orElse("");
    return "firn pid %s%s, which is connection %s of the server"
        .formatted(pid, host.replaceFirst(":\\d+$", ""), connection);
  }

  private static IntStream bits() {
    return IntStream.range(0, Integer.SIZE);
  }
}
