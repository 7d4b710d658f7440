package dev.firn.writer.internal;

import dev.firn.feed.internal.KeyList;
import dev.firn.feed.internal.ParquetRows;
import java.util.ArrayList;
import java.util.List;
import java.util.function.BiConsumer;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.vector.FieldVector;
import org.apache.iceberg.io.FileIO;
import org.apache.iceberg.types.Types.NestedField;
import org.roaringbitmap.RoaringBitmap;

/** What each step of a merge works on. */
record Workspace(
    Layout layout,
    TableFiles files,
    NewFiles newFiles,
    FileIO io,
    BufferAllocator allocator,
    Tally tally) {
  /** The same on other files, or for files of another layout. */
  Workspace with(Layout otherLayout, TableFiles otherFiles, String label) {
    return new Workspace(otherLayout, otherFiles, newFiles.named(label), io, allocator, tally);
  }

  /** The same, for new files that hold one writer's rows. */
  Workspace writtenBy(String writer) {
    return new Workspace(layout, files, newFiles.writtenBy(writer), io, allocator, tally);
  }

  /** The key's fields, followed by the rescued values if the table stores any. */
  List<NestedField> keyFields() {
    List<NestedField> fields = new ArrayList<>(layout.keys().fields());
    if (layout.storesRescued()) {
      fields.add(layout.fields().get(layout.rescuedColumn()));
    }
    return fields;
  }

  /** Reads the keys of some rows of a file, a batch at a time. */
  void readKeys(ParquetRows file, RoaringBitmap rows, BiConsumer<KeyList, int[]> receiver) {
    KeyList keys = new KeyList();
    file.read(
        keyFields(),
        rows,
        allocator,
        (vectors, positions, count) -> {
          FieldVector rescued = layout.storesRescued() ? vectors.get(vectors.size() - 1) : null;
          keys.clear();
          layout.keys().encodeAll(vectors, rescued, count, keys);
          receiver.accept(keys, positions);
        });
  }
}
