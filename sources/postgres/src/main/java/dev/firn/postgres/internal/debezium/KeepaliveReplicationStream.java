package dev.firn.postgres.internal.debezium;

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
 */
final class KeepaliveReplicationStream implements PGReplicationStream {
  private final PGReplicationStream stream;
  private long reported;

  KeepaliveReplicationStream(PGReplicationStream stream) {
    this.stream = stream;
  }

  @Override
  public @Nullable ByteBuffer readPending() throws SQLException {
    ByteBuffer message = stream.readPending();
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
  public LogSequenceNumber getLastFlushedLSN() {
    return stream.getLastFlushedLSN();
  }

  @Override
  public LogSequenceNumber getLastAppliedLSN() {
    return stream.getLastAppliedLSN();
  }

  @Override
  public void setFlushedLSN(LogSequenceNumber position) {
    stream.setFlushedLSN(position);
  }

  @Override
  public void setAppliedLSN(LogSequenceNumber position) {
    stream.setAppliedLSN(position);
  }

  @Override
  public void forceUpdateStatus() throws SQLException {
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
