package dev.firn.postgres.internal.slot;

import dev.firn.postgres.internal.connection.PgjdbcInternals;
import dev.firn.postgres.internal.connection.PostgresSession;
import dev.firn.postgres.internal.connection.ServerEncoding;
import dev.firn.postgres.internal.rows.RowSizeLimit;
import java.io.IOException;
import java.io.InputStream;
import java.nio.ByteBuffer;
import java.sql.SQLException;

/**
 * What a replication connection receives, with each row that is over the limit cut down to a stub.
 * The driver would allocate the whole row, and fail the log of every table if the heap is too
 * small. A timeout of the stream underneath loses no byte.
 */
public final class LogInput extends InputStream {
  /** In a stub, this follows the row's kind and table, and is followed by the row's size. */
  public static final byte STUB = 'X';

  /** A message's type and length. */
  private static final int FRAME_BYTES = 1 + Integer.BYTES;

  /** The frame, the header of XLogData, and the row's kind and table. */
  private static final int KEPT_BYTES = FRAME_BYTES + 1 + 3 * Long.BYTES + 1 + Integer.BYTES;

  private final InputStream in;
  private final long maxBytes;
  private final ByteBuffer head = ByteBuffer.allocate(KEPT_BYTES + 1 + Integer.BYTES);
  private final ByteBuffer arrived = ByteBuffer.allocate(8 << 10).limit(0);

  /** Whether the head is being handed on, and not filled. */
  private boolean headIsReady;

  private int toPass;
  private int toSkip;

  LogInput(InputStream in, long maxBytes) {
    this.in = in;
    this.maxBytes = maxBytes;
    head.limit(FRAME_BYTES);
  }

  /** Sets an idle replication connection up, so that no row of one table can end its stream. */
  public static void install(PostgresSession session) {
    session.execute(ServerEncoding.RAW_LOG_SQL);
    try {
      new PgjdbcInternals().filterInput(session, in -> new LogInput(in, RowSizeLimit.MAX_BYTES));
    } catch (SQLException e) {
      throw session.translate(e);
    }
  }

  /** SQL that does the same to a message which a slot's function returns. */
  public static String stubSql(String message) {
    return "CASE WHEN length(%1$s) > %2$s THEN substr(%1$s, 1, 5) || '%3$c'::bytea || int4send(length(%1$s)) ELSE %1$s END"
        .formatted(message, RowSizeLimit.MAX_BYTES, (char) STUB);
  }

  @Override
  public int read() throws IOException {
    byte[] one = new byte[1];
    return read(one, 0, 1) < 0 ? -1 : one[0] & 0xff;
  }

  @Override
  @SuppressWarnings("ByteBufferBackingArray") // allocated here
  public int read(byte[] bytes, int offset, int length) throws IOException {
    int done = 0;
    while (done < length) {
      if (headIsReady || arrived.hasRemaining()) {
        done += step(bytes, offset + done, length - done);
      } else if (done > 0) {
        break;
      } else {
        int count = in.read(arrived.array());
        if (count < 0) {
          return -1;
        }
        arrived.position(0).limit(count);
      }
    }
    return done;
  }

  @Override
  public int available() throws IOException {
    return headIsReady || arrived.hasRemaining() ? 1 : in.available();
  }

  @Override
  public void close() throws IOException {
    in.close();
  }

  /** Takes some of the bytes at hand, and returns how many that gave for the caller. */
  private int step(byte[] bytes, int offset, int length) {
    if (headIsReady) {
      int count = Math.min(length, head.remaining());
      head.get(bytes, offset, count);
      if (!head.hasRemaining()) {
        headIsReady = false;
        head.position(0).limit(FRAME_BYTES);
      }
      return count;
    }
    if (toPass > 0) {
      int count = Math.min(Math.min(length, toPass), arrived.remaining());
      arrived.get(bytes, offset, count);
      toPass -= count;
      return count;
    }
    if (toSkip > 0) {
      int count = Math.min(toSkip, arrived.remaining());
      arrived.position(arrived.position() + count);
      toSkip -= count;
      return 0;
    }
    while (head.hasRemaining() && arrived.hasRemaining()) {
      head.put(arrived.get());
    }
    if (!head.hasRemaining()) {
      examineHead();
    }
    return 0;
  }

  private void examineHead() {
    int content = head.getInt(1) - Integer.BYTES;
    if (head.get(0) != 'd' || content <= maxBytes) {
      toPass = content;
    } else if (head.limit() == FRAME_BYTES) {
      head.limit(KEPT_BYTES);
      return;
    } else {
      toSkip = FRAME_BYTES + content - KEPT_BYTES;
      head.limit(head.capacity()).put(STUB).putInt(content).putInt(1, head.capacity() - 1);
    }
    head.flip();
    headIsReady = true;
  }
}
