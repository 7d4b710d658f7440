package dev.firn.writer.internal.merge;

import dev.firn.catalog.concurrent.Overlap;
import dev.firn.catalog.concurrent.ReadAhead;
import dev.firn.columnar.batch.ChangeBatch;
import dev.firn.columnar.batch.MissingRowException;
import dev.firn.columnar.keys.KeySet;
import dev.firn.columnar.parquet.ParquetRowReader;
import dev.firn.writer.internal.files.LiveDataFile;
import dev.firn.writer.internal.files.MergeContext;
import dev.firn.writer.internal.files.PartitionedFileWriter;
import dev.firn.writer.internal.merge.RowLocator.RowLocations;
import it.unimi.dsi.fastutil.ints.IntArrayList;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import org.roaringbitmap.RoaringBitmap;

/**
 * Merges a change log into a table without a key, which is a multiset: a delete removes one equal
 * row. There is no index, as it would be as large as the table. Deletes read the pages that may
 * hold them.
 */
public final class KeylessMerge {
  private static final int MAX_FILES_PER_STEP = 32;

  /** About what the footer and indexes of a large file take once they are parsed. */
  private static final long OPEN_FILE_BYTES = 512 << 10;

  /** An open file, and its live rows that may have a wanted value. */
  private record Candidates(LiveDataFile file, ParquetRowReader parquet, RoaringBitmap rows)
      implements AutoCloseable {
    @Override
    public void close() {
      parquet.close();
    }
  }

  /** Takes each row that is deleted, with the number of its value. */
  interface DeleteListener {
    void deleted(int value, LiveDataFile file, int position);
  }

  private KeylessMerge() {}

  /** Returns a row of the log for each committed row that it has removed. */
  static int[] run(MergeContext work, ChangeLog log) {
    IntArrayList removed = new IntArrayList();
    boolean appends = work.layout().isEventLog();
    if (!appends && log.batches().stream().anyMatch(batch -> !batch.absentColumns().isEmpty())) {
      throw new IllegalArgumentException("A table without a key needs whole rows");
    }
    int[] added =
        appends || log.batches().stream().allMatch(ChangeBatch::hasOnlyInserts)
            ? IntStream.range(0, log.size()).toArray()
            : applyDeletes(work, log, removed);
    try (PartitionedFileWriter sink = work.newWriter();
        RowAssembler assembler =
            new RowAssembler(work, log, row -> ChangeFolder.NONE, new RowLocations(0))) {
      assembler.write(added, sink, (row, file, position) -> {});
      work.files().addAll(sink.finish());
    }
    return removed.toIntArray();
  }

  /** Deletes the rows that the log has fewer of in the end, and returns those it has more of. */
  private static int[] applyDeletes(MergeContext work, ChangeLog log, IntArrayList removed) {
    KeySet values = new KeySet();
    int[] valueOf = log.numberRows(work.layout(), values);
    int[] net = new int[values.keys().size()];
    for (int row = 0; row < log.size(); row++) {
      net[valueOf[row]] += log.removes(row) ? -1 : 1;
    }
    MergeContext named = work.onFiles(new PartitionHints(work.layout(), log)::isPossible);
    removed.addAll(
        IntArrayList.wrap(
            ChangeLog.rowsOf(valueOf, net.length, delete(named, values, net).intStream())));
    IntArrayList added = new IntArrayList();
    for (int row = 0; row < log.size(); row++) {
      if (!log.removes(row) && net[valueOf[row]]-- > 0) {
        added.add(row);
      }
    }
    return added.toIntArray();
  }

  /**
   * Deletes so many rows of each value as its count is below zero. Returns the values of those that
   * were committed.
   */
  public static IntArrayList delete(MergeContext work, KeySet values, int[] net) {
    IntArrayList committed = new IntArrayList();
    delete(
        work,
        values,
        net,
        (value, file, position) -> {
          if (file.isCommitted()) {
            committed.add(value);
          }
        });
    return committed;
  }

  static void delete(MergeContext work, KeySet values, int[] net, DeleteListener listener) {
    int[] sorted = values.keys().sortedOrder();
    List<LiveDataFile> files = work.files().live();
    int next = files.size() - 1;
    // The newest files come first, and the search ends when all is found. Each step opens twice as
    // many side by side, so that no more are opened in vain than were needed.
    for (int step = 1; ; step = Math.min(2 * step, MAX_FILES_PER_STEP)) {
      int[] missing = Arrays.stream(sorted).filter(value -> net[value] < 0).toArray();
      if (missing.length == 0) {
        return;
      }
      if (next < 0) {
        throw new MissingRowException("a change removes a row that the lake does not have");
      }
      Supplier<KeyBoundsFilter> filters =
          () -> new KeyBoundsFilter(work.layout().keyEncoder(), values.keys(), missing);
      KeyBoundsFilter wanted = filters.get();
      List<LiveDataFile> likely = new ArrayList<>();
      for (; next >= 0 && likely.size() < step; next--) {
        if (wanted.mayBeIn(files.get(next))) {
          likely.add(files.get(next));
        }
      }
      try (ReadAhead<Candidates> opened =
          Overlap.readAhead(
              likely, file -> OPEN_FILE_BYTES, file -> open(work, file, filters.get()))) {
        while (opened.hasNext() && Arrays.stream(missing).anyMatch(value -> net[value] < 0)) {
          try (Candidates candidates = opened.next()) {
            delete(work, candidates, values, net, listener);
          }
        }
      }
      sorted = missing;
    }
  }

  private static Candidates open(MergeContext work, LiveDataFile file, KeyBoundsFilter wanted) {
    RoaringBitmap deleted = work.deletedRows(file);
    ParquetRowReader parquet = work.open(file);
    try {
      return new Candidates(
          file, parquet, RoaringBitmap.andNot(wanted.candidates(parquet), deleted));
    } catch (RuntimeException e) {
      try (parquet) {
        throw e;
      }
    }
  }

  private static void delete(
      MergeContext work, Candidates candidates, KeySet values, int[] net, DeleteListener listener) {
    LiveDataFile file = candidates.file;
    work.readKeys(
        candidates.parquet,
        candidates.rows,
        (rows, positions) -> {
          for (int i = 0; i < rows.size(); i++) {
            int value = values.find(rows.array(), rows.offset(i), rows.length(i));
            if (value >= 0 && net[value] < 0) {
              net[value]++;
              file.delete(positions[i]);
              listener.deleted(value, file, positions[i]);
            }
          }
        });
  }
}
