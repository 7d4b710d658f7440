package dev.firn.writer.internal.files;

import dev.firn.columnar.keys.KeyList;
import dev.firn.columnar.parquet.ParquetRowReader;
import java.util.ArrayList;
import java.util.List;
import java.util.function.BiConsumer;
import java.util.function.Consumer;
import java.util.function.Predicate;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.vector.FieldVector;
import org.apache.iceberg.DataFile;
import org.apache.iceberg.io.FileIO;
import org.apache.iceberg.types.Types.NestedField;
import org.roaringbitmap.RoaringBitmap;

/**
 * The table's layout and files, and the means to read and write them, as each step of a merge needs
 * them.
 */
public record MergeContext(
    WriteLayout layout,
    TableFiles files,
    UncommittedFiles newFiles,
    FileIO io,
    BufferAllocator allocator,
    MergeStats stats) {
  /** The same with only some of the files. Rows that are deleted there are deleted here too. */
  public MergeContext onFiles(Predicate<DataFile> wanted) {
    return new MergeContext(layout, files.subset(wanted), newFiles, io, allocator, stats);
  }

  /** The same for new files of another layout, which have the label in their names. */
  public MergeContext withLayout(WriteLayout other, String label) {
    return new MergeContext(
        other, new TableFiles(), newFiles.withLabel(label), io, allocator, stats);
  }

  /** The same with other names, or another owner, for new files. */
  public MergeContext writingTo(UncommittedFiles otherFiles) {
    return new MergeContext(layout, files, otherFiles, io, allocator, stats);
  }

  /** The same files, whose rows are identified by other fields. It is not for writing. */
  public MergeContext withKey(List<Integer> fieldIds) {
    return new MergeContext(layout.withKey(fieldIds), files, newFiles, io, allocator, stats);
  }

  public ParquetRowReader open(LiveDataFile file) {
    return ParquetRowReader.open(io, file.file());
  }

  public PartitionedFileWriter newWriter() {
    return new PartitionedFileWriter(layout, layout.schema(), newFiles, allocator);
  }

  public RoaringBitmap liveRows(LiveDataFile file) {
    return file.liveRowPositions(io, allocator);
  }

  public RoaringBitmap deletedRows(LiveDataFile file) {
    return file.deletedRows(io, allocator);
  }

  /** Reads the keys of all rows of a file, a batch at a time. */
  public void readKeys(DataFile file, Consumer<KeyList> receiver) {
    try (ParquetRowReader parquet = ParquetRowReader.open(io, file)) {
      RoaringBitmap all = RoaringBitmap.bitmapOfRange(0, file.recordCount());
      readKeys(parquet, all, (keys, positions) -> receiver.accept(keys));
    }
  }

  /** Reads the keys of some rows of a file, a batch at a time. */
  public void readKeys(
      ParquetRowReader file, RoaringBitmap rows, BiConsumer<KeyList, int[]> receiver) {
    List<NestedField> fields = new ArrayList<>(layout.keyEncoder().fields());
    if (layout.storesRescued()) {
      fields.add(layout.fields().get(layout.rescuedColumn()));
    }
    KeyList keys = new KeyList();
    file.read(
        fields,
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
