package dev.firn.writer.internal.merge;

import dev.firn.catalog.concurrent.ParallelTasks;
import dev.firn.columnar.keys.KeyList;
import dev.firn.columnar.keys.KeySet;
import dev.firn.writer.internal.files.LiveDataFile;
import dev.firn.writer.internal.files.MergeContext;
import dev.firn.writer.internal.files.PartitionedFileWriter;
import dev.firn.writer.internal.files.TableFiles;
import dev.firn.writer.internal.merge.RowLocator.RowLocations;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.BitSet;
import java.util.List;
import java.util.stream.IntStream;
import org.apache.iceberg.DataFile;
import org.jspecify.annotations.Nullable;

/** Merges a change log into a table with a key: each key's old row goes, its latest is written. */
final class KeyedMerge {
  /** Each thread writes a file of its own, which should not be a small one. */
  private static final int MIN_ROWS_PER_THREAD = 150_000;

  /** Each holds a row group in the heap. */
  private static final int MAX_THREADS =
      (int)
          Math.max(
              1,
              Math.min(
                  Runtime.getRuntime().availableProcessors(),
                  Runtime.getRuntime().maxMemory() >> 28));

  private KeyedMerge() {}

  /**
   * Returns a row of the log for each key that had a row and is left without one, in key order.
   *
   * @param deleted null for a table without versions
   * @param conflicts null unless other pipelines have rows of their own in the table
   */
  static int[] run(
      MergeContext work,
      ChangeLog log,
      RowLocator locator,
      @Nullable DeletedKeys deleted,
      @Nullable KeyConflictCheck conflicts) {
    KeyList keys = new KeyList();
    int[] keyOf = log.numberKeys(work.layout(), keys);
    int[] sorted = IntStream.range(0, keys.size()).toArray();
    RowLocations old = locator.locate(work, keys, sorted, new PartitionHints(work.layout(), log));
    if (conflicts != null) {
      conflicts.check(work, log, keyOf, old);
    }
    BitSet skipped =
        deleted == null
            ? new BitSet()
            : new LateChangeFilter(work, log, keyOf, keys.size())
                .run(KeySet.of(keys), sorted, old, deleted);
    ChangeFolder fold = new ChangeFolder(log, work.layout(), keyOf, old, skipped);
    skipped.stream().map(row -> keyOf[row]).filter(key -> !fold.changes(key)).forEach(old::forget);
    int[] survivors = Arrays.stream(sorted).filter(key -> fold.isRow(fold.latest(key))).toArray();

    RowLocations fresh = new RowLocations(keys.size());
    List<KeyRangeWriter> parts = split(work, survivors);
    ParallelTasks.forEach(parts, parts.size(), part -> part.write(work, log, fold, old));
    parts.forEach(part -> part.addTo(work.files(), fresh));
    old.deleteRows();
    locator.recordMoves(work, keys, old, fresh);
    return ChangeLog.rowsOf(
        keyOf,
        keys.size(),
        Arrays.stream(sorted).filter(key -> old.file(key) != null && fresh.file(key) == null));
  }

  /** In a partitioned table, every thread would write a file to every partition. */
  private static List<KeyRangeWriter> split(MergeContext work, int[] keys) {
    long count =
        work.layout().partitionSpec().isPartitioned()
            ? 1
            : Math.max(1, Math.min(MAX_THREADS, keys.length / MIN_ROWS_PER_THREAD));
    List<KeyRangeWriter> parts = new ArrayList<>();
    for (long part = 0; part < count; part++) {
      int from = (int) (keys.length * part / count);
      int to = (int) (keys.length * (part + 1) / count);
      parts.add(new KeyRangeWriter(Arrays.copyOfRange(keys, from, to)));
    }
    return parts;
  }

  /** The new rows of a range of keys, which one thread writes. */
  private static final class KeyRangeWriter {
    private final int[] keys;
    private final int[] fileNumbers;
    private final int[] positions;
    private List<DataFile> written = List.of();

    KeyRangeWriter(int[] keys) {
      this.keys = keys;
      this.fileNumbers = new int[keys.length];
      this.positions = new int[keys.length];
    }

    void write(MergeContext work, ChangeLog log, ChangeFolder fold, RowLocations old) {
      try (PartitionedFileWriter sink = work.newWriter();
          RowAssembler assembler = new RowAssembler(work, log, fold::earlier, old)) {
        assembler.write(
            Arrays.stream(keys).map(fold::latest).toArray(),
            sink,
            (row, file, position) -> {
              fileNumbers[row] = file;
              positions[row] = position;
            });
        written = sink.finish();
      }
    }

    void addTo(TableFiles table, RowLocations locations) {
      List<LiveDataFile> files = table.addAll(written);
      for (int i = 0; i < keys.length; i++) {
        locations.set(keys[i], files.get(fileNumbers[i]), positions[i]);
      }
    }
  }
}
