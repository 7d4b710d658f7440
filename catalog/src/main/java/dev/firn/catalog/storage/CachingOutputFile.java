package dev.firn.catalog.storage;

import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.util.function.Consumer;
import org.apache.iceberg.io.FileIO;
import org.apache.iceberg.io.InputFile;
import org.apache.iceberg.io.OutputFile;
import org.apache.iceberg.io.PositionOutputStream;
import org.jspecify.annotations.Nullable;

/** An output file that, if it stays small, passes its bytes to a cache after they are stored. */
record CachingOutputFile(FileIO io, OutputFile file, long maxBytes, Consumer<byte[]> cache)
    implements OutputFile {
  @Override
  public PositionOutputStream create() {
    return new CachingStream(file.create());
  }

  @Override
  public PositionOutputStream createOrOverwrite() {
    return new CachingStream(file.createOrOverwrite());
  }

  @Override
  public String location() {
    return file.location();
  }

  @Override
  public InputFile toInputFile() {
    return io.newInputFile(location());
  }

  private final class CachingStream extends PositionOutputStream {
    private final PositionOutputStream stream;

    /** Null once the file is too large, or a write has failed. */
    private @Nullable ByteArrayOutputStream copy = new ByteArrayOutputStream();

    CachingStream(PositionOutputStream stream) {
      this.stream = stream;
    }

    @Override
    public long getPos() throws IOException {
      return stream.getPos();
    }

    @Override
    public void write(int value) throws IOException {
      write(new byte[] {(byte) value}, 0, 1);
    }

    @Override
    public void write(byte[] bytes, int offset, int length) throws IOException {
      ByteArrayOutputStream soFar = copy;
      copy = null;
      stream.write(bytes, offset, length);
      if (soFar != null && (long) soFar.size() + length <= maxBytes) {
        soFar.write(bytes, offset, length);
        copy = soFar;
      }
    }

    @Override
    public void close() throws IOException {
      ByteArrayOutputStream all = copy;
      copy = null;
      stream.close();
      if (all != null) {
        cache.accept(all.toByteArray());
      }
    }
  }
}
