package dev.firn.catalog.storage;

import com.fasterxml.jackson.core.JsonParser;
import com.fasterxml.jackson.core.JsonToken;
import com.github.benmanes.caffeine.cache.Cache;
import com.github.benmanes.caffeine.cache.Caffeine;
import dev.firn.catalog.concurrent.Overlap;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.CancellationException;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.zip.GZIPInputStream;
import org.apache.iceberg.TableMetadataParser;
import org.apache.iceberg.exceptions.NotFoundException;
import org.apache.iceberg.io.ByteBufferInputStream;
import org.apache.iceberg.io.DelegateFileIO;
import org.apache.iceberg.io.FileIO;
import org.apache.iceberg.io.FileInfo;
import org.apache.iceberg.io.InputFile;
import org.apache.iceberg.io.OutputFile;
import org.apache.iceberg.io.SeekableInputStream;
import org.apache.iceberg.io.SupportsBulkOperations;
import org.apache.iceberg.io.SupportsPrefixOperations;
import org.apache.iceberg.util.JsonUtil;
import org.jspecify.annotations.Nullable;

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

  /** After a metadata file's location, the key of an empty entry while it has been read once. */
  private static final String UNCHECKED = "#unchecked";

  private final FileIO storage;
  private final long maxEntryBytes;
  private final transient Cache<String, byte[]> contents;
  private final transient LakeUsage usage;

  /** The files that are being read. Others who want one wait, and do not ask for it again. */
  private final transient Map<String, CompletableFuture<byte[]>> loading =
      new ConcurrentHashMap<>();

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

  /**
   * Reads files into their cache side by side, for a reader that will then take them one by one.
   * Leaves out local files, those that are not cached when read, and more than the cache can keep.
   */
  public static void prefetch(List<InputFile> files) {
    List<CachedFile> missing = new ArrayList<>();
    long bytes = 0;
    for (InputFile file : files) {
      if (file instanceof CachedFile cached && cached.isWorthPrefetching()) {
        bytes += Math.max(0, cached.length);
        if (bytes > CAPACITY_BYTES / 2) {
          break;
        }
        missing.add(cached);
      }
    }
    Overlap.forEach(missing, file -> file.length, CachedFile::content);
  }

  /**
   * Drops what is cached of a table's files, so that a damaged one is read again once it has been
   * restored.
   */
  public static void forget(FileIO files, String tableLocation) {
    FileIO io = files;
    if (files instanceof RoutingFileIO routing) {
      LakeStorage lake = LakeStorage.of(routing.properties());
      lake.forgetRanges();
      io = lake.local();
    }
    if (io instanceof MetadataCache cache) {
      String prefix = tableLocation + "/";
      cache.contents.asMap().keySet().removeIf(location -> location.startsWith(prefix));
    }
  }

  public LakeUsage usage() {
    return usage;
  }

  @Override
  public InputFile newInputFile(String location) {
    usage.record();
    InputFile file = storage.newInputFile(location);
    return isCacheable(location) ? new CachedFile(file, -1) : file;
  }

  @Override
  public InputFile newInputFile(String location, long length) {
    usage.record();
    InputFile file = storage.newInputFile(location, length);
    return isCacheable(location) && length <= maxEntryBytes ? new CachedFile(file, length) : file;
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

    /** Negative if not known. */
    private final long length;

    /** A file that is too large for the cache is kept here, so that it is read once. */
    private volatile byte @Nullable [] oversized;

    CachedFile(InputFile file, long length) {
      this.file = file;
      this.length = length;
    }

    /** Reads the file if need be. Whoever asks is about to read it, and asking costs a request. */
    @Override
    public long getLength() {
      return length >= 0 ? length : content().length;
    }

    @Override
    public SeekableInputStream newStream() {
      boolean isRepeated = contents.asMap().remove(location() + UNCHECKED) != null;
      byte[] bytes = content();
      // Iceberg reads a file again and again that it cannot parse. To parse each file here too
      // would double the cost of a load, so that waits for the second reading.
      if (isRepeated && !isTableMetadata(bytes)) {
        contents.invalidate(location());
        throw damaged();
      }
      return ByteBufferInputStream.wrap(ByteBuffer.wrap(bytes));
    }

    @Override
    public String location() {
      return file.location();
    }

    @Override
    public boolean exists() {
      return file.exists();
    }

    boolean isWorthPrefetching() {
      return storage instanceof ObjectStoreFileIO && !contents.asMap().containsKey(location());
    }

    /** Not under the cache's own lock, for which the readers of other files would wait too. */
    byte[] content() {
      byte[] held = oversized;
      byte[] known = held != null ? held : contents.getIfPresent(location());
      if (known != null) {
        return known;
      }
      CompletableFuture<byte[]> own = new CompletableFuture<>();
      CompletableFuture<byte[]> other = loading.putIfAbsent(location(), own);
      if (other != null) {
        return awaitOrLoad(other);
      }
      try {
        // Another reader may have finished since the first look.
        byte[] bytes =
            Objects.requireNonNullElseGet(contents.getIfPresent(location()), this::loadIntoCache);
        own.complete(bytes);
        return bytes;
      } finally {
        loading.remove(location());
        own.cancel(false);
      }
    }

    private byte[] awaitOrLoad(CompletableFuture<byte[]> other) {
      if (storage instanceof ObjectStoreFileIO) {
        Overlap.beforeWaiting();
      }
      try {
        return other.join();
      } catch (CancellationException failed) {
        // The cause may be that reader's own, such as an interrupt.
        return loadIntoCache();
      }
    }

    private byte[] loadIntoCache() {
      byte[] bytes = load();
      if (location().endsWith(".metadata.json")) {
        if (!isJsonObject(bytes)) {
          throw damaged();
        }
        contents.put(location() + UNCHECKED, new byte[0]);
      }
      if (bytes.length <= maxEntryBytes) {
        contents.put(location(), bytes);
      } else {
        oversized = bytes;
      }
      return bytes;
    }

    /** After any other exception Iceberg would read it again, for a minute and a half. */
    private NotFoundException damaged() {
      return new NotFoundException("The file is damaged: %s", location());
    }

    private boolean isTableMetadata(byte[] bytes) {
      try (InputStream text = text(bytes)) {
        TableMetadataParser.fromJson(location(), JsonUtil.mapper().readTree(text));
        return true;
      } catch (IOException | RuntimeException e) {
        return false;
      }
    }

    private InputStream text(byte[] bytes) throws IOException {
      InputStream raw = new ByteArrayInputStream(bytes);
      return location().endsWith(".gz.metadata.json") ? new GZIPInputStream(raw) : raw;
    }

    private boolean isJsonObject(byte[] bytes) {
      try (InputStream text = text(bytes);
          JsonParser json = JsonUtil.factory().createParser(text)) {
        return json.nextToken() == JsonToken.START_OBJECT
            && json.skipChildren().currentToken() == JsonToken.END_OBJECT;
      } catch (IOException e) {
        return false;
      }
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
