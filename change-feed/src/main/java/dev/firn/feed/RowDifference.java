package dev.firn.feed;

import dev.firn.catalog.concurrent.Overlap;
import dev.firn.columnar.deletes.SnapshotFileDiffer;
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
    FileRows at(RoaringBitmap otherPositions) {
      return new FileRows(file, otherPositions, projection, added);
    }
  }

  /** The positions that a file loses and gains in one step. */
  private record FileChange(DataFile file, RoaringBitmap removed, RoaringBitmap added) {}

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
    for (FileChange change : Overlap.map(files, this::compare)) {
      DataFile file = change.file;
      RoaringBitmap removed = change.removed;
      FileRows earlier = addedByFile.get(file.location());
      if (earlier != null) {
        RoaringBitmap addedAndRemoved = RoaringBitmap.and(removed, earlier.positions);
        earlier.positions.andNot(addedAndRemoved);
        removed.andNot(addedAndRemoved);
      }
      all.add(new FileRows(file, removed, before, false));
      if (!change.added.isEmpty()) {
        additions.add(new FileRows(file, change.added, after, true));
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

  /** Whether some rows may pair up. */
  static boolean removesAndAdds(List<FileRows> parts) {
    return parts.stream().map(FileRows::added).distinct().count() == 2;
  }

  /** The same parts, each with positions of its own that are yet to be added. */
  static List<FileRows> withoutRows(List<FileRows> parts) {
    return parts.stream().map(part -> part.at(new RoaringBitmap())).toList();
  }

  private FileChange compare(SnapshotFileDiffer.ChangedFile changed) {
    RoaringBitmap before = changed.liveBefore(io, allocator);
    RoaringBitmap after = changed.liveAfter(io, allocator);
    return new FileChange(
        changed.file(), RoaringBitmap.andNot(before, after), RoaringBitmap.andNot(after, before));
  }
}
