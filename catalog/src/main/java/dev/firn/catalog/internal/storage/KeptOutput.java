package dev.firn.catalog.internal.storage;

import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.util.function.Consumer;
import org.apache.iceberg.io.FileIO;
import org.apache.iceberg.io.InputFile;
import org.apache.iceberg.io.OutputFile;
import org.apache.iceberg.io.PositionOutputStream;
import org.jspecify.annotations.Nullable;

/** An output file that, if it stays small, passes its bytes to a cache after they are stored. */
record KeptOutput(FileIO io, OutputFile file, long mostBytes, Consumer<byte[]> cache)
    implements OutputFile {
  @Override
  public PositionOutputStream create() {
    return new Keeping(file.create());
  }

  @Override
  public PositionOutputStream createOrOverwrite() {
    return new Keeping(file.createOrOverwrite());
  }

  @Override
  public String location() {
    return file.location();
  }

  @Override
  public InputFile toInputFile() {
    return io.newInputFile(location());
  }

  private final class Keeping extends PositionOutputStream {
    private final PositionOutputStream stream;

    /** Null once the file is too large, or a write has failed. */
    private @Nullable ByteArrayOutputStream kept = new ByteArrayOutputStream();

    Keeping(PositionOutputStream stream) {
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
      ByteArrayOutputStream soFar = kept;
      kept = null;
      stream.write(bytes, offset, length);
      if (soFar != null && (long) soFar.size() + length <= mostBytes) {
        soFar.write(bytes, offset, length);
        kept = soFar;
      }
    }

    @Override
    public void close() throws IOException {
      ByteArrayOutputStream all = kept;
      kept = null;
      stream.close();
      if (all != null) {
        cache.accept(all.toByteArray());
      }
    }
  }
}
