package dev.firn.catalog.storage;

import java.nio.ByteBuffer;
import java.util.List;
import org.apache.iceberg.io.SeekableInputStream;

/**
 * A file in an object store, for readers that do not say beforehand what they need, such as
 * Iceberg's own. It reads ahead, since they may ask for a byte at a time.
 */
final class RemoteInputStream extends SeekableInputStream {
  static final int READ_AHEAD_BYTES = 64 << 10;

  private final RemoteRangeReader ranges;
  private long position;
  private ByteBuffer buffer = ByteBuffer.allocate(0);
  private long bufferStart;

  RemoteInputStream(RemoteRangeReader ranges) {
    this.ranges = ranges;
  }

  RangeReader ranges() {
    return ranges;
  }

  @Override
  public long getPos() {
    return position;
  }

  @Override
  public void seek(long newPosition) {
    position = newPosition;
  }

  @Override
  public int read() {
    byte[] one = new byte[1];
    return read(one, 0, 1) < 0 ? -1 : one[0] & 0xff;
  }

  @Override
  public int read(byte[] target, int offset, int length) {
    if (length == 0 || position >= ranges.fileBytes()) {
      return length == 0 ? 0 : -1;
    }
    if (position < bufferStart || position >= bufferStart + buffer.limit()) {
      long end = Math.min(ranges.fileBytes(), position + Math.max(length, READ_AHEAD_BYTES));
      buffer = ranges.read(List.of(ByteRange.between(position, end))).get(0);
      bufferStart = position;
    }
    int start = (int) (position - bufferStart);
    int count = Math.min(length, buffer.limit() - start);
    buffer.get(start, target, offset, count);
    position += count;
    return count;
  }
}
