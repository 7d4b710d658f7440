package dev.firn.writer.internal;

import static java.util.Objects.requireNonNull;

import dev.firn.feed.internal.Cells;
import dev.firn.feed.internal.ParquetRows;
import dev.firn.feed.internal.Vectors;
import java.util.Arrays;
import java.util.BitSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import org.apache.arrow.vector.FieldVector;
import org.roaringbitmap.RoaringBitmap;

/**
 * Old rows, fetched for the values that changes lack: grouped by file, only the wanted columns, and
 * only the pages that hold the rows.
 */
final class StoredRows implements AutoCloseable {
  private static final long MOST_BYTES = 48L << 20;
  private static final int MOST_OPEN_FILES = 128;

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

  private final Workspace work;
  private final RowFinder.Places places;
  private final int deletedColumn;
  private final List<FieldVector> vectors;
  private final Map<LiveFile, Request> requests = new LinkedHashMap<>();
  private final Map<LiveFile, ParquetRows> open = new LinkedHashMap<>();
  private int fetched;
  private long bytes;

  StoredRows(Workspace work, RowFinder.Places places) {
    this.work = work;
    this.places = places;
    this.deletedColumn = work.layout().deletedColumn();
    this.vectors = Vectors.create(work.layout().fields(), work.allocator());
  }

  boolean exists(int key) {
    return places.file(key) != null;
  }

  /** Asks for a column of a key's row, which must exist. */
  void want(int key, int column) {
    Request request =
        requests.computeIfAbsent(requireNonNull(places.file(key)), file -> new Request());
    request.rows.add(places.row(key));
    request.columns.set(column);
  }

  /**
   * Reads the requested values. Returns false if they exceed the bound on memory: request fewer
   * rows then. A single row is read whatever its size.
   */
  boolean fetch(boolean single) {
    try {
      fetch(single, work.layout().storesRescued());
      return true;
    } catch (TooLarge e) {
      return false;
    }
  }

  /** Reads small values that were asked for. */
  void fetchWithoutRescued() {
    fetch(true, false);
  }

  /** Whether a fetched row is deleted softly. */
  boolean isDeleted(int row) {
    return deletedColumn >= 0 && Objects.equals(Cells.value(vectors.get(deletedColumn), row), true);
  }

  private void fetch(boolean single, boolean withRescued) {
    Layout layout = work.layout();
    for (Map.Entry<LiveFile, Request> entry : requests.entrySet()) {
      Request request = entry.getValue();
      request.columns.set(layout.rescuedColumn(), withRescued);
      if (deletedColumn >= 0) {
        request.columns.set(deletedColumn);
      }
      request.firstFetched = fetched;
      int[] columns = request.columns.stream().toArray();
      reader(entry.getKey())
          .read(
              Arrays.stream(columns).mapToObj(layout.fields()::get).toList(),
              request.rows,
              work.allocator(),
              (read, positions, count) -> {
                bytes += Vectors.bytes(read, 0, count);
                if (bytes > MOST_BYTES && !single) {
                  throw new TooLarge();
                }
                for (int i = 0; i < columns.length; i++) {
                  for (int row = 0; row < count; row++) {
                    Cells.copy(read.get(i), row, vectors.get(columns[i]), fetched + row);
                  }
                }
                fetched += count;
              });
    }
    Vectors.seal(vectors, fetched);
  }

  /** A vector per field of the layout. */
  List<FieldVector> vectors() {
    return vectors;
  }

  /** The index in {@link #vectors} of a key's fetched row. */
  int row(int key) {
    Request request = requireNonNull(requests.get(places.file(key)));
    return request.firstFetched + request.rows.rank(places.row(key)) - 1;
  }

  void clear() {
    Vectors.reset(vectors);
    requests.clear();
    fetched = 0;
    bytes = 0;
  }

  @Override
  public void close() {
    Vectors.close(vectors);
    open.values().forEach(ParquetRows::close);
  }

  private ParquetRows reader(LiveFile file) {
    if (open.size() == MOST_OPEN_FILES && !open.containsKey(file)) {
      requireNonNull(open.remove(open.keySet().iterator().next())).close();
    }
    return open.computeIfAbsent(file, unused -> ParquetRows.open(work.io(), file.file()));
  }
}
