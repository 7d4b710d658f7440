package dev.firn.postgres.internal.log;

import dev.firn.catalog.FirnException;
import dev.firn.catalog.failure.Failures;
import dev.firn.postgres.internal.connection.PostgresServer;
import dev.firn.postgres.internal.connection.PostgresSession;
import dev.firn.postgres.internal.slot.Lsn;
import dev.firn.postgres.internal.slot.ReplicationSlot;
import dev.firn.postgres.internal.slot.SlotReader;
import dev.firn.postgres.internal.slot.StreamGuard;
import dev.firn.source.ChangeStream;
import dev.firn.source.SourcePosition;
import dev.firn.source.SourceTransaction;
import dev.firn.source.ability.SupportsRestoreDetection;
import dev.firn.source.support.Polling;
import java.nio.ByteBuffer;
import java.sql.SQLException;
import java.time.Duration;
import java.util.Optional;
import java.util.concurrent.ExecutionException;
import java.util.function.LongFunction;
import org.jspecify.annotations.Nullable;

/**
 * The slot's messages as a change stream: a reader fetches them, and {@link PgOutputDecoder} reads
 * them.
 */
public final class PostgresChangeStream
    implements ChangeStream, SupportsRestoreDetection.TransactionTracker {
  private static final Duration ACKNOWLEDGE_TIMEOUT = Duration.ofSeconds(1);

  private static final ByteBuffer EMPTY_CHUNK = ByteBuffer.allocate(0);

  private final LongFunction<SlotReader> readers;
  private final DecodingRestartPoints restarts;
  private final PgOutputDecoder output;
  private final ReplicationSlot slot;
  private final PostgresServer server;
  private final StreamGuard guard;
  private SlotReader reader;
  private long restartAt;
  private ByteBuffer chunk = EMPTY_CHUNK;
  private long limit = Long.MAX_VALUE;
  private long acknowledged;

  /**
   * @param readers starts a reader at a position
   */
  public PostgresChangeStream(
      LongFunction<SlotReader> readers,
      DecodingRestartPoints restarts,
      PgOutputDecoder output,
      ReplicationSlot slot,
      PostgresSession session) {
    this.readers = readers;
    this.restarts = restarts;
    this.reader = readers.apply(output.position());
    this.restartAt = restarts.nextAfter(output.position());
    this.output = output;
    this.slot = slot;
    this.server = session.server();
    this.guard = new StreamGuard(session, slot, output.position());
    guard.start();
  }

  @Override
  public void stopAt(@Nullable SourcePosition position) {
    limit = position == null ? Long.MAX_VALUE : Lsn.parse(position);
  }

  @Override
  public ReadState advance(Duration wait) {
    if (output.position() >= limit) {
      return ReadState.AT_LIMIT;
    }
    guard.poll(output.position() + output.changes(), limit != Long.MAX_VALUE);
    if (output.position() >= restartAt) {
      restart();
    }
    long end = Math.min(limit, restartAt);
    if (!chunk.hasRemaining()) {
      chunk = EMPTY_CHUNK; // frees the last chunk before the next is fetched
      chunk = nextChunk(wait);
    }
    ByteBuffer message = chunk.duplicate();
    while (chunk.hasRemaining()) {
      int start = chunk.position() + Integer.BYTES;
      int next = start + chunk.getInt(chunk.position());
      message.limit(next).position(start);
      if (PgOutputDecoder.beginsAfter(message, end)) {
        output.skipTo(end);
        return end == limit ? ReadState.AT_LIMIT : ReadState.BETWEEN_TRANSACTIONS;
      }
      chunk.position(next);
      if (message.get(start) != SlotReader.KEEPALIVE) {
        output.read(message);
      } else if (!output.insideTransaction()) {
        output.skipTo(Math.min(end, message.getLong(start + 1)));
      }
      if (!output.insideTransaction()) {
        break;
      }
    }
    return output.insideTransaction()
        ? ReadState.INSIDE_TRANSACTION
        : ReadState.BETWEEN_TRANSACTIONS;
  }

  @Override
  public SourcePosition position() {
    return Lsn.toPosition(output.position());
  }

  @Override
  public Optional<SourceTransaction> lastTransaction() {
    return output.lastTransaction();
  }

  @Override
  public long changeCount() {
    return output.changes();
  }

  @Override
  public void flush() {
    output.flush();
  }

  @Override
  public void acknowledge(SourcePosition position) {
    guard.requireHarmless();
    acknowledged = Lsn.parse(position);
    reader.acknowledge(acknowledged);
  }

  @Override
  public void close() {
    try (output;
        guard) {
      stopReader();
    }
  }

  private void restart() {
    stopReader();
    slot.awaitInactive();
    chunk = EMPTY_CHUNK;
    reader = readers.apply(output.position());
    restartAt = restarts.nextAfter(output.position());
  }

  /**
   * Waits briefly for the reader's acknowledgement to arrive. That is much cheaper than advancing
   * the slot by SQL, for which the server reads the log again.
   */
  private void stopReader() {
    try (SlotReader stopping = reader) {
      Polling.until(
          () -> !stopping.isRunning() || slot.hasConfirmed(acknowledged),
          ACKNOWLEDGE_TIMEOUT,
          ReplicationSlot.POLL_INTERVAL);
    }
    if (acknowledged != 0) {
      slot.advance(acknowledged);
    }
  }

  private ByteBuffer nextChunk(Duration wait) {
    try {
      return reader.queue().take(wait).orElse(EMPTY_CHUNK);
    } catch (ExecutionException e) {
      server.requireAlive();
      for (Throwable cause = e; cause != null; cause = cause.getCause()) {
        if (cause instanceof SQLException failure) {
          throw Failures.findFirnException(failure).orElseGet(() -> server.translate(failure));
        }
        if (cause instanceof Error error) {
          throw error;
        }
      }
      throw new FirnException.OutsideFailure(
          "Reading the log of %s failed: %s. Nothing is lost; try again."
              .formatted(server, Failures.describe(e)),
          e);
    }
  }
}
