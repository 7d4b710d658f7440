package dev.firn.writer;

import dev.firn.feed.internal.KeyList;
import java.io.IOException;
import java.util.Arrays;
import java.util.List;
import org.apache.iceberg.DataFile;

/** Merges a change log into a table with a key: each key's old row goes, its latest is written. */
final class KeyedMerge {
  private KeyedMerge() {}

  static void run(Workspace work, ChangeLog log, RowFinder finder) throws IOException {
    Fold fold = new Fold(log, work.layout());
    KeyList keys = fold.keys();
    int[] sorted = keys.sorted();
    RowFinder.Places old = finder.locate(work, keys, sorted);
    int[] survivors = Arrays.stream(sorted).filter(key -> survives(key, fold, log, old)).toArray();

    int[] fileNumbers = new int[survivors.length];
    int[] positions = new int[survivors.length];
    List<DataFile> written;
    try (DataFileSink sink = new DataFileSink(work.layout(), work.newFiles(), work.allocator());
        RowAssembler assembler = new RowAssembler(work, log, fold::earlier, old)) {
      assembler.write(
          Arrays.stream(survivors).map(fold::latest).toArray(),
          sink,
          (row, file, position) -> {
            fileNumbers[row] = file;
            positions[row] = position;
          });
      written = sink.finish();
    }

    written.forEach(work.files()::add);
    List<LiveFile> files = written.stream().map(file -> work.files().at(file.location())).toList();
    RowFinder.Places fresh = new RowFinder.Places(keys.size());
    for (int i = 0; i < survivors.length; i++) {
      fresh.set(survivors[i], files.get(fileNumbers[i]), positions[i]);
    }
    for (int key : sorted) {
      LiveFile file = old.file(key);
      if (file != null) {
        file.delete(old.row(key));
      }
    }
    finder.moved(work, keys, old, fresh);
  }

  /** A soft delete leaves a row too, unless there was none to delete. */
  private static boolean survives(int key, Fold fold, ChangeLog log, RowFinder.Places old) {
    int version = fold.latest(key);
    while (version >= 0 && log.removes(version)) {
      version = fold.earlier(version);
    }
    return version >= 0 || (version != Fold.NONE && old.file(Fold.stored(version)) != null);
  }
}
