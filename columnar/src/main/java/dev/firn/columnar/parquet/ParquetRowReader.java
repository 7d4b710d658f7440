package dev.firn.columnar.parquet;

import static java.util.stream.Collectors.toSet;

import dev.firn.catalog.FirnException;
import dev.firn.columnar.arrow.Vectors;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.vector.FieldVector;
import org.apache.iceberg.ContentFile;
import org.apache.iceberg.FileFormat;
import org.apache.iceberg.io.FileIO;
import org.apache.iceberg.io.InputFile;
import org.apache.iceberg.types.Types.NestedField;
import org.apache.parquet.ParquetReadOptions;
import org.apache.parquet.column.ColumnDescriptor;
import org.apache.parquet.conf.PlainParquetConfiguration;
import org.apache.parquet.hadoop.ParquetFileReader;
import org.apache.parquet.hadoop.metadata.BlockMetaData;
import org.apache.parquet.hadoop.metadata.ColumnChunkMetaData;
import org.apache.parquet.schema.MessageType;
import org.apache.parquet.schema.PrimitiveType;
import org.apache.parquet.schema.Type;
import org.jspecify.annotations.Nullable;
import org.roaringbitmap.BatchIterator;
import org.roaringbitmap.RoaringBitmap;

/**
 * Reads chosen rows and columns of one Parquet file into Arrow, by Iceberg field id. Where the file
 * has page indexes, only the pages that hold a chosen row are read. Not thread-safe.
 */
public final class ParquetRowReader implements AutoCloseable {
  private static final int BATCH_ROWS = 8192;
  private static final long BATCH_BYTES = 4 << 20;

  /** Receives rows in file order. The vectors and positions are valid only during the call. */
  @FunctionalInterface
  public interface Receiver {
    void accept(List<FieldVector> vectors, int[] positions, int count);
  }

  private final ParquetFileReader reader;
  private final MessageType schema;
  private final Map<Integer, Type> columnsById = new HashMap<>();

  private ParquetRowReader(ParquetFileReader reader) {
    this.reader = reader;
    this.schema = reader.getFileMetaData().getSchema();
    for (Type column : schema.getFields()) {
      if (column.getId() != null) {
        columnsById.put(column.getId().intValue(), column);
      }
    }
  }

  public static ParquetRowReader open(FileIO io, ContentFile<?> file) {
    if (file.format() != FileFormat.PARQUET) {
      throw unreadable(file, "is not Parquet");
    }
    ParquetReadOptions options =
        ParquetReadOptions.builder(new PlainParquetConfiguration())
            .withCodecFactory(new PageCodecFactory(0))
            .withUseHadoopVectoredIo(false)
            .usePageChecksumVerification(true)
            .build();
    ParquetRowReader rows;
    try {
      InputFile input = io.newInputFile(file.location(), file.fileSizeInBytes());
      rows =
          new ParquetRowReader(
              new ParquetFileReader(new ParquetInputFile(input, file.fileSizeInBytes()), options));
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
    if (rows.columnsById.isEmpty()) {
      rows.close();
      throw unreadable(file, "has no Iceberg field ids");
    }
    return rows;
  }

  /** Reads the fields at the given positions. A field that the file lacks has its default. */
  public void read(
      List<NestedField> fields, RoaringBitmap rows, BufferAllocator allocator, Receiver receiver) {
    List<FieldVector> vectors = Vectors.create(fields, allocator);
    try {
      long first = 0;
      List<BlockMetaData> groups = reader.getRowGroups();
      for (int group = 0; group < groups.size(); group++) {
        long end = first + groups.get(group).getRowCount();
        if (rows.intersects(first, end)) {
          RoaringBitmap wanted = RoaringBitmap.addOffset(rows.selectRange(first, end), -first);
          List<ColumnCursor> cursors = new ArrayList<>();
          for (NestedField field : fields) {
            cursors.add(cursor(field, group, wanted));
          }
          int batchRows = batchRows(groups.get(group), fields);
          readGroup(cursors, wanted, (int) first, batchRows, vectors, receiver);
        }
        first = end;
      }
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    } finally {
      Vectors.close(vectors);
    }
  }

  /**
   * Divides the file at the page boundaries of the first field, and gives the bounds of each field
   * in each range of rows.
   */
  public List<RowRangeBounds> rowRangeBounds(List<NestedField> fields) {
    List<@Nullable PrimitiveType> columns = new ArrayList<>();
    for (NestedField field : fields) {
      Type column = columnsById.get(field.fieldId());
      columns.add(column != null && column.isPrimitive() ? column.asPrimitiveType() : null);
    }
    try {
      return RowRangeBounds.of(reader, columns);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  @Override
  public void close() {
    try {
      reader.close();
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  private static void readGroup(
      List<ColumnCursor> cursors,
      RoaringBitmap wanted,
      int firstRow,
      int batchRows,
      List<FieldVector> vectors,
      Receiver receiver) {
    int[] positions = new int[batchRows];
    BatchIterator batches = wanted.getBatchIterator();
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
        positions[i] += firstRow;
      }
      receiver.accept(vectors, positions, count);
    }
  }

  private int batchRows(BlockMetaData group, List<NestedField> fields) {
    Set<Integer> ids = fields.stream().map(NestedField::fieldId).collect(toSet());
    long bytes = 1;
    for (ColumnChunkMetaData chunk : group.getColumns()) {
      Type.ID id = schema.getType(chunk.getPath().toArray()[0]).getId();
      if (id != null && ids.contains(id.intValue())) {
        bytes += chunk.getTotalUncompressedSize();
      }
    }
    return (int) Math.max(1, Math.min(BATCH_ROWS, group.getRowCount() * BATCH_BYTES / bytes));
  }

  private ColumnCursor cursor(NestedField field, int group, RoaringBitmap wanted)
      throws IOException {
    Type column = columnsById.get(field.fieldId());
    if (column == null) {
      return ColumnCursor.constant(field.initialDefault());
    }
    List<LeafCursor> leaves = new ArrayList<>();
    for (ColumnDescriptor leaf : new MessageType(schema.getName(), column).getColumns()) {
      ChunkPages pages = ChunkPages.read(reader, group, leaf, wanted);
      if (column.isPrimitive()
          && FlatColumnCursor.canRead(
              ChunkPages.chunk(reader.getRowGroups().get(group), leaf.getPath()))) {
        return new FlatColumnCursor(leaf, pages.pages());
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
