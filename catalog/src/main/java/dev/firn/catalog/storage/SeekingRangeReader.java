package dev.firn.catalog.storage;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import org.apache.iceberg.io.IOUtil;
import org.apache.iceberg.io.SeekableInputStream;

/** Reads ranges one after another, which is all that a local disk needs. */
record SeekingRangeReader(SeekableInputStream stream) implements RangeReader {
  /** Java reads a file through a native buffer that is as large as the read. */
  private static final int MAX_READ_BYTES = 1 << 20;

  @Override
  public List<ByteBuffer> read(List<ByteRange> ranges) {
    List<ByteBuffer> buffers = new ArrayList<>();
    try {
      for (ByteRange range : ranges) {
        byte[] bytes = new byte[range.length()];
        stream.seek(range.offset());
        for (int at = 0; at < bytes.length; at += MAX_READ_BYTES) {
          IOUtil.readFully(stream, bytes, at, Math.min(MAX_READ_BYTES, bytes.length - at));
        }
        buffers.add(ByteBuffer.wrap(bytes));
      }
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
    return buffers;
  }

  @Override
  public void close() {
    try {
      stream.close();
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }
}
