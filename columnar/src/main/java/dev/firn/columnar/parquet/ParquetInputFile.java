package dev.firn.columnar.parquet;

import java.io.BufferedInputStream;
import java.io.IOException;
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
  private static final class BufferedStream extends BufferedInputStream {
    private final SeekableInputStream storage;

    BufferedStream(SeekableInputStream storage) {
      super(storage, BUFFER_BYTES);
      this.storage = storage;
    }

    long position() throws IOException {
      return storage.getPos() - (count - pos);
    }

    void seek(long position) throws IOException {
      pos = count;
      storage.seek(position);
    }

    @Override
    @SuppressWarnings(
        "UnsynchronizedOverridesSynchronized") // one thread reads, and a lock for each byte is slow
    public int read() throws IOException {
      return pos < count ? buf[pos++] & 0xff : super.read();
    }

    @Override
    public synchronized int read(byte[] target, int offset, int length) throws IOException {
      return pos == count && length > SMALL_READ_BYTES
          ? storage.read(target, offset, length)
          : super.read(target, offset, length);
    }
  }
}
