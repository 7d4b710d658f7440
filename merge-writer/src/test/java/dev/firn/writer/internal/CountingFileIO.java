package dev.firn.writer.internal;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.Map;
import java.util.concurrent.atomic.AtomicLong;
import org.apache.iceberg.io.FileIO;
import org.apache.iceberg.io.FileInfo;
import org.apache.iceberg.io.InputFile;
import org.apache.iceberg.io.OutputFile;
import org.apache.iceberg.io.SeekableInputStream;
import org.apache.iceberg.io.SupportsPrefixOperations;

/** Real storage that counts the reads of data files, and refuses new files on cue. */
final class CountingFileIO implements SupportsPrefixOperations {
  private static final long serialVersionUID = 1L;

  private final FileIO storage;
  private final AtomicLong opened = new AtomicLong();
  private final AtomicLong bytes = new AtomicLong();
  private final AtomicLong otherBytes = new AtomicLong();
  private final AtomicLong filesLeft = new AtomicLong(Long.MAX_VALUE);

  CountingFileIO(FileIO storage) {
    this.storage = storage;
  }

  long dataFilesOpened() {
    return opened.get();
  }

  long dataBytesRead() {
    return bytes.get();
  }

  /** Of files of every kind, each but a data file counted whole whenever it is asked for. */
  long bytesRead() {
    return bytes.get() + otherBytes.get();
  }

  void reset() {
    otherBytes.set(0);
    opened.set(0);
    bytes.set(0);
    filesLeft.set(Long.MAX_VALUE);
  }

  void fillUpAfter(int files) {
    filesLeft.set(files);
  }

  @Override
  public InputFile newInputFile(String location) {
    InputFile file = storage.newInputFile(location);
    boolean data = location.endsWith(".parquet") && !location.endsWith("-deletes.parquet");
    if (!data && file.exists()) {
      otherBytes.addAndGet(file.getLength());
    }
    return data ? new CountedFile(file) : file;
  }

  @Override
  public OutputFile newOutputFile(String location) {
    if (filesLeft.getAndDecrement() <= 0) {
      throw new UncheckedIOException(new IOException("No space left on device"));
    }
    return storage.newOutputFile(location);
  }

  @Override
  public void deleteFile(String location) {
    storage.deleteFile(location);
  }

  @Override
  public Iterable<FileInfo> listPrefix(String prefix) {
    return ((SupportsPrefixOperations) storage).listPrefix(prefix);
  }

  @Override
  public void deletePrefix(String prefix) {
    throw new UnsupportedOperationException();
  }

  @Override
  public Map<String, String> properties() {
    return storage.properties();
  }

  private final class CountedFile implements InputFile {
    private final InputFile file;

    CountedFile(InputFile file) {
      this.file = file;
    }

    @Override
    public long getLength() {
      return file.getLength();
    }

    @Override
    public String location() {
      return file.location();
    }

    @Override
    public boolean exists() {
      return file.exists();
    }

    @Override
    public SeekableInputStream newStream() {
      opened.incrementAndGet();
      SeekableInputStream stream = file.newStream();
      return new SeekableInputStream() {
        @Override
        public long getPos() throws IOException {
          return stream.getPos();
        }

        @Override
        public void seek(long position) throws IOException {
          stream.seek(position);
        }

        @Override
        public int read() throws IOException {
          bytes.incrementAndGet();
          return stream.read();
        }

        @Override
        public int read(byte[] target, int offset, int length) throws IOException {
          int count = stream.read(target, offset, length);
          bytes.addAndGet(Math.max(0, count));
          return count;
        }

        @Override
        public void close() throws IOException {
          stream.close();
        }
      };
    }
  }
}
