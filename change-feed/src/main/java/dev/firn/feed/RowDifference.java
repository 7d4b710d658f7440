package dev.firn.feed;

import dev.firn.columnar.deletes.SnapshotFileDiffer;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.iceberg.DataFile;
import org.apache.iceberg.io.FileIO;
import org.roaringbitmap.RoaringBitmap;

/** The rows that have left and joined a table over some steps, by file and position. */
final class RowDifference {
  /** Rows of a file that left, or joined, in one step. */
  record FileRows(
      DataFile file, RoaringBitmap positions, SnapshotProjection reading, boolean added) {}

  private final FileIO io;
  private final BufferAllocator allocator;
  private final List<FileRows> all = new ArrayList<>();
  private final Map<String, FileRows> addedByFile = new HashMap<>();

  RowDifference(FileIO io, BufferAllocator allocator) {
    this.io = io;
    this.allocator = allocator;
  }

  /** Adds a step. A row that has joined and left again in the same place need never be read. */
  void add(
      List<SnapshotFileDiffer.ChangedFile> files,
      SnapshotProjection before,
      SnapshotProjection after) {
    List<FileRows> joining = new ArrayList<>();
    for (SnapshotFileDiffer.ChangedFile touched : files) {
      DataFile file = touched.file();
      RoaringBitmap was = touched.liveBefore(io, allocator);
      RoaringBitmap is = touched.liveAfter(io, allocator);
      RoaringBitmap left = RoaringBitmap.andNot(was, is);
      FileRows earlier = addedByFile.get(file.location());
      if (earlier != null) {
        RoaringBitmap passing = RoaringBitmap.and(left, earlier.positions);
        earlier.positions.andNot(passing);
        left.andNot(passing);
      }
      all.add(new FileRows(file, left, before, false));
      is.andNot(was);
      if (!is.isEmpty()) {
        joining.add(new FileRows(file, is, after, true));
      }
    }
    all.addAll(joining);
    joining.forEach(rows -> addedByFile.put(rows.file.location(), rows));
  }

  /** In the order in which it happened. Neighbouring parts of one file are read at once. */
  List<FileRows> rows() {
    Map<String, FileRows> left = new HashMap<>();
    List<FileRows> rows = new ArrayList<>();
    for (FileRows part : all) {
      FileRows first = part.added ? null : left.get(part.file.location());
      if (first != null && first.reading.equals(part.reading)) {
        first.positions.or(part.positions);
      } else if (!part.positions.isEmpty()) {
        rows.add(part);
        if (!part.added) {
          left.put(part.file.location(), part);
        }
      }
    }
    return rows;
  }
}
