package dev.firn.writer;

import dev.firn.catalog.internal.Concurrently;
import dev.firn.feed.internal.KeyList;
import dev.firn.writer.internal.KeySet;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.Arrays;
import java.util.List;
import java.util.stream.LongStream;
import org.apache.iceberg.DataFile;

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

  static void run(Workspace work, ChangeLog log, RowFinder finder) throws IOException {
    Fold fold = new Fold(log, work.layout());
    KeyList keys = fold.keys();
    int[] sorted = keys.sorted();
    RowFinder.Places old = finder.locate(work, keys, sorted);
    int[] survivors = Arrays.stream(sorted).filter(key -> survives(key, fold, log, old)).toArray();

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
  }

  /** Has the index read the pages that may hold a batch's keys. */
  static void lookAhead(Workspace work, ChangeBatch batch, RowFinder finder) throws IOException {
    KeySet keys = new KeySet();
    new ChangeLog(List.of(batch)).numberKeys(work.layout(), keys);
    finder.locate(work, keys.keys(), keys.keys().sorted());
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

  /** A soft delete leaves a row too, unless there was none to delete. */
  private static boolean survives(int key, Fold fold, ChangeLog log, RowFinder.Places old) {
    int version = fold.latest(key);
    while (version >= 0 && log.removes(version)) {
      version = fold.earlier(version);
    }
    return version >= 0 || (version != Fold.NONE && old.file(Fold.stored(version)) != null);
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
      } catch (IOException e) {
        throw new UncheckedIOException(e);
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
