package dev.firn.columnar.parquet;

import dev.firn.catalog.FirnException;
import dev.firn.catalog.storage.ByteRange;
import dev.firn.columnar.arrow.Vectors;
import dev.firn.columnar.keys.ColumnBounds;
import java.nio.ByteBuffer;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.Queue;
import java.util.function.LongPredicate;
import java.util.function.Predicate;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.vector.FieldVector;
import org.apache.iceberg.ContentFile;
import org.apache.iceberg.FileFormat;
import org.apache.iceberg.io.FileIO;
import org.apache.iceberg.types.Types.NestedField;
import org.apache.parquet.column.ColumnDescriptor;
import org.apache.parquet.hadoop.metadata.ColumnPath;
import org.apache.parquet.schema.MessageType;
import org.apache.parquet.schema.PrimitiveType;
import org.apache.parquet.schema.Type;
import org.jspecify.annotations.Nullable;
import org.roaringbitmap.BatchIterator;
import org.roaringbitmap.RoaringBitmap;

/**
 * Reads chosen rows and columns of one Parquet file into Arrow, by Iceberg field id. Where the file
 * has page indexes, only the pages that hold a chosen row are read.
 *
 * <p>A read asks storage once for the offset indexes that it needs, and then once for the pages of
 * as many row groups as fit in {@link #FETCH_BYTES}, or of one that is larger. Not thread-safe.
 */
public final class ParquetRowReader implements AutoCloseable {
  private static final int BATCH_ROWS = 8192;
  private static final long BATCH_BYTES = 4 << 20;
  private static final long FETCH_BYTES = 8 << 20;

  /** Receives rows in file order. The vectors and positions are valid only during the call. */
  @FunctionalInterface
  public interface Receiver {
    void accept(List<FieldVector> vectors, int[] positions, int count);
  }

  private final ParquetFile file;
  private final PageCodecFactory codecs = new PageCodecFactory(0);
  private final Map<Integer, Type> columnsById = new HashMap<>();

  private ParquetRowReader(ParquetFile file) {
    this.file = file;
    for (Type column : file.schema().getFields()) {
      if (column.getId() != null) {
        columnsById.put(column.getId().intValue(), column);
      }
    }
  }

  public static ParquetRowReader open(FileIO io, ContentFile<?> file) {
    if (file.format() != FileFormat.PARQUET) {
      throw unreadable(file, "is not Parquet");
    }
    long length = file.fileSizeInBytes();
    ParquetRowReader rows =
        new ParquetRowReader(new ParquetFile(io.newInputFile(file.location(), length), length));
    if (rows.columnsById.isEmpty()) {
      rows.close();
      throw unreadable(file, "has no Iceberg field ids");
    }
    return rows;
  }

  /** Reads the fields at the given positions. A field that the file lacks has its default. */
  public void read(
      List<NestedField> fields, RoaringBitmap rows, BufferAllocator allocator, Receiver receiver) {
    Queue<RowGroupSelection> groups = new ArrayDeque<>(select(fields, rows));
    List<FieldVector> vectors = Vectors.create(fields, allocator);
    try {
      while (!groups.isEmpty()) {
        List<RowGroupSelection> next = new ArrayList<>(List.of(groups.remove()));
        long bytes = next.get(0).bytes();
        while (!groups.isEmpty() && bytes + groups.element().bytes() <= FETCH_BYTES) {
          bytes += groups.element().bytes();
          next.add(groups.remove());
        }
        Iterator<ByteBuffer> buffers = file.read(ranges(next)).iterator();
        for (RowGroupSelection group : next) {
          readGroup(group, cursors(fields, group, buffers), vectors, receiver);
        }
      }
    } finally {
      Vectors.close(vectors);
    }
  }

  /**
   * Divides the file at the page boundaries of the first field, and gives those ranges of rows
   * whose bounds on the fields pass the filter.
   */
  public List<RowRangeBounds> rowRangeBounds(
      List<NestedField> fields, Predicate<List<ColumnBounds>> filter) {
    List<@Nullable PrimitiveType> columns = new ArrayList<>();
    for (NestedField field : fields) {
      Type column = columnsById.get(field.fieldId());
      columns.add(column != null && column.isPrimitive() ? column.asPrimitiveType() : null);
    }
    return RowRangeBounds.of(file, columns, filter);
  }

  /** The bytes that this reader has asked storage for. */
  public long bytesRead() {
    return file.bytesRead();
  }

  @Override
  public void close() {
    codecs.release();
    file.close();
  }

  /**
   * Fetches what reading these rows and fields, or some of them, will need.
   *
   * @param reserve is asked for the memory that the pages take. If it refuses, only the indexes are
   *     fetched.
   */
  void prefetch(List<NestedField> fields, RoaringBitmap rows, LongPredicate reserve) {
    List<RowGroupSelection> groups = select(fields, rows);
    if (reserve.test(groups.stream().mapToLong(RowGroupSelection::bytes).sum())) {
      file.prefetch(ranges(groups));
    }
  }

  void dropPrefetched() {
    file.dropPrefetched();
  }

  private List<RowGroupSelection> select(List<NestedField> fields, RoaringBitmap rows) {
    List<ColumnPath> leaves = new ArrayList<>();
    for (NestedField field : fields) {
      leaves(field).forEach(leaf -> leaves.add(ColumnPath.get(leaf.getPath())));
    }
    return RowGroupSelection.of(file, leaves, rows);
  }

  private List<ColumnDescriptor> leaves(NestedField field) {
    Type column = columnsById.get(field.fieldId());
    return column == null
        ? List.of()
        : new MessageType(file.schema().getName(), column).getColumns();
  }

  private static List<ByteRange> ranges(List<RowGroupSelection> groups) {
    return groups.stream().flatMap(RowGroupSelection::ranges).toList();
  }

  private static void readGroup(
      RowGroupSelection group,
      List<ColumnCursor> cursors,
      List<FieldVector> vectors,
      Receiver receiver) {
    int batchRows = (int) Math.max(1, Math.min(BATCH_ROWS, group.rowsIn(BATCH_BYTES)));
    int[] positions = new int[batchRows];
    BatchIterator batches = group.rows().getBatchIterator();
    while (batches.hasNext()) {
      int count = batches.nextBatch(positions);
      if (count == 0) {
        continue;
      }
      Vectors.reset(vectors);
      for (int column = 0; column < cursors.size(); column++) {
        cursors.get(column).read(positions, count, vectors.get(column));
      }
      Vectors.seal(vectors, count);
      for (int i = 0; i < count; i++) {
        positions[i] += group.firstRow();
      }
      receiver.accept(vectors, positions, count);
    }
  }

  /** Takes the buffers of the group's ranges. */
  private List<ColumnCursor> cursors(
      List<NestedField> fields, RowGroupSelection group, Iterator<ByteBuffer> buffers) {
    Iterator<PageSelection> chunks = group.chunks().iterator();
    List<ColumnCursor> cursors = new ArrayList<>();
    for (NestedField field : fields) {
      cursors.add(cursor(field, chunks, buffers));
    }
    return cursors;
  }

  private ColumnCursor cursor(
      NestedField field, Iterator<PageSelection> chunks, Iterator<ByteBuffer> buffers) {
    Type column = columnsById.get(field.fieldId());
    if (column == null) {
      return ColumnCursor.constant(field.initialDefault());
    }
    List<LeafCursor> leaves = new ArrayList<>();
    for (ColumnDescriptor leaf : leaves(field)) {
      PageSelection selection = chunks.next();
      List<ByteBuffer> bytes = new ArrayList<>();
      selection.ranges().forEach(unused -> bytes.add(buffers.next()));
      ChunkPages pages = new ChunkPages(file, selection, bytes, codecs);
      if (column.isPrimitive() && FlatColumnCursor.canRead(selection.chunk())) {
        return new FlatColumnCursor(leaf, pages);
      }
      leaves.add(new LeafCursor(leaf, pages));
    }
    return ColumnCursor.of(column, leaves);
  }

  private static FirnException unreadable(ContentFile<?> file, String reason) {
    return new FirnException.NeedsDecision(
        "Firn cannot read %s, which %s. Rewrite it with the engine that added it."
            .formatted(file.location(), reason));
  }
}
