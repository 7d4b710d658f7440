package dev.firn.writer.internal;

import dev.firn.catalog.internal.Concurrently;
import dev.firn.feed.internal.KeyList;
import java.util.Arrays;
import java.util.BitSet;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import org.apache.iceberg.DataFile;
import org.jspecify.annotations.Nullable;

/** Merges a change log into a table with a key: each key's old row goes, its latest is written. */
final class KeyedMerge {
  /** A thread's share makes a file of its own, which should not be a small one. */
  private static final int LEAST_ROWS_PER_THREAD = 150_000;

  /** Each holds a row group in the heap. */
  private static final int MOST_THREADS =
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
      Workspace work,
      ChangeLog log,
      RowFinder finder,
      @Nullable DeletedKeys deleted,
      @Nullable KeyConflicts conflicts) {
    KeyList keys = new KeyList();
    int[] keyOf = log.numberKeys(work.layout(), keys);
    int[] sorted = IntStream.range(0, keys.size()).toArray();
    RowFinder.Places old = finder.locate(work, keys, sorted);
    if (conflicts != null) {
      conflicts.check(work, log, keyOf, old);
    }
    BitSet skipped =
        deleted == null
            ? new BitSet()
            : new VersionCheck(work, log, keyOf, keys.size())
                .run(KeySet.of(keys), sorted, old, deleted);
    Fold fold = new Fold(log, work.layout(), keyOf, old, skipped);
    skipped.stream().map(row -> keyOf[row]).filter(key -> !fold.changes(key)).forEach(old::forget);
    int[] survivors = Arrays.stream(sorted).filter(key -> fold.isRow(fold.latest(key))).toArray();

    RowFinder.Places fresh = new RowFinder.Places(keys.size());
    List<Part> parts = split(work, survivors);
    Concurrently.forEach(parts, parts.size(), part -> part.write(work, log, fold, old));
    parts.forEach(part -> part.addTo(work.files(), fresh));
    for (int key : sorted) {
      LiveFile file = old.file(key);
      if (file != null) {
        file.delete(old.row(key));
      }
    }
    finder.moved(work, keys, old, fresh);
    return ChangeLog.rowsOf(
        keyOf,
        keys.size(),
        Arrays.stream(sorted).filter(key -> old.file(key) != null && fresh.file(key) == null));
  }

  /** Deletes the rows that have some keys. */
  static void delete(Workspace work, KeyList keys, RowFinder finder) {
    RowFinder.Places places = finder.locate(work, keys, keys.sorted());
    for (int key = 0; key < keys.size(); key++) {
      LiveFile file = places.file(key);
      if (file != null) {
        file.delete(places.row(key));
      }
    }
  }

  /** In a partitioned table, every thread would write a file to every partition. */
  private static List<Part> split(Workspace work, int[] keys) {
    long count =
        work.layout().spec().isPartitioned()
            ? 1
            : Math.max(1, Math.min(MOST_THREADS, keys.length / LEAST_ROWS_PER_THREAD));
    return LongStream.range(0, count)
        .mapToObj(
            part ->
                new Part(
                    Arrays.copyOfRange(
                        keys,
                        (int) (keys.length * part / count),
                        (int) (keys.length * (part + 1) / count))))
        .toList();
  }

  /** The new rows of a range of keys, which one thread writes. */
  private static final class Part {
    private final int[] keys;
    private final int[] fileNumbers;
    private final int[] positions;
    private List<DataFile> written = List.of();

    Part(int[] keys) {
      this.keys = keys;
      this.fileNumbers = new int[keys.length];
      this.positions = new int[keys.length];
    }

    void write(Workspace work, ChangeLog log, Fold fold, RowFinder.Places old) {
      try (DataFileSink sink = new DataFileSink(work.layout(), work.newFiles(), work.allocator());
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

    void addTo(TableFiles table, RowFinder.Places places) {
      written.forEach(table::add);
      List<LiveFile> files = written.stream().map(file -> table.at(file.location())).toList();
      for (int i = 0; i < keys.length; i++) {
        places.set(keys[i], files.get(fileNumbers[i]), positions[i]);
      }
    }
  }
}
