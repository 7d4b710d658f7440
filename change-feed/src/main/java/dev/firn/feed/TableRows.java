package dev.firn.feed;

import dev.firn.catalog.FirnException;
import dev.firn.columnar.deletes.DeleteFileReader;
import dev.firn.columnar.parquet.MultiFileReader;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.List;
import java.util.function.Consumer;
import java.util.stream.StreamSupport;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.vector.VectorSchemaRoot;
import org.apache.iceberg.DataFile;
import org.apache.iceberg.FileScanTask;
import org.apache.iceberg.Schema;
import org.apache.iceberg.Table;
import org.apache.iceberg.TableScan;
import org.apache.iceberg.io.CloseableIterable;
import org.apache.iceberg.io.FileIO;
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
    return of(table, table.newScan());
  }

  /**
   * The rows at a snapshot, under the schema that the table had then.
   *
   * @throws FirnException.NeedsDecision if the snapshot has expired
   */
  public static TableRows at(Table table, long snapshotId) {
    return of(
        table, table.newScan().useSnapshot(Snapshots.require(table, snapshotId).snapshotId()));
  }

  private static TableRows of(Table table, TableScan scan) {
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
    MultiFileReader.readOnce(
        io,
        files,
        task -> new MultiFileReader.Selection(task.file(), schema.columns(), allRows(task.file())),
        (task, parquet) -> {
          DataFile file = task.file();
          RoaringBitmap rows = allRows(file);
          rows.andNot(
              DeleteFileReader.readPositions(io, file.location(), task.deletes(), allocator));
          parquet.read(
              schema.columns(),
              rows,
              allocator,
              (vectors, positions, count) -> action.accept(new VectorSchemaRoot(vectors)));
        });
  }

  /**
   * Passes each row as a list in the schema's order. Dates and times are {@code java.time} values,
   * binary is a {@link java.nio.ByteBuffer}, and lists and maps are Java's own.
   */
  public void forEachRow(Consumer<List<@Nullable Object>> action) {
    JavaRows.forEach(schema, this::forEachBatch, action);
  }

  private static RoaringBitmap allRows(DataFile file) {
    return RoaringBitmap.bitmapOfRange(0, file.recordCount());
  }
}
