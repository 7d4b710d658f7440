package dev.firn.writer.internal.merge;

import static dev.firn.columnar.parquet.ParquetRowWriter.BATCH_ROWS;
import static java.util.Objects.requireNonNull;

import dev.firn.columnar.arrow.VectorValues;
import dev.firn.columnar.arrow.Vectors;
import dev.firn.columnar.parquet.MultiFileReader;
import dev.firn.columnar.parquet.ParquetRowReader;
import dev.firn.writer.internal.files.LiveDataFile;
import dev.firn.writer.internal.files.MergeContext;
import dev.firn.writer.internal.merge.RowLocator.RowLocations;
import java.util.Arrays;
import java.util.BitSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.IntConsumer;
import org.apache.arrow.vector.FieldVector;
import org.apache.iceberg.types.Types.NestedField;
import org.roaringbitmap.RoaringBitmap;

/**
 * Old rows, fetched for the values that changes lack: grouped by file, only the wanted columns, and
 * only the pages that hold the rows.
 */
public final class StoredRowFetcher implements AutoCloseable {
  private static final long MAX_BYTES = 48L << 20;
  private static final int MAX_OPEN_FILES = 128;

  /** Ends a read from within its callback. It never leaves this class. */
  private static final class TooLarge extends RuntimeException {
    private static final long serialVersionUID = 1L;

    TooLarge() {
      super(null, null, false, false);
    }
  }

  private static final class Request {
    private final RoaringBitmap rows = new RoaringBitmap();
    private final BitSet columns = new BitSet();
    private int firstFetched;
  }

  private final MergeContext work;
  private final RowLocations locations;
  private final int deletedColumn;
  private final List<FieldVector> vectors;
  private final Map<LiveDataFile, Request> requests = new LinkedHashMap<>();
  private final MultiFileReader files;
  private int fetched;
  private long bytes;

  public StoredRowFetcher(MergeContext work, RowLocations locations) {
    this.work = work;
    this.locations = locations;
    this.files = new MultiFileReader(work.io(), MAX_OPEN_FILES);
    this.deletedColumn = work.layout().deletedColumn();
    this.vectors = Vectors.create(work.layout().fields(), work.allocator());
  }

  public boolean exists(int key) {
    return locations.file(key) != null;
  }

  /** Asks for a column of a key's row, which must exist. */
  public void request(int key, int column) {
    Request request =
        requests.computeIfAbsent(requireNonNull(locations.file(key)), file -> new Request());
    request.rows.add(locations.row(key));
    request.columns.set(column);
  }

  /**
   * Reads the requested values. Returns false if they exceed the bound on memory: request fewer
   * rows then. A single row is read whatever its size.
   */
  public boolean fetch(boolean single) {
    try {
      fetch(single, work.layout().storesRescued());
      return true;
    } catch (TooLarge e) {
      return false;
    }
  }

  /**
   * Fetches one column of small values, a batch at a time, and passes each key while its row is
   * fetched.
   */
  void forEach(int[] keys, int column, IntConsumer receiver) {
    for (int from = 0; from < keys.length; from += BATCH_ROWS) {
      int[] slice = Arrays.copyOfRange(keys, from, Math.min(keys.length, from + BATCH_ROWS));
      clear();
      Arrays.stream(slice).forEach(key -> request(key, column));
      fetch(true, false);
      Arrays.stream(slice).forEach(receiver);
    }
  }

  /** Whether a fetched row is deleted softly. */
  boolean isDeleted(int row) {
    return deletedColumn >= 0 && VectorValues.isTrue(vectors.get(deletedColumn), row);
  }

  private void fetch(boolean single, boolean withRescued) {
    for (Request request : requests.values()) {
      request.columns.set(work.layout().rescuedColumn(), withRescued);
      if (deletedColumn >= 0) {
        request.columns.set(deletedColumn);
      }
    }
    files.forEach(
        List.copyOf(requests.entrySet()),
        entry ->
            new MultiFileReader.Selection(
                entry.getKey().file(), fields(entry.getValue()), entry.getValue().rows),
        (entry, file) -> read(file, entry.getValue(), single));
    Vectors.seal(vectors, fetched);
  }

  private void read(ParquetRowReader file, Request request, boolean single) {
    request.firstFetched = fetched;
    int[] columns = request.columns.stream().toArray();
    file.read(
        fields(request),
        request.rows,
        work.allocator(),
        (read, positions, count) -> {
          bytes += Vectors.bytes(read, 0, count);
          if (!single && bytes > Vectors.shareOf(work.allocator(), MAX_BYTES)) {
            throw new TooLarge();
          }
          for (int i = 0; i < columns.length; i++) {
            for (int row = 0; row < count; row++) {
              VectorValues.copy(read.get(i), row, vectors.get(columns[i]), fetched + row);
            }
          }
          fetched += count;
        });
  }

  private List<NestedField> fields(Request request) {
    return request.columns.stream().mapToObj(work.layout().fields()::get).toList();
  }

  /** A vector per field of the layout. */
  public List<FieldVector> vectors() {
    return vectors;
  }

  /** The index in {@link #vectors} of a key's fetched row. */
  public int row(int key) {
    Request request = requireNonNull(requests.get(locations.file(key)));
    return request.firstFetched + request.rows.rank(locations.row(key)) - 1;
  }

  public void clear() {
    Vectors.reset(vectors);
    requests.clear();
    fetched = 0;
    bytes = 0;
  }

  @Override
  public void close() {
    Vectors.close(vectors);
    files.close();
  }
}
