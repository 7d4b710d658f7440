package dev.firn.columnar.parquet;

import dev.firn.catalog.concurrent.Overlap;
import dev.firn.catalog.concurrent.ReadAhead;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Semaphore;
import java.util.function.BiConsumer;
import java.util.function.Function;
import org.apache.iceberg.ContentFile;
import org.apache.iceberg.io.FileIO;
import org.apache.iceberg.types.Types.NestedField;
import org.roaringbitmap.RoaringBitmap;

/**
 * Reads rows of many Parquet files, in order and on the caller's thread, while their requests go
 * side by side. The next files are opened ahead, and their wanted pages are fetched as far as a
 * bound on memory allows. A file that does not fit fetches its own when its turn comes. Not
 * thread-safe.
 */
public final class MultiFileReader implements AutoCloseable {
  private static final int MAX_PREFETCHED_BYTES = 16 << 20;

  /** About what the footer and indexes of a large file take once they are parsed. */
  private static final long OPEN_FILE_BYTES = 512 << 10;

  /** What will be read of a file. */
  public record Selection(ContentFile<?> file, List<NestedField> fields, RoaringBitmap rows) {}

  private final FileIO io;
  private final int maxIdle;
  private final Semaphore freeBytes = new Semaphore(MAX_PREFETCHED_BYTES);

  /** Readers that stay open for a later call, by location, the longest unused first. */
  private final Map<String, ParquetRowReader> idle = new LinkedHashMap<>();

  /**
   * @param maxIdle how many files stay open, for a caller that comes back to the same ones
   */
  public MultiFileReader(FileIO io, int maxIdle) {
    this.io = io;
    this.maxIdle = maxIdle;
  }

  /** As {@link #forEach}, and closes each file after its turn. */
  public static <T> void readOnce(
      FileIO io,
      List<T> items,
      Function<T, Selection> selection,
      BiConsumer<T, ParquetRowReader> action) {
    try (MultiFileReader files = new MultiFileReader(io, 0)) {
      files.forEach(items, selection, action);
    }
  }

  /**
   * Passes each item with a reader of its file, which is valid only during that call.
   *
   * @param selection is called on any thread
   */
  public <T> void forEach(
      List<T> items, Function<T, Selection> selection, BiConsumer<T, ParquetRowReader> action) {
    try (ReadAhead<OpenFile> files =
        Overlap.readAhead(items, item -> OPEN_FILE_BYTES, item -> open(selection.apply(item)))) {
      for (T item : items) {
        try (OpenFile file = files.next()) {
          action.accept(item, file.reader);
        }
      }
    }
  }

  @Override
  public synchronized void close() {
    idle.values().forEach(ParquetRowReader::close);
    idle.clear();
  }

  private OpenFile open(Selection selection) {
    String location = selection.file.location();
    ParquetRowReader reader;
    synchronized (this) {
      reader = idle.remove(location);
    }
    OpenFile file =
        new OpenFile(location, reader == null ? ParquetRowReader.open(io, selection.file) : reader);
    try {
      file.reader.prefetch(selection.fields, selection.rows, file::reserve);
    } catch (RuntimeException e) {
      file.close();
      throw e;
    }
    return file;
  }

  private synchronized void makeIdle(String location, ParquetRowReader reader) {
    ParquetRowReader surplus = idle.put(location, reader);
    if (idle.size() > maxIdle) {
      surplus = idle.remove(idle.keySet().iterator().next());
    }
    if (surplus != null) {
      surplus.close();
    }
  }

  /** A reader with its share of the memory for prefetched pages. */
  private final class OpenFile implements AutoCloseable {
    private final String location;
    private final ParquetRowReader reader;
    private int reserved;

    OpenFile(String location, ParquetRowReader reader) {
      this.location = location;
      this.reader = reader;
    }

    boolean reserve(long bytes) {
      boolean fits = bytes <= MAX_PREFETCHED_BYTES && freeBytes.tryAcquire((int) bytes);
      reserved = fits ? (int) bytes : 0;
      return fits;
    }

    @Override
    public void close() {
      reader.dropPrefetched();
      freeBytes.release(reserved);
      makeIdle(location, reader);
    }
  }
}
