package dev.firn.columnar.parquet;

import java.io.IOException;
import java.io.InputStream;
import org.apache.iceberg.io.InputFile;
import org.apache.iceberg.io.SeekableInputStream;
import org.apache.parquet.io.DelegatingSeekableInputStream;

/** Adapts an Iceberg input file to Parquet's reader. */
record ParquetInputFile(InputFile file, long length) implements org.apache.parquet.io.InputFile {
  private static final int BUFFER_BYTES = 4096;
  private static final int SMALL_READ_BYTES = 16;

  @Override
  public long getLength() {
    return length;
  }

  @Override
  public org.apache.parquet.io.SeekableInputStream newStream() {
    BufferedStream stream = new BufferedStream(file.newStream());
    return new DelegatingSeekableInputStream(stream) {
      @Override
      public long getPos() throws IOException {
        return stream.position();
      }

      @Override
      public void seek(long position) throws IOException {
        stream.seek(position);
      }
    };
  }

  @Override
  public String toString() {
    return file.location();
  }

  /**
   * Buffers small reads, because Parquet reads a page index byte by byte. Pages bypass the buffer,
   * so no more of the file is read than is needed.
   */
  private static final class BufferedStream extends InputStream {
    private final SeekableInputStream storage;
    private final byte[] buffer = new byte[BUFFER_BYTES];
    private int next;
    private int end;

    BufferedStream(SeekableInputStream storage) {
      this.storage = storage;
    }

    long position() throws IOException {
      return storage.getPos() - (end - next);
    }

    void seek(long position) throws IOException {
      next = 0;
      end = 0;
      storage.seek(position);
    }

    @Override
    public int read() throws IOException {
      return fill() ? buffer[next++] & 0xff : -1;
    }

    @Override
    public int read(byte[] target, int offset, int length) throws IOException {
      if (next == end && (length > SMALL_READ_BYTES || !fill())) {
        return storage.read(target, offset, length);
      }
      int count = Math.min(length, end - next);
      System.arraycopy(buffer, next, target, offset, count);
      next += count;
      return count;
    }

    @Override
    public void close() throws IOException {
      storage.close();
    }

    private boolean fill() throws IOException {
      if (next == end) {
        next = 0;
        end = Math.max(0, storage.read(buffer, 0, buffer.length));
      }
      return next < end;
    }
  }
}
