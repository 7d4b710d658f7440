package dev.firn.writer.table;

import dev.firn.catalog.table.Manifests;
import dev.firn.columnar.arrow.VectorValues;
import dev.firn.columnar.parquet.ParquetRowReader;
import dev.firn.writer.internal.files.LiveDataFile;
import dev.firn.writer.internal.files.TableFiles;
import dev.firn.writer.spec.TableSpec;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.function.Consumer;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.iceberg.ContentFile;
import org.apache.iceberg.ManifestFile;
import org.apache.iceberg.Snapshot;
import org.apache.iceberg.Table;
import org.apache.iceberg.types.Types.NestedField;
import org.jspecify.annotations.Nullable;
import org.roaringbitmap.RoaringBitmap;

/** Reads what a table has stored in one column. */
public final class StoredColumnReader {
  /**
   * What a row has for a column.
   *
   * @param value in Iceberg's internal form
   * @param rescued the exact text, if the column cannot hold it
   */
  public record Cell(@Nullable Object value, @Nullable String rescued) {}

  private StoredColumnReader() {}

  /** Passes the cells of the table's present rows that have a rescued text. */
  public static void forEachRescued(
      Table table, NestedField field, BufferAllocator allocator, Consumer<Cell> action) {
    NestedField rescued = table.schema().asStruct().field(TableSpec.RESCUED);
    if (rescued == null) {
      return;
    }
    for (LiveDataFile file : TableFiles.of(table).live()) {
      try (ParquetRowReader parquet = ParquetRowReader.open(table.io(), file.file())) {
        RoaringBitmap rows = new RoaringBitmap();
        parquet.read(
            List.of(rescued),
            file.liveRowPositions(table.io(), allocator),
            allocator,
            (vectors, positions, count) -> {
              for (int row = 0; row < count; row++) {
                if (VectorValues.rescuedText(vectors.get(0), row, field.name()) != null) {
                  rows.add(positions[row]);
                }
              }
            });
        parquet.read(
            List.of(field, rescued),
            rows,
            allocator,
            (vectors, positions, count) -> {
              for (int row = 0; row < count; row++) {
                String text = VectorValues.rescuedText(vectors.get(1), row, field.name());
                action.accept(new Cell(VectorValues.get(vectors.get(0), row), text));
              }
            });
      }
    }
  }

  /**
   * Passes every value that is not null in the files of any snapshot that is kept, deleted or not.
   * The change feed may yet have to give each of them.
   */
  public static void forEachRetainedValue(
      Table table, NestedField field, BufferAllocator allocator, Consumer<Object> action) {
    Set<String> seen = new HashSet<>();
    for (Snapshot snapshot : table.snapshots()) {
      for (ManifestFile manifest : snapshot.dataManifests(table.io())) {
        if (!seen.add(manifest.path())) {
          continue;
        }
        for (ContentFile<?> file : Manifests.liveFiles(manifest, table.io(), table.specs())) {
          if (seen.add(file.location())) {
            forEachValue(table, file, field, allocator, action);
          }
        }
      }
    }
  }

  private static void forEachValue(
      Table table,
      ContentFile<?> file,
      NestedField field,
      BufferAllocator allocator,
      Consumer<Object> action) {
    try (ParquetRowReader parquet = ParquetRowReader.open(table.io(), file)) {
      parquet.read(
          List.of(field),
          RoaringBitmap.bitmapOfRange(0, file.recordCount()),
          allocator,
          (vectors, positions, count) -> {
            for (int row = 0; row < count; row++) {
              Object value = VectorValues.get(vectors.get(0), row);
              if (value != null) {
                action.accept(value);
              }
            }
          });
    }
  }
}
