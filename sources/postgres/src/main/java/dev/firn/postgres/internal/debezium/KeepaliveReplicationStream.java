package dev.firn.postgres.internal.debezium;

import dev.firn.postgres.internal.connection.StatementErrors;
import dev.firn.postgres.internal.slot.SlotReader;
import java.nio.ByteBuffer;
import java.sql.SQLException;
import org.jspecify.annotations.Nullable;
import org.postgresql.replication.LogSequenceNumber;
import org.postgresql.replication.PGReplicationStream;

/**
 * Turns the server's keep-alives into messages. A keep-alive between transactions says that
 * everything up to its position has been sent. That is how the position moves on while the tables
 * are idle, and on a standby, where Firn cannot write a transaction to stop at.
 *
 * <p>It also reports each flushed position only once, as {@link SlotReader} describes.
 */
final class KeepaliveReplicationStream implements PGReplicationStream {
  private final PGReplicationStream stream;
  private long reported;
  private LogSequenceNumber flushed = LogSequenceNumber.INVALID_LSN;
  private boolean flushedIsNew;
  private volatile boolean undecodable;

  KeepaliveReplicationStream(PGReplicationStream stream) {
    this.stream = stream;
  }

  @Override
  public @Nullable ByteBuffer readPending() throws SQLException {
    if (undecodable) {
      return null;
    }
    ByteBuffer message;
    try {
      message = stream.readPending();
    } catch (SQLException e) {
      // At a failure Debezium drops what it has queued.
      undecodable = StatementErrors.isUndecodable(e);
      if (undecodable) {
        return ByteBuffer.wrap(new byte[] {SlotReader.UNDECODABLE});
      }
      throw e;
    }
    long position = stream.getLastReceiveLSN().asLong();
    boolean moved = position > reported;
    reported = Math.max(reported, position);
    return message == null && moved
        ? ByteBuffer.allocate(1 + Long.BYTES).put(SlotReader.KEEPALIVE).putLong(position).flip()
        : message;
  }

  @Override
  public @Nullable ByteBuffer read() throws SQLException {
    return stream.read();
  }

  @Override
  public LogSequenceNumber getLastReceiveLSN() {
    return stream.getLastReceiveLSN();
  }

  @Override
  public synchronized LogSequenceNumber getLastFlushedLSN() {
    return flushed;
  }

  @Override
  public LogSequenceNumber getLastAppliedLSN() {
    return stream.getLastAppliedLSN();
  }

  @Override
  public synchronized void setFlushedLSN(LogSequenceNumber position) {
    flushed = position;
    flushedIsNew = true;
  }

  @Override
  public void setAppliedLSN(LogSequenceNumber position) {
    stream.setAppliedLSN(position);
  }

  @Override
  public synchronized void forceUpdateStatus() throws SQLException {
    if (undecodable) {
      return;
    }
    if (flushedIsNew) {
      flushedIsNew = false;
      stream.setFlushedLSN(flushed);
      stream.forceUpdateStatus();
      stream.setFlushedLSN(LogSequenceNumber.INVALID_LSN);
    }
    stream.forceUpdateStatus();
  }

  @Override
  public boolean isClosed() {
    return stream.isClosed();
  }

  @Override
  public void close() throws SQLException {
    stream.close();
  }
}
