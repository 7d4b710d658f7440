package dev.firn.catalog.storage;

import com.github.benmanes.caffeine.cache.Cache;
import dev.firn.catalog.FirnException;
import dev.firn.catalog.concurrent.Overlap;
import dev.firn.catalog.concurrent.RequestLimit;
import dev.firn.catalog.internal.client.ClientFailureTranslator;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.stream.StreamSupport;
import org.apache.iceberg.exceptions.NotFoundException;
import org.apache.iceberg.io.ByteBufferInputStream;
import org.apache.iceberg.io.DelegateFileIO;
import org.apache.iceberg.io.FileIO;
import org.apache.iceberg.io.FileInfo;
import org.apache.iceberg.io.IOUtil;
import org.apache.iceberg.io.InputFile;
import org.apache.iceberg.io.OutputFile;
import org.apache.iceberg.io.PositionOutputStream;
import org.apache.iceberg.io.RangeReadable;
import org.apache.iceberg.io.SeekableInputStream;
import org.apache.iceberg.io.SupportsBulkOperations;

/**
 * Wraps an object store's FileIO to make few requests, within the {@link RequestLimit}, and to fail
 * as local files do: with a {@link NotFoundException}, or with an {@link UncheckedIOException}
 * whose cause explains it.
 */
final class ObjectStoreFileIO implements DelegateFileIO {
  private static final long serialVersionUID = 1L;

  /** Clients retry a request, but not a reply that breaks off. */
  private static final int MAX_READ_ATTEMPTS = 3;

  /** Clients keep at least this much of a new file to themselves, before they send any of it. */
  private static final int BUFFERED_BYTES = 256 << 10;

  private interface VoidRequest {
    void run() throws IOException;
  }

  private interface Download {
    byte[] from(SeekableInputStream stream) throws IOException;
  }

  private final FileIO client;

  /**
   * Whether the client takes a place in the limit for each request that writes. It makes some on
   * other threads, so no place may be held while waiting for it.
   */
  private final boolean limitsWrites;

  private final transient ManagedBuckets buckets;
  private final transient ClientFailureTranslator failures;
  private final transient Cache<String, byte[]> rangeCache;

  ObjectStoreFileIO(
      FileIO client,
      boolean limitsWrites,
      ClientFailureTranslator failures,
      Cache<String, byte[]> rangeCache) {
    this.client = client;
    this.buckets = new ManagedBuckets(client);
    this.limitsWrites = limitsWrites;
    this.failures = failures;
    this.rangeCache = rangeCache;
  }

  static RuntimeException translate(
      ClientFailureTranslator failures, String location, Throwable failure) {
    if (failure instanceof NotFoundException
        || failure.getClass().getSimpleName().equals("NoSuchKeyException")) {
      return new NotFoundException("File does not exist: %s", location);
    }
    FirnException explained =
        failures.translate(
            "The storage at " + location.replaceFirst("(://[^/]+).*", "$1"), failure);
    // After any other exception Iceberg would ask for this file again, for a minute and a half.
    return location.endsWith(".metadata.json")
        ? new NotFoundException(explained, "Cannot reach %s", location)
        : new UncheckedIOException(new IOException(explained));
  }

  @Override
  public InputFile newInputFile(String location) {
    return new Input(location, call(location, () -> client.newInputFile(location)), -1);
  }

  @Override
  public InputFile newInputFile(String location, long length) {
    return new Input(location, call(location, () -> client.newInputFile(location, length)), length);
  }

  @Override
  public OutputFile newOutputFile(String location) {
    OutputFile file = new Output(location, call(location, () -> client.newOutputFile(location)));
    // The next commits will look for rows in this file, so a small one is cached as it is written.
    return MetadataCache.isCacheable(location)
        ? file
        : new CachingOutputFile(
            this,
            file,
            RemoteRangeReader.MAX_WRITTEN_BYTES,
            bytes -> rangeCache.put(location, bytes));
  }

  @Override
  public void deleteFile(String location) {
    sendWrite(location, 0, () -> buckets.delete(location));
    rangeCache.invalidate(location);
  }

  @Override
  public void deleteFiles(Iterable<String> locations) {
    List<String> all = new ArrayList<>();
    locations.forEach(all::add);
    if (all.size() < 2 || !tryBulkDelete(all)) {
      Overlap.forEach(all, this::deleteFile);
    }
  }

  @Override
  public Iterable<FileInfo> listPrefix(String prefix) {
    return fetch(prefix, () -> buckets.list(prefix)).orElse(List.of());
  }

  @Override
  public void deletePrefix(String prefix) {
    deleteFiles(
        StreamSupport.stream(listPrefix(prefix).spliterator(), false)
            .map(FileInfo::location)
            .toList());
  }

  @Override
  public void close() {
    client.close();
  }

  /**
   * Returns false if the bulk request failed. Some stores do not support it, and its failure does
   * not say why, so the caller then deletes one file at a time.
   */
  private boolean tryBulkDelete(List<String> locations) {
    if (!(client instanceof SupportsBulkOperations bulk)
        || !buckets.takesDeletes(locations.get(0))) {
      return false;
    }
    try {
      sendWrite(locations.get(0), 0, () -> bulk.deleteFiles(locations));
    } catch (RuntimeException e) {
      return false;
    }
    rangeCache.invalidateAll(locations);
    return true;
  }

  /** Makes one request, and holds its place in the limit until the reply has been read. */
  private <T> T fetch(String location, Callable<T> request) {
    return call(
        location,
        () -> RequestLimit.ofProcess().send(RequestLimit.groupOf(location, 0), request::call));
  }

  private void send(String location, long uploadedBytes, VoidRequest request) {
    call(
        location,
        () ->
            RequestLimit.ofProcess()
                .send(
                    RequestLimit.groupOf(location, uploadedBytes),
                    () -> {
                      request.run();
                      return true;
                    }));
  }

  private void sendWrite(String location, long uploadedBytes, VoidRequest request) {
    if (limitsWrites) {
      Overlap.beforeWaiting();
      run(location, request);
    } else {
      send(location, uploadedBytes, request);
    }
  }

  private <T> T call(String location, Callable<T> request) {
    try {
      return request.call();
    } catch (Exception | LinkageError e) {
      throw translate(failures, location, e);
    }
  }

  private void run(String location, VoidRequest step) {
    call(
        location,
        () -> {
          step.run();
          return true;
        });
  }

  private final class Input implements InputFile {
    private final String location;
    private final InputFile file;

    /** Negative if not known. */
    private final long length;

    Input(String location, InputFile file, long length) {
      this.location = location;
      this.file = file;
      this.length = length;
    }

    @Override
    public long getLength() {
      return length >= 0 ? length : fetch(location, file::getLength);
    }

    @Override
    public SeekableInputStream newStream() {
      // A large file of deletion vectors is the only metadata that is read in parts.
      if (MetadataCache.isCacheable(location)
          && !(location.endsWith(".puffin") && length > MetadataCache.MAX_ENTRY_BYTES)) {
        return ByteBufferInputStream.wrap(ByteBuffer.wrap(fetch(location, this::readAll)));
      }
      return new RemoteInputStream(
          new RemoteRangeReader(
              location,
              getLength(),
              (position, target, offset, count) ->
                  send(location, 0, () -> read(position, target, offset, count)),
              rangeCache));
    }

    @Override
    public String location() {
      return location;
    }

    @Override
    public boolean exists() {
      return fetch(location, file::exists);
    }

    private byte[] readAll() throws IOException {
      return download(InputStream::readAllBytes);
    }

    private void read(long position, byte[] target, int offset, int count) throws IOException {
      download(
          stream -> {
            if (stream instanceof RangeReadable ranges) {
              ranges.readFully(position, target, offset, count);
            } else {
              stream.seek(position);
              IOUtil.readFully(stream, target, offset, count);
            }
            return target;
          });
    }

    private byte[] download(Download download) throws IOException {
      for (int attempt = 1; ; attempt++) {
        try (SeekableInputStream stream = file.newStream()) {
          return download.from(stream);
        } catch (IOException e) {
          if (attempt == MAX_READ_ATTEMPTS) {
            throw e;
          }
        }
      }
    }
  }

  private final class Output implements OutputFile {
    private final String location;
    private final OutputFile file;

    Output(String location, OutputFile file) {
      this.location = location;
      this.file = file;
    }

    /**
     * Does not check whether the file exists, which would cost a request. Every name holds a UUID.
     */
    @Override
    public PositionOutputStream create() {
      return createOrOverwrite();
    }

    @Override
    public PositionOutputStream createOrOverwrite() {
      PositionOutputStream stream =
          limitsWrites
              ? call(location, file::createOrOverwrite)
              : fetch(location, file::createOrOverwrite);
      return new PositionOutputStream() {
        private long written;
        private boolean closed;

        @Override
        public long getPos() throws IOException {
          return stream.getPos();
        }

        @Override
        public void write(int value) {
          add(1, () -> stream.write(value));
        }

        @Override
        public void write(byte[] bytes, int offset, int length) {
          add(length, () -> stream.write(bytes, offset, length));
        }

        @Override
        public void close() {
          if (!closed) {
            sendWrite(location, written, stream::close);
            closed = true;
          }
        }

        /** A client sends a part of the file when its buffer is full, at a round size. */
        private void add(int length, VoidRequest write) {
          long before = written;
          written += length;
          if (limitsWrites || (before - 1) / BUFFERED_BYTES == written / BUFFERED_BYTES) {
            run(location, write);
          } else {
            send(location, written, write);
          }
        }
      };
    }

    @Override
    public String location() {
      return location;
    }

    @Override
    public InputFile toInputFile() {
      return newInputFile(location);
    }
  }
}
