package dev.firn.mysql.internal.log.reader;

import com.github.shyiko.mysql.binlog.io.ByteArrayInputStream;
import com.github.shyiko.mysql.binlog.network.ServerException;
import com.github.shyiko.mysql.binlog.network.protocol.ErrorPacket;
import dev.firn.columnar.arrow.GrowableBytes;
import dev.firn.mysql.internal.connection.RowSizeLimit;
import java.io.IOException;
import java.util.Arrays;
import org.jspecify.annotations.Nullable;

/**
 * Reads events from the packets of a binlog connection. The client's own loop gathers each event in
 * the heap, however large, so one table's huge row would stop the reader for all tables.
 */
final class EventPacketReader {
  private static final int FULL_PACKET_BYTES = 0xffffff;
  private static final int ERROR = 0xff;
  private static final int END = 0xfe;
  private static final int ROWS_QUERY = 29;

  /** The header, and the table's id and the flags of a rows event. */
  private static final int KEPT_BYTES = BinlogFetcher.HEADER_BYTES + 8;

  private final ByteArrayInputStream input;
  private final long maxBytes = RowSizeLimit.maxBytes();
  private final byte[] header = new byte[BinlogFetcher.HEADER_BYTES];
  private int leftInPacket;
  private boolean packetIsFull;

  EventPacketReader(ByteArrayInputStream input) {
    this.input = input;
  }

  /** The size of a whole event, from its header. */
  static long sizeOf(byte[] event) {
    return Integer.toUnsignedLong(GrowableBytes.intLe(event, 9));
  }

  /** How much of an event to keep: all of it, or only the start if its rows are over the limit. */
  static int keptSize(byte[] header, long maxBytes) {
    int type = header[4] & 0xff;
    boolean hasRows = type == ROWS_QUERY || RowsEvent.operationOf(type) != null;
    return hasRows && sizeOf(header) > maxBytes ? KEPT_BYTES : Math.toIntExact(sizeOf(header));
  }

  static boolean isCut(byte[] event) {
    return event.length < sizeOf(event);
  }

  /** The first event, which is small, and whose packet the client has begun to read. */
  byte[] first() throws IOException {
    leftInPacket = Integer.MAX_VALUE;
    return readEvent();
  }

  /** The next event, or null if the server has ended the stream. */
  byte @Nullable [] next() throws IOException {
    startPacket();
    int marker = input.read();
    leftInPacket--;
    if (marker == ERROR) {
      ErrorPacket error = new ErrorPacket(input.read(leftInPacket));
      throw new ServerException(error.getErrorMessage(), error.getErrorCode(), error.getSqlState());
    }
    if (marker == END) {
      return null;
    }
    byte[] event = readEvent();
    if (packetIsFull) {
      // An empty packet ends an event that fills its last one.
      startPacket();
    }
    return event;
  }

  private byte[] readEvent() throws IOException {
    fill(header, 0, header.length);
    byte[] event = Arrays.copyOf(header, keptSize(header, maxBytes));
    fill(event, header.length, event.length);
    long skipped = sizeOf(event) - event.length;
    if (skipped > 0) {
      byte[] scratch = new byte[1 << 16];
      for (; skipped > 0; skipped -= scratch.length) {
        fill(scratch, 0, (int) Math.min(skipped, scratch.length));
      }
    }
    return event;
  }

  private void fill(byte[] bytes, int from, int to) throws IOException {
    for (int at = from; at < to; ) {
      if (leftInPacket == 0) {
        startPacket();
      }
      int count = Math.min(leftInPacket, to - at);
      input.fill(bytes, at, count);
      leftInPacket -= count;
      at += count;
    }
  }

  /** A packet starts with three bytes of length and one of sequence number. */
  private void startPacket() throws IOException {
    leftInPacket = input.readInteger(4) & FULL_PACKET_BYTES;
    packetIsFull = leftInPacket == FULL_PACKET_BYTES;
  }
}
