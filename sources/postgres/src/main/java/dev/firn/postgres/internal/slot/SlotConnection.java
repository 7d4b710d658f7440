package dev.firn.postgres.internal.slot;

import static java.util.Objects.requireNonNull;

import dev.firn.catalog.FirnException;
import dev.firn.catalog.failure.Failures;
import dev.firn.postgres.internal.connection.PostgresServer;
import dev.firn.postgres.internal.connection.PostgresSession;
import dev.firn.source.support.Polling;
import java.nio.ByteBuffer;
import java.sql.SQLException;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.concurrent.ExecutionException;
import java.util.function.LongFunction;
import org.jspecify.annotations.Nullable;

/**
 * The pipeline's connection to its slot, which one stream after another reads from.
 *
 * <p>For each new connection the server reads the log from the slot's start, wherever the client
 * begins. While the slot is held back for a long copy or a parked table, that takes ever longer.
 * The connection then outlives its stream, and keeps a {@link ChunkHistory} for the next, which
 * often begins a little earlier than the last one ended.
 */
public final class SlotConnection implements AutoCloseable {
  private static final Duration ACKNOWLEDGE_TIMEOUT = Duration.ofSeconds(1);
  private static final ByteBuffer EMPTY_CHUNK = ByteBuffer.allocate(0);

  /** A reader, and what lasts as long as it does. */
  private record Reading(SlotReader reader, StreamGuard guard, ChunkHistory history) {}

  private final PostgresSession session;
  private final PostgresServer server;
  private final ReplicationSlot slot;
  private final LongFunction<SlotReader> readers;

  /** The server reads less than this in a moment. Tests set the property. */
  private final long minHeldBytes = Long.getLong("firn.postgres.min-held-bytes", 64L << 20);

  private @Nullable Reading reading;
  private Deque<ByteBuffer> replay = new ArrayDeque<>();
  private long slotStart;
  private long acknowledged;
  private long lastCommit;

  /**
   * @param readers starts a reader at a position
   */
  public SlotConnection(
      PostgresSession session, ReplicationSlot slot, LongFunction<SlotReader> readers) {
    this.session = session;
    this.server = session.server();
    this.slot = slot;
    this.readers = readers;
  }

  /** Makes a new connection, which delivers the transactions after a position. */
  public void start(long from) {
    close();
    slot.awaitInactive();
    slotStart = slot.state().map(log -> Lsn.parse(log.start())).orElse(from);
    lastCommit = from;
    reading =
        new Reading(
            readers.apply(from), new StreamGuard(session, slot, from), new ChunkHistory(from));
    reading.guard.start();
  }

  /**
   * Goes back to a position on the connection that an earlier stream has left, if that can be done.
   * Earlier transactions may then come first, the first of them without its beginning.
   */
  public boolean resume(long from) {
    if (reading == null || !reading.reader.isRunning() || !reading.history.reaches(from)) {
      return false;
    }
    replay = reading.history.replay();
    return true;
  }

  public StreamGuard guard() {
    return requireNonNull(reading).guard;
  }

  /** The next chunk, or an empty one after the wait. */
  public ByteBuffer next(Duration wait) {
    if (!replay.isEmpty()) {
      return replay.remove();
    }
    Reading open = requireNonNull(reading);
    open.history.trimTo(isHeldBack() ? ChunkQueue.MAX_BYTES : 0);
    try {
      ByteBuffer chunk = open.reader.queue().take(wait).orElse(EMPTY_CHUNK);
      if (chunk.hasRemaining()) {
        open.history.add(chunk);
      }
      return chunk;
    } catch (ExecutionException e) {
      throw translate(e);
    }
  }

  /** Records a position up to which the lake has had the chance to acknowledge the log. */
  public void committed(long lsn) {
    lastCommit = Math.max(lastCommit, lsn);
  }

  public void acknowledge(long lsn) {
    guard().requireHarmless();
    acknowledged = lsn;
    requireNonNull(reading).reader.acknowledge(lsn);
  }

  /** Ends a stream's use of it. It stays open only if a new one would be slow to start. */
  public void release() {
    replay = new ArrayDeque<>();
    boolean stays = false;
    try {
      // The engine takes a slot that moves between two of its streams for somebody else's doing.
      if (reading != null && isHeldBack() && awaitAcknowledged(reading.reader)) {
        slotStart = Math.max(slotStart, acknowledged);
        acknowledged = 0;
        reading.guard.endWait();
        stays = true;
      }
    } finally {
      if (!stays) {
        close();
      }
    }
  }

  /** Frees the slot. {@link #start} may follow. */
  @Override
  public void close() {
    Reading open = reading;
    if (open == null) {
      return;
    }
    reading = null;
    replay = new ArrayDeque<>();
    try (StreamGuard unused = open.guard) {
      try (SlotReader stopping = open.reader) {
        awaitAcknowledged(stopping);
      }
      if (acknowledged != 0) {
        slot.advance(acknowledged);
      }
    } finally {
      acknowledged = 0;
    }
  }

  private boolean isHeldBack() {
    return lastCommit - Math.max(slotStart, acknowledged) > minHeldBytes;
  }

  /**
   * Waits briefly for the reader's acknowledgement to arrive. That is much cheaper than advancing
   * the slot by SQL, for which the server reads the log again.
   */
  private boolean awaitAcknowledged(SlotReader reader) {
    return acknowledged == 0
        || (Polling.until(
                () -> !reader.isRunning() || slot.hasConfirmed(acknowledged),
                ACKNOWLEDGE_TIMEOUT,
                ReplicationSlot.POLL_INTERVAL)
            && reader.isRunning());
  }

  private RuntimeException translate(ExecutionException e) {
    server.requireAlive();
    for (Throwable cause = e; cause != null; cause = cause.getCause()) {
      if (cause instanceof SQLException failure) {
        return Failures.findFirnException(failure).orElseGet(() -> server.translate(failure));
      }
      if (cause instanceof Error error) {
        throw error;
      }
    }
    return new FirnException.OutsideFailure(
        "Reading the log of %s failed: %s. Nothing is lost; try again."
            .formatted(server, Failures.describe(e)),
        e);
  }
}
