package dev.firn.engine.simulation;

import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.Arrays;
import java.util.Map;
import java.util.function.Supplier;
import org.apache.iceberg.exceptions.NotFoundException;
import org.apache.iceberg.inmemory.InMemoryInputFile;
import org.apache.iceberg.io.FileIO;
import org.apache.iceberg.io.InputFile;
import org.apache.iceberg.io.OutputFile;
import org.apache.iceberg.io.PositionOutputStream;
import org.apache.iceberg.io.SeekableInputStream;

/** One instance's way to the lake's files. */
@SuppressWarnings("serial") // never leaves the process
final class FaultyFileIO implements FileIO {
  private final MemoryLake lake;
  private final SimulatedProcess instance;

  FaultyFileIO(MemoryLake lake, SimulatedProcess instance) {
    this.lake = lake;
    this.instance = instance;
  }

  @Override
  public InputFile newInputFile(String location) {
    return new Input(location);
  }

  @Override
  public OutputFile newOutputFile(String location) {
    return new Output(location);
  }

  @Override
  public void deleteFile(String location) {
    run(FaultPoint.DELETE_FILE, location, () -> lake.delete(location));
  }

  @Override
  public Map<String, String> properties() {
    return Map.of();
  }

  private void run(FaultPoint operation, String location, Runnable effect) {
    instance.run(operation, MemoryLake.tableOf(location), effect, Failure::new);
  }

  private <T> T read(String location, Supplier<T> effect) {
    return instance.call(FaultPoint.READ_FILE, MemoryLake.tableOf(location), effect, Failure::new);
  }

  private static final class Failure extends UncheckedIOException {
    private final Fault fault;

    Failure(Fault fault) {
      super(new IOException("Injected " + fault));
      this.fault = fault;
    }
  }

  private final class Input implements InputFile {
    private final String location;

    Input(String location) {
      this.location = location;
    }

    @Override
    public long getLength() {
      return read(location, this::bytes).length;
    }

    @Override
    public SeekableInputStream newStream() {
      try {
        return new InMemoryInputFile(location, read(location, this::bytes)).newStream();
      } catch (Failure e) {
        if (!e.fault.takesEffect()) {
          throw e;
        }
        byte[] bytes = bytes();
        return new BrokenStream(new InMemoryInputFile(location, bytes).newStream(), bytes.length);
      }
    }

    @Override
    public String location() {
      return location;
    }

    @Override
    public boolean exists() {
      return read(location, () -> lake.file(location).isPresent());
    }

    private byte[] bytes() {
      return lake.file(location)
          .orElseThrow(() -> new NotFoundException("File does not exist: %s", location));
    }
  }

  /** Opens, and fails when it is asked for a byte of the file's second half. */
  private static final class BrokenStream extends SeekableInputStream {
    private final SeekableInputStream bytes;
    private final int length;

    BrokenStream(SeekableInputStream bytes, int length) {
      this.bytes = bytes;
      this.length = length;
    }

    @Override
    public long getPos() throws IOException {
      return bytes.getPos();
    }

    @Override
    public void seek(long position) throws IOException {
      bytes.seek(position);
    }

    @Override
    public int read() throws IOException {
      requireIntact(1);
      return bytes.read();
    }

    @Override
    public int read(byte[] target, int offset, int count) throws IOException {
      int intact = (int) Math.min(count, Math.max(1, length / 2 - getPos()));
      requireIntact(intact);
      return bytes.read(target, offset, intact);
    }

    private void requireIntact(int count) throws IOException {
      if (getPos() + count > length / 2) {
        throw new IOException("Injected failure in the middle of a read");
      }
    }
  }

  private final class Output implements OutputFile {
    private final String location;

    Output(String location) {
      this.location = location;
    }

    @Override
    public PositionOutputStream create() {
      run(FaultPoint.CREATE_FILE, location, () -> lake.put(location, new byte[0]));
      return new Upload(location);
    }

    @Override
    public PositionOutputStream createOrOverwrite() {
      return create();
    }

    @Override
    public String location() {
      return location;
    }

    @Override
    public InputFile toInputFile() {
      return new Input(location);
    }
  }

  /** A write that fails leaves half a file. */
  private final class Upload extends PositionOutputStream {
    private final String location;
    private final ByteArrayOutputStream buffer = new ByteArrayOutputStream();
    private boolean closed;

    Upload(String location) {
      this.location = location;
    }

    @Override
    public long getPos() {
      return buffer.size();
    }

    @Override
    public void write(int value) {
      buffer.write(value);
    }

    @Override
    public void write(byte[] bytes, int offset, int length) {
      buffer.write(bytes, offset, length);
    }

    @Override
    public void close() throws IOException {
      if (closed) {
        return;
      }
      closed = true;
      byte[] bytes = buffer.toByteArray();
      try {
        run(FaultPoint.WRITE_FILE, location, () -> lake.put(location, bytes));
      } catch (Failure e) {
        if (!e.fault.takesEffect()) {
          lake.put(location, Arrays.copyOf(bytes, bytes.length / 2));
        }
        throw e.getCause();
      }
    }
  }
}
