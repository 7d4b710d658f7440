package dev.firn.feed;

import dev.firn.columnar.deletes.SnapshotFileDiffer;
import dev.firn.columnar.parquet.ParquetRowReader;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.iceberg.DataFile;
import org.apache.iceberg.io.FileIO;
import org.roaringbitmap.RoaringBitmap;

/**
 * The rows that were removed from a table and added to it over some steps, by file and position.
 */
final class RowDifference {
  /** The rows of one file that one step removed, or added. */
  record FileRows(
      DataFile file, RoaringBitmap positions, SnapshotProjection projection, boolean added) {
    void read(FileIO io, BufferAllocator allocator, ParquetRowReader.Receiver receiver) {
      projection.read(io, file, positions, allocator, receiver);
    }
  }

  private final FileIO io;
  private final BufferAllocator allocator;
  private final List<FileRows> all = new ArrayList<>();
  private final Map<String, FileRows> addedByFile = new HashMap<>();

  RowDifference(FileIO io, BufferAllocator allocator) {
    this.io = io;
    this.allocator = allocator;
  }

  /**
   * Adds a step. A row that was added and then removed at the same position is dropped, so it is
   * never read.
   */
  void add(
      List<SnapshotFileDiffer.ChangedFile> files,
      SnapshotProjection before,
      SnapshotProjection after) {
    List<FileRows> additions = new ArrayList<>();
    for (SnapshotFileDiffer.ChangedFile changed : files) {
      DataFile file = changed.file();
      RoaringBitmap liveBefore = changed.liveBefore(io, allocator);
      RoaringBitmap liveAfter = changed.liveAfter(io, allocator);
      RoaringBitmap removed = RoaringBitmap.andNot(liveBefore, liveAfter);
      FileRows earlier = addedByFile.get(file.location());
      if (earlier != null) {
        RoaringBitmap addedAndRemoved = RoaringBitmap.and(removed, earlier.positions);
        earlier.positions.andNot(addedAndRemoved);
        removed.andNot(addedAndRemoved);
      }
      all.add(new FileRows(file, removed, before, false));
      liveAfter.andNot(liveBefore);
      if (!liveAfter.isEmpty()) {
        additions.add(new FileRows(file, liveAfter, after, true));
      }
    }
    all.addAll(additions);
    additions.forEach(rows -> addedByFile.put(rows.file.location(), rows));
  }

  /**
   * The rows in the order of the steps. Removals from one file are combined, so that it is read
   * once.
   */
  List<FileRows> rows() {
    Map<String, FileRows> removed = new HashMap<>();
    List<FileRows> rows = new ArrayList<>();
    for (FileRows part : all) {
      FileRows first = part.added ? null : removed.get(part.file.location());
      if (first != null && first.projection.equals(part.projection)) {
        first.positions.or(part.positions);
      } else if (!part.positions.isEmpty()) {
        rows.add(part);
        if (!part.added) {
          removed.put(part.file.location(), part);
        }
      }
    }
    return rows;
  }
}
