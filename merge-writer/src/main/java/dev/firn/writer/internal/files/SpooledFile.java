package dev.firn.writer.internal.files;

import dev.firn.columnar.arrow.SpillFile;
import it.unimi.dsi.fastutil.longs.LongArrayList;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.Arrays;
import org.apache.iceberg.io.InputFile;
import org.apache.iceberg.io.OutputFile;
import org.apache.iceberg.io.PositionOutputStream;
import org.apache.iceberg.io.SeekableInputStream;

/**
 * One file of a {@link SpoolingFileIO}: a list of extents in the spool, where other files' extents
 * lie between them. It is written once, by one thread, and only then read.
 */
final class SpooledFile implements OutputFile, InputFile {
  private static final int BUFFER_BYTES = 32 << 10;

  private final String location;
  private final SpillFile spool;
  private final CopySpace space;

  /** For each extent, where it starts in this file and in the spool. */
  private final LongArrayList starts = new LongArrayList();

  private final LongArrayList spoolStarts = new LongArrayList();
  private long length;

  SpooledFile(String location, SpillFile spool, CopySpace space) {
    this.location = location;
    this.spool = spool;
    this.space = space;
  }

  @Override
  public String location() {
    return location;
  }

  @Override
  public long getLength() {
    return length;
  }

  @Override
  public boolean exists() {
    return true;
  }

  @Override
  public InputFile toInputFile() {
    return this;
  }

  @Override
  public PositionOutputStream create() {
    return new Output();
  }

  @Override
  public PositionOutputStream createOrOverwrite() {
    return create();
  }

  @Override
  public SeekableInputStream newStream() {
    return new Input();
  }

  private final class Output extends PositionOutputStream {
    private final ByteBuffer buffer = ByteBuffer.allocate(BUFFER_BYTES);

    @Override
    public long getPos() {
      return length + buffer.position();
    }

    @Override
    public void write(int value) throws IOException {
      write(new byte[] {(byte) value}, 0, 1);
    }

    @Override
    public void write(byte[] bytes, int offset, int count) throws IOException {
      if (count > buffer.remaining()) {
        flush();
      }
      if (count > buffer.remaining()) {
        append(ByteBuffer.wrap(bytes, offset, count));
      } else {
        buffer.put(bytes, offset, count);
      }
    }

    @Override
    public void flush() throws IOException {
      if (buffer.position() > 0) {
        append(buffer.flip());
        buffer.clear();
      }
    }

    @Override
    public void close() throws IOException {
      flush();
    }

    private void append(ByteBuffer extent) throws IOException {
      int count = extent.remaining();
      long at = space.add(count);
      spool.writeFully(extent, at);
      starts.add(length);
      spoolStarts.add(at);
      length += count;
    }
  }

  private final class Input extends SeekableInputStream {
    private long position;

    @Override
    public long getPos() {
      return position;
    }

    @Override
    public void seek(long to) {
      position = to;
    }

    @Override
    public int read() throws IOException {
      byte[] one = new byte[1];
      return read(one, 0, 1) < 0 ? -1 : one[0] & 0xff;
    }

    @Override
    public int read(byte[] target, int offset, int wanted) throws IOException {
      if (position >= length) {
        return wanted == 0 ? 0 : -1;
      }
      int found = Arrays.binarySearch(starts.elements(), 0, starts.size(), position);
      int extent = found >= 0 ? found : -found - 2;
      long end = extent + 1 < starts.size() ? starts.getLong(extent + 1) : length;
      int count = (int) Math.min(wanted, end - position);
      spool.readFully(
          ByteBuffer.wrap(target, offset, count),
          spoolStarts.getLong(extent) + position - starts.getLong(extent));
      position += count;
      return count;
    }
  }
}
