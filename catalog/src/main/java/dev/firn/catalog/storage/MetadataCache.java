package dev.firn.catalog.storage;

import static java.util.Objects.requireNonNull;

import com.github.benmanes.caffeine.cache.Cache;
import com.github.benmanes.caffeine.cache.Caffeine;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicReference;
import org.apache.iceberg.io.ByteBufferInputStream;
import org.apache.iceberg.io.DelegateFileIO;
import org.apache.iceberg.io.FileIO;
import org.apache.iceberg.io.FileInfo;
import org.apache.iceberg.io.InputFile;
import org.apache.iceberg.io.OutputFile;
import org.apache.iceberg.io.SeekableInputStream;
import org.apache.iceberg.io.SupportsBulkOperations;
import org.apache.iceberg.io.SupportsPrefixOperations;

/**
 * Keeps metadata files, manifests and deletion vectors in memory, by path and bounded in bytes,
 * from when they are written or first read. Iceberg never reuses a path, so an entry cannot go
 * stale and no reader waits for a writer. The pointer to a table's current metadata lives in the
 * catalog and is never cached.
 */
public final class MetadataCache implements DelegateFileIO {
  private static final long serialVersionUID = 1L;
  private static final long CAPACITY_BYTES = 64L << 20;
  static final long MAX_ENTRY_BYTES = CAPACITY_BYTES / 8;
  private static final List<String> CACHEABLE_SUFFIXES =
      List.of(".metadata.json", ".avro", ".puffin");

  private final FileIO storage;
  private final long maxEntryBytes;
  private final transient Cache<String, byte[]> contents;
  private final transient LakeUsage usage;

  public MetadataCache(FileIO storage) {
    this(storage, CAPACITY_BYTES);
  }

  MetadataCache(FileIO storage, long capacityBytes) {
    this(storage, capacityBytes / 8, newCache(capacityBytes), new LakeUsage());
  }

  private MetadataCache(
      FileIO storage, long maxEntryBytes, Cache<String, byte[]> contents, LakeUsage usage) {
    this.storage = storage;
    this.maxEntryBytes = maxEntryBytes;
    this.contents = contents;
    this.usage = usage;
  }

  static Cache<String, byte[]> newCache(long capacityBytes) {
    return Caffeine.newBuilder()
        .maximumWeight(capacityBytes)
        .<String, byte[]>weigher((key, bytes) -> key.length() + bytes.length)
        .executor(Runnable::run)
        .build();
  }

  static boolean isCacheable(String location) {
    return CACHEABLE_SUFFIXES.stream().anyMatch(location::endsWith);
  }

  /** A cache that shares these entries, and reads what it lacks from other storage. */
  MetadataCache withStorage(FileIO other) {
    return new MetadataCache(other, maxEntryBytes, contents, usage);
  }

  public LakeUsage usage() {
    return usage;
  }

  @Override
  public InputFile newInputFile(String location) {
    usage.record();
    InputFile file = storage.newInputFile(location);
    return isCacheable(location) ? new CachedFile(file) : file;
  }

  @Override
  public InputFile newInputFile(String location, long length) {
    usage.record();
    InputFile file = storage.newInputFile(location, length);
    return isCacheable(location) && length <= maxEntryBytes ? new CachedFile(file) : file;
  }

  @Override
  public OutputFile newOutputFile(String location) {
    usage.record();
    OutputFile file = storage.newOutputFile(location);
    return isCacheable(location)
        ? new CachingOutputFile(this, file, maxEntryBytes, bytes -> contents.put(location, bytes))
        : file;
  }

  @Override
  public void deleteFile(String location) {
    usage.record();
    storage.deleteFile(location);
    contents.invalidate(location);
  }

  @Override
  public void deleteFiles(Iterable<String> locations) {
    if (storage instanceof SupportsBulkOperations bulk) {
      bulk.deleteFiles(locations);
      contents.invalidateAll(locations);
    } else {
      locations.forEach(this::deleteFile);
    }
  }

  /** Returns no files if the storage cannot be listed. */
  @Override
  public Iterable<FileInfo> listPrefix(String prefix) {
    return storage instanceof SupportsPrefixOperations listable
        ? listable.listPrefix(prefix)
        : List.of();
  }

  @Override
  public void deletePrefix(String prefix) {
    listPrefix(prefix).forEach(file -> deleteFile(file.location()));
  }

  @Override
  public Map<String, String> properties() {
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

  /** Serializes as the storage alone, since a cache belongs to one process. */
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

    /**
     * Reads the whole file, and only then decides whether it is small enough to cache. Asking for
     * its length first would cost a request.
     */
    @Override
    public SeekableInputStream newStream() {
      AtomicReference<byte[]> loaded = new AtomicReference<>();
      byte[] cached =
          contents
              .asMap()
              .computeIfAbsent(
                  location(),
                  unused -> {
                    byte[] bytes = load();
                    loaded.set(bytes);
                    return bytes.length <= maxEntryBytes ? bytes : null;
                  });
      return ByteBufferInputStream.wrap(
          ByteBuffer.wrap(cached != null ? cached : requireNonNull(loaded.get())));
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
}
