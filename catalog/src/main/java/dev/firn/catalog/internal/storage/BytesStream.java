package dev.firn.catalog.internal.storage;

import java.io.EOFException;
import java.io.IOException;
import java.nio.ByteBuffer;
import org.apache.iceberg.io.SeekableInputStream;

/** A file that is in memory. */
final class BytesStream extends SeekableInputStream {
  private final ByteBuffer bytes;

  BytesStream(byte[] bytes) {
    this.bytes = ByteBuffer.wrap(bytes);
  }

  @Override
  public long getPos() {
    return bytes.position();
  }

  @Override
  public void seek(long position) throws IOException {
    if (position > bytes.limit()) {
      throw new EOFException("Position " + position + " is past the end of the file");
    }
    bytes.position((int) position);
  }

  @Override
  public int read() {
    return bytes.hasRemaining() ? bytes.get() & 0xff : -1;
  }

  @Override
  public int read(byte[] target, int offset, int length) {
    if (length > 0 && !bytes.hasRemaining()) {
      return -1;
    }
    int count = Math.min(length, bytes.remaining());
    bytes.get(target, offset, count);
    return count;
  }
}
