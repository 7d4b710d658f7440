package dev.firn.writer.internal.merge;

import dev.firn.columnar.batch.ChangeBatch;
import dev.firn.columnar.batch.MissingRowException;
import dev.firn.columnar.keys.KeySet;
import dev.firn.columnar.parquet.ParquetRowReader;
import dev.firn.writer.internal.files.LiveDataFile;
import dev.firn.writer.internal.files.MergeContext;
import dev.firn.writer.internal.files.PartitionedFileWriter;
import dev.firn.writer.internal.merge.RowLocator.RowLocations;
import it.unimi.dsi.fastutil.ints.IntArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.stream.IntStream;
import org.roaringbitmap.RoaringBitmap;

/**
 * Merges a change log into a table without a key, which is a multiset: a delete removes one equal
 * row. There is no index, as it would be as large as the table. Deletes read the pages that may
 * hold them.
 */
public final class KeylessMerge {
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
    int[] sorted = values.keys().sortedOrder();
    List<LiveDataFile> files = work.files().live();
    for (int i = files.size() - 1; ; i--) {
      sorted = Arrays.stream(sorted).filter(value -> net[value] < 0).toArray();
      if (sorted.length == 0) {
        return committed;
      }
      if (i < 0) {
        throw new MissingRowException("a change removes a row that the lake does not have");
      }
      KeyBoundsFilter wanted =
          new KeyBoundsFilter(work.layout().keyEncoder(), values.keys(), sorted);
      if (wanted.mayBeIn(files.get(i))) {
        delete(work, files.get(i), wanted, values, net, committed);
      }
    }
  }

  private static void delete(
      MergeContext work,
      LiveDataFile file,
      KeyBoundsFilter wanted,
      KeySet values,
      int[] net,
      IntArrayList committed) {

    try (ParquetRowReader parquet = work.open(file)) {
      RoaringBitmap candidates = wanted.candidates(parquet);
      candidates.andNot(work.deletedRows(file));
      work.readKeys(
          parquet,
          candidates,
          (rows, positions) -> {
            for (int i = 0; i < rows.size(); i++) {
              int value = values.find(rows.array(), rows.offset(i), rows.length(i));
              if (value >= 0 && net[value] < 0) {
                net[value]++;
                file.delete(positions[i]);
                if (file.isCommitted()) {
                  committed.add(value);
                }
              }
            }
          });
    }
  }
}
