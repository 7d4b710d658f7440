package dev.firn.engine.internal.postgres;

import dev.firn.catalog.FirnException;
import dev.firn.catalog.internal.Failures;
import dev.firn.engine.internal.postgres.slot.SlotReader;
import dev.firn.engine.internal.source.ChangeStream;
import dev.firn.engine.internal.source.Polling;
import dev.firn.engine.internal.source.SourcePosition;
import dev.firn.engine.internal.source.SupportsRestoreDetection;
import dev.firn.engine.internal.source.Transaction;
import java.nio.ByteBuffer;
import java.sql.SQLException;
import java.time.Duration;
import java.util.Optional;
import java.util.concurrent.ExecutionException;
import java.util.function.LongFunction;
import org.jspecify.annotations.Nullable;

/**
 * The slot's messages as a change stream: a reader fetches them, and {@link PgOutput} reads them.
 */
final class PgStream implements ChangeStream, SupportsRestoreDetection.TransactionTracker {
  private static final Duration ACKNOWLEDGE_PATIENCE = Duration.ofSeconds(1);

  private static final ByteBuffer NOTHING = ByteBuffer.allocate(0);

  private final LongFunction<SlotReader> readers;
  private final DecodingRestarts restarts;
  private final PgOutput output;
  private final Slot slot;
  private final PostgresSettings settings;
  private SlotReader reader;
  private long restartAt;
  private ByteBuffer chunk = NOTHING;
  private long limit = Long.MAX_VALUE;
  private long acknowledged;

  /**
   * @param readers starts a reader at a position
   */
  PgStream(
      LongFunction<SlotReader> readers,
      DecodingRestarts restarts,
      PgOutput output,
      Slot slot,
      PostgresSettings settings) {
    this.readers = readers;
    this.restarts = restarts;
    this.reader = readers.apply(output.position());
    this.restartAt = restarts.after(output.position());
    this.output = output;
    this.slot = slot;
    this.settings = settings;
  }

  @Override
  public void stopAt(@Nullable SourcePosition position) {
    limit = position == null ? Long.MAX_VALUE : Lsn.parse(position.text());
  }

  @Override
  public Place advance(Duration wait) {
    if (output.position() >= limit) {
      return Place.AT_LIMIT;
    }
    if (output.position() >= restartAt) {
      restart();
    }
    long end = Math.min(limit, restartAt);
    if (!chunk.hasRemaining()) {
      chunk = NOTHING; // lets go of the last one before the next is fetched
      chunk = nextChunk(wait);
    }
    ByteBuffer message = chunk.duplicate();
    while (chunk.hasRemaining()) {
      int start = chunk.position() + Integer.BYTES;
      int next = start + chunk.getInt(chunk.position());
      message.limit(next).position(start);
      if (PgOutput.beginsAfter(message, end)) {
        output.skipTo(end);
        return end == limit ? Place.AT_LIMIT : Place.BETWEEN_TRANSACTIONS;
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
    return output.insideTransaction() ? Place.INSIDE_TRANSACTION : Place.BETWEEN_TRANSACTIONS;
  }

  @Override
  public SourcePosition position() {
    return new SourcePosition(Lsn.print(output.position()));
  }

  @Override
  public Optional<Transaction> lastTransaction() {
    return output.lastTransaction();
  }

  @Override
  public long changes() {
    return output.changes();
  }

  @Override
  public void flush() {
    output.flush();
  }

  @Override
  public void acknowledge(SourcePosition position) {
    acknowledged = Lsn.parse(position.text());
    reader.acknowledge(acknowledged);
  }

  @Override
  public void close() {
    try (output) {
      stopReader();
    }
  }

  private void restart() {
    stopReader();
    slot.awaitFree();
    chunk = NOTHING;
    reader = readers.apply(output.position());
    restartAt = restarts.after(output.position());
  }

  /**
   * Acknowledging through the open stream is much cheaper than having the server read the log
   * again.
   */
  private void stopReader() {
    try (SlotReader stopping = reader) {
      Polling.until(
          () -> !stopping.isRunning() || slot.hasConfirmed(acknowledged),
          ACKNOWLEDGE_PATIENCE,
          Slot.PAUSE);
    }
    if (acknowledged != 0) {
      slot.advance(acknowledged);
    }
  }

  private ByteBuffer nextChunk(Duration wait) {
    try {
      return reader.queue().take(wait).orElse(NOTHING);
    } catch (ExecutionException e) {
      for (Throwable cause = e; cause != null; cause = cause.getCause()) {
        if (cause instanceof SQLException failure) {
          throw PgErrors.running(settings, failure);
        }
        if (cause instanceof Error error) {
          throw error;
        }
      }
      throw new FirnException.OutsideFailure(
          "Reading the log of %s failed: %s. Nothing is lost; try again."
              .formatted(settings, Failures.describe(e)),
          e);
    }
  }
}
