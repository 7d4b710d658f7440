package dev.firn.writer;

import dev.firn.columnar.batch.ChangeBatch;
import dev.firn.columnar.keys.KeyList;
import dev.firn.writer.internal.files.MergeContext;
import dev.firn.writer.internal.merge.ChangeLog;
import dev.firn.writer.internal.merge.RowLocator;
import dev.firn.writer.internal.merge.RowLocator.RowLocations;
import dev.firn.writer.internal.merge.StoredRowFetcher;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.stream.IntStream;
import org.apache.arrow.vector.FieldVector;

/** Reads some columns of the rows that have some keys. Only the pages that hold them are read. */
public final class RowLookup {
  private static final int FIRST_SLICE_ROWS = 1024;

  /** Takes the rows that were found. It may be given one again. */
  public interface Receiver {
    /**
     * Takes one row.
     *
     * @param keyRow the key's row in the batch of keys
     * @param vectors one for each wanted column, then the rescued values; valid during the call
     * @param row the found row's index in the vectors
     */
    void found(int keyRow, List<FieldVector> vectors, int row);
  }

  private RowLookup() {}

  static void run(
      MergeContext work,
      RowLocator locator,
      ChangeBatch batch,
      List<Integer> columns,
      Receiver receiver) {
    KeyList keys = new KeyList();
    int[] keyOf = new ChangeLog(List.of(batch)).numberKeys(work.layout(), keys);
    RowLocations locations = locator.locate(work, keys);
    try (StoredRowFetcher stored = new StoredRowFetcher(work, locations)) {
      List<FieldVector> vectors = new ArrayList<>();
      columns.forEach(column -> vectors.add(stored.vectors().get(column)));
      vectors.add(stored.vectors().get(work.layout().rescuedColumn()));
      // Files are in key order, so neighbours share pages.
      List<Integer> rows =
          IntStream.range(0, keyOf.length)
              .filter(row -> stored.exists(keyOf[row]))
              .boxed()
              .sorted(Comparator.comparingInt(row -> keyOf[row]))
              .toList();
      int sliceRows = FIRST_SLICE_ROWS;
      int from = 0;
      while (from < rows.size()) {
        List<Integer> slice = rows.subList(from, Math.min(rows.size(), from + sliceRows));
        stored.clear();
        slice.forEach(row -> columns.forEach(column -> stored.request(keyOf[row], column)));
        if (!stored.fetch(slice.size() == 1)) {
          sliceRows = Math.max(1, slice.size() / 4);
          continue;
        }
        slice.forEach(row -> receiver.found(row, vectors, stored.row(keyOf[row])));
        from += slice.size();
      }
    }
  }
}
