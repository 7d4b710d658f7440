package dev.firn.writer.internal.files;

import dev.firn.columnar.keys.KeyList;
import dev.firn.columnar.parquet.ParquetRowReader;
import java.util.ArrayList;
import java.util.List;
import java.util.function.BiConsumer;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.vector.FieldVector;
import org.apache.iceberg.io.FileIO;
import org.apache.iceberg.types.Types.NestedField;
import org.roaringbitmap.RoaringBitmap;

/** What each step of a merge works on. */
public record MergeContext(
    WriteLayout layout,
    TableFiles files,
    UncommittedFiles newFiles,
    FileIO io,
    BufferAllocator allocator,
    MergeStats stats) {
  /** The same on other files, or for files of another layout. */
  public MergeContext with(WriteLayout otherLayout, TableFiles otherFiles, String label) {
    return new MergeContext(
        otherLayout, otherFiles, newFiles.withLabel(label), io, allocator, stats);
  }

  /** The same, for new files that hold one writer's rows. */
  public MergeContext writtenBy(String writer) {
    return new MergeContext(layout, files, newFiles.writtenBy(writer), io, allocator, stats);
  }

  /** The key's fields, followed by the rescued values if the table stores any. */
  List<NestedField> keyFields() {
    List<NestedField> fields = new ArrayList<>(layout.keyEncoder().fields());
    if (layout.storesRescued()) {
      fields.add(layout.fields().get(layout.rescuedColumn()));
    }
    return fields;
  }

  /** Reads the keys of some rows of a file, a batch at a time. */
  public void readKeys(
      ParquetRowReader file, RoaringBitmap rows, BiConsumer<KeyList, int[]> receiver) {
    KeyList keys = new KeyList();
    file.read(
        keyFields(),
        rows,
        allocator,
        (vectors, positions, count) -> {
          FieldVector rescued = layout.storesRescued() ? vectors.get(vectors.size() - 1) : null;
          keys.clear();
          layout.keyEncoder().encodeAll(vectors, rescued, count, keys);
          receiver.accept(keys, positions);
        });
  }
}
