package dev.firn.feed;

import dev.firn.feed.internal.Cells;
import dev.firn.feed.internal.DeletedRows;
import dev.firn.feed.internal.ParquetRows;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import java.util.stream.StreamSupport;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.memory.RootAllocator;
import org.apache.arrow.vector.VectorSchemaRoot;
import org.apache.iceberg.DataFile;
import org.apache.iceberg.FileScanTask;
import org.apache.iceberg.Schema;
import org.apache.iceberg.Table;
import org.apache.iceberg.TableScan;
import org.apache.iceberg.io.CloseableIterable;
import org.apache.iceberg.io.FileIO;
import org.apache.iceberg.types.Type;
import org.apache.iceberg.types.Types;
import org.apache.iceberg.types.Types.NestedField;
import org.apache.iceberg.util.DateTimeUtil;
import org.jspecify.annotations.Nullable;
import org.roaringbitmap.RoaringBitmap;

/** The rows of a table at one snapshot, with deleted rows left out. */
public final class TableRows {
  private final FileIO io;
  private final Schema schema;
  private final List<FileScanTask> files;

  private TableRows(FileIO io, Schema schema, List<FileScanTask> files) {
    this.io = io;
    this.schema = schema;
    this.files = files;
  }

  /** The rows at the table's current snapshot. */
  public static TableRows current(Table table) {
    TableScan scan = table.newScan();
    try (CloseableIterable<FileScanTask> tasks = scan.planFiles()) {
      return new TableRows(
          table.io(), scan.schema(), StreamSupport.stream(tasks.spliterator(), false).toList());
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  public Schema schema() {
    return schema;
  }

  /** The same rows in parts, which several threads can read at once. */
  public List<TableRows> byFile() {
    return files.stream().map(file -> new TableRows(io, schema, List.of(file))).toList();
  }

  /** Passes the rows as Arrow batches, file by file. A batch is valid only during its call. */
  public void forEachBatch(BufferAllocator allocator, Consumer<VectorSchemaRoot> action) {
    for (FileScanTask task : files) {
      DataFile file = task.file();
      RoaringBitmap rows = RoaringBitmap.bitmapOfRange(0, file.recordCount());
      rows.andNot(DeletedRows.load(io, file.location(), task.deletes(), allocator));
      try (ParquetRows parquet = ParquetRows.open(io, file)) {
        parquet.read(
            schema.columns(),
            rows,
            allocator,
            (vectors, positions, count) -> action.accept(new VectorSchemaRoot(vectors)));
      }
    }
  }

  /**
   * Passes each row as a list in the schema's order. Dates and times are {@code java.time} values,
   * binary is a {@link ByteBuffer}, and lists and maps are Java's own.
   */
  public void forEachRow(Consumer<List<@Nullable Object>> action) {
    List<NestedField> fields = schema().columns();
    try (BufferAllocator allocator = new RootAllocator()) {
      forEachBatch(
          allocator,
          batch -> {
            for (int row = 0; row < batch.getRowCount(); row++) {
              List<@Nullable Object> values = new ArrayList<>(fields.size());
              for (int column = 0; column < fields.size(); column++) {
                Object value = Cells.value(batch.getVector(column), row);
                values.add(external(fields.get(column).type(), value));
              }
              action.accept(values);
            }
          });
    }
  }

  private static @Nullable Object external(Type type, @Nullable Object value) {
    if (value == null) {
      return null;
    }
    return switch (type.typeId()) {
      case DATE -> DateTimeUtil.dateFromDays((Integer) value);
      case TIME -> DateTimeUtil.timeFromMicros((Long) value);
      case TIMESTAMP ->
          ((Types.TimestampType) type).shouldAdjustToUTC()
              ? DateTimeUtil.timestamptzFromMicros((Long) value)
              : DateTimeUtil.timestampFromMicros((Long) value);
      case LIST ->
          ((List<?>) value)
              .stream().map(element -> external(type.asListType().elementType(), element)).toList();
      case MAP -> {
        Map<@Nullable Object, @Nullable Object> entries = new LinkedHashMap<>();
        Types.MapType map = type.asMapType();
        ((Map<?, ?>) value)
            .forEach(
                (k, v) -> entries.put(external(map.keyType(), k), external(map.valueType(), v)));
        yield entries;
      }
      default -> value;
    };
  }
}
