package dev.firn.feed;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.iceberg.DataFile;
import org.apache.iceberg.io.FileIO;
import org.roaringbitmap.RoaringBitmap;

/** The rows that have left and joined a table over some steps, by file and position. */
final class Difference {
  /** Rows of a file that left, or joined, in one step. */
  record Rows(DataFile file, RoaringBitmap positions, Reading reading, boolean joined) {}

  private final FileIO io;
  private final BufferAllocator allocator;
  private final List<Rows> all = new ArrayList<>();
  private final Map<String, Rows> joined = new HashMap<>();

  Difference(FileIO io, BufferAllocator allocator) {
    this.io = io;
    this.allocator = allocator;
  }

  /** Adds a step. A row that has joined and left again in the same place need never be read. */
  void add(List<SnapshotFiles.Touched> files, Reading before, Reading after) {
    List<Rows> joining = new ArrayList<>();
    for (SnapshotFiles.Touched touched : files) {
      DataFile file = touched.file();
      RoaringBitmap was = touched.liveBefore(io, allocator);
      RoaringBitmap is = touched.liveAfter(io, allocator);
      RoaringBitmap left = RoaringBitmap.andNot(was, is);
      Rows earlier = joined.get(file.location());
      if (earlier != null) {
        RoaringBitmap passing = RoaringBitmap.and(left, earlier.positions);
        earlier.positions.andNot(passing);
        left.andNot(passing);
      }
      all.add(new Rows(file, left, before, false));
      is.andNot(was);
      if (!is.isEmpty()) {
        joining.add(new Rows(file, is, after, true));
      }
    }
    all.addAll(joining);
    joining.forEach(rows -> joined.put(rows.file.location(), rows));
  }

  /** In the order in which it happened. Neighbouring parts of one file are read at once. */
  List<Rows> rows() {
    Map<String, Rows> left = new HashMap<>();
    List<Rows> rows = new ArrayList<>();
    for (Rows part : all) {
      Rows first = part.joined ? null : left.get(part.file.location());
      if (first != null && first.reading.equals(part.reading)) {
        first.positions.or(part.positions);
      } else if (!part.positions.isEmpty()) {
        rows.add(part);
        if (!part.joined) {
          left.put(part.file.location(), part);
        }
      }
    }
    return rows;
  }
}
