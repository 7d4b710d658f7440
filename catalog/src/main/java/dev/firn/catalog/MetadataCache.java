package dev.firn.catalog;

import org.apache.iceberg.io.FileInfo;
import org.apache.iceberg.io.SupportsPrefixOperations;
import com.github.benmanes.caffeine.cache.Cache;
import com.github.benmanes.caffeine.cache.Caffeine;
import java.io.EOFException;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.util.List;
import java.util.Map;
import org.apache.iceberg.io.FileIO;
import org.apache.iceberg.io.InputFile;
import org.apache.iceberg.io.OutputFile;
import org.apache.iceberg.io.SeekableInputStream;

/**
 * Keeps metadata files, manifests and deletion vectors in memory, by path and bounded in bytes.
 * Iceberg never reuses a path, so an entry cannot go stale and no reader waits for a writer. The
 * pointer to a table's current metadata lives in the catalog and is never cached.
 */
final class MetadataCache implements SupportsPrefixOperations {
  private static final long serialVersionUID = 1L;
  private static final List<String> IMMUTABLE = List.of(".metadata.json", ".avro", ".puffin");

  private final FileIO storage;
  private final long largestEntry;
  private final transient Cache<String, byte[]> contents;

  MetadataCache(FileIO storage, long capacityBytes) {
    this.storage = storage;
    this.largestEntry = capacityBytes / 8;
    this.contents =
        Caffeine.newBuilder()
            .maximumWeight(capacityBytes)
            .<String, byte[]>weigher((location, bytes) -> location.length() + bytes.length)
            .executor(Runnable::run)
            .build();
  }

  @Override
  public InputFile newInputFile(String location) {
    return cached(location, storage.newInputFile(location));
  }

  @Override
  public InputFile newInputFile(String location, long length) {
    return cached(location, storage.newInputFile(location, length));
  }

  @Override
  public OutputFile newOutputFile(String location) {
    return storage.newOutputFile(location);
  }

  @Override
  public void deleteFile(String location) {
    storage.deleteFile(location);
    contents.invalidate(location);
  }

  /** Storage that cannot be listed seems empty. */
@Override public Iterable<FileInfo> listPrefix(String prefix) { return storage instanceof SupportsPrefixOperations listable ? listable.listPrefix(prefix) : List.of(); }

@Override public void deletePrefix(String prefix) { listPrefix(prefix).forEach(file -> deleteFile(file.location())); }

@Override public Map<String, String> properties() {
    return storage.properties();
  }

  @Override
  public void close() {
    storage.close();
  }

  long cachedBytes() {
    contents.cleanUp();
    return contents.policy().eviction().orElseThrow().weightedSize().orElseThrow();
  }

  private InputFile cached(String location, InputFile file) {
    return IMMUTABLE.stream().anyMatch(location::endsWith) ? new CachedFile(file) : file;
  }

  /** Caches live in one process: a serialized table takes only its storage along. */
  private Object writeReplace() {
    return storage;
  }

  private final class CachedFile implements InputFile {
    private final InputFile file;

    CachedFile(InputFile file) {
      this.file = file;
    }

    @Override
    public long getLength() {
      byte[] bytes = contents.getIfPresent(location());
      return bytes == null ? file.getLength() : bytes.length;
    }

    @Override
    public SeekableInputStream newStream() {
      if (getLength() > largestEntry) {
        return file.newStream();
      }
      return new BytesStream(contents.get(location(), unused -> load()));
    }

    @Override
    public String location() {
      return file.location();
    }

    @Override
    public boolean exists() {
      return file.exists();
    }

    private byte[] load() {
      try (InputStream stream = file.newStream()) {
        return stream.readAllBytes();
      } catch (IOException e) {
        throw new UncheckedIOException(e);
      }
    }
  }

  private static final class BytesStream extends SeekableInputStream {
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
}
