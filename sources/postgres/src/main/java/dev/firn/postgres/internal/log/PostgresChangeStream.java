package dev.firn.postgres.internal.log;

import dev.firn.catalog.FirnException;
import dev.firn.postgres.internal.slot.Lsn;
import dev.firn.postgres.internal.slot.SlotConnection;
import dev.firn.postgres.internal.slot.SlotReader;
import dev.firn.source.ChangeStream;
import dev.firn.source.SourcePosition;
import dev.firn.source.SourceTransaction;
import dev.firn.source.ability.SupportsRestoreDetection;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * The slot's messages as a change stream: a reader fetches them, and {@link PgOutputDecoder} reads
 * them.
 */
public final class PostgresChangeStream
    implements ChangeStream, SupportsRestoreDetection.TransactionTracker {
  private static final ByteBuffer EMPTY_CHUNK = ByteBuffer.allocate(0);

  private final SlotConnection connection;
  private final DecodingRestartPoints restarts;
  private final UndecodableTransactions undecodable;
  private final PgOutputDecoder output;
  private final long from;
  private long restartAt;
  private ByteBuffer chunk = EMPTY_CHUNK;
  private long limit = Long.MAX_VALUE;
  private long lastFlushed;

  /** Whether a connection that an earlier stream has left is still before this one's start. */
  private boolean beforeStart;

  public PostgresChangeStream(
      SlotConnection connection,
      DecodingRestartPoints restarts,
      UndecodableTransactions undecodable,
      PgOutputDecoder output) {
    this.connection = connection;
    this.restarts = restarts;
    this.undecodable = undecodable;
    this.output = output;
    this.from = output.position();
    this.restartAt = restarts.nextAfter(from);
    this.beforeStart = restarts.isEmpty() && connection.resume(from);
    if (!beforeStart) {
      connection.start(from);
    }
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
    connection.guard().poll(output.position() + output.changes(), limit != Long.MAX_VALUE);
    if (output.position() >= restartAt) {
      restart(output.position());
    }
    long end = Math.min(limit, restartAt);
    if (!chunk.hasRemaining()) {
      chunk = EMPTY_CHUNK; // frees the last chunk before the next is fetched
      chunk = connection.next(wait);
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
      read(message, end);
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
    // A commit follows, so only the previous one can have been acknowledged.
    connection.committed(lastFlushed);
    lastFlushed = output.position();
  }

  @Override
  public void acknowledge(SourcePosition position) {
    connection.acknowledge(Lsn.parse(position));
  }

  @Override
  public void close() {
    try (output) {
      connection.committed(lastFlushed);
      connection.release();
    }
  }

  private void read(ByteBuffer message, long end) {
    byte kind = message.get(message.position());
    beforeStart = beforeStart && !PgOutputDecoder.beginsAfter(message, from);
    if (kind == SlotReader.KEEPALIVE) {
      if (!output.insideTransaction()) {
        output.skipTo(Math.min(end, message.getLong(message.position() + 1)));
      }
    } else if (kind == SlotReader.UNDECODABLE) {
      passOverTransaction();
    } else if (beforeStart) {
      output.readEarlier(message);
    } else {
      output.read(message);
    }
  }

  private void passOverTransaction() {
    connection.close();
    if (beforeStart) {
      restart(output.position());
      return;
    }
    if (!output.insideTransaction()) {
      throw new FirnException.OutsideFailure(
          "PostgreSQL failed to decode its log. The server's log has the message. Nothing is lost;"
              + " try again.");
    }
    output.abandonTransaction(undecodable.tablesOf(output.commitLsn(), output.position()));
    restart(output.commitLsn() + 1);
  }

  private void restart(long position) {
    chunk = EMPTY_CHUNK;
    beforeStart = false;
    connection.start(position);
    restartAt = restarts.nextAfter(position);
  }
}
