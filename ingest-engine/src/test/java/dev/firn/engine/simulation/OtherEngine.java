package dev.firn.engine.simulation;

import dev.firn.columnar.arrow.VectorValues;
import dev.firn.columnar.arrow.Vectors;
import dev.firn.columnar.parquet.PageBuffers;
import dev.firn.columnar.parquet.ParquetRowWriter;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.List;
import java.util.UUID;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.memory.RootAllocator;
import org.apache.arrow.vector.FieldVector;
import org.apache.iceberg.ContentFile;
import org.apache.iceberg.DataFile;
import org.apache.iceberg.DataFiles;
import org.apache.iceberg.DeleteFile;
import org.apache.iceberg.MetricsConfig;
import org.apache.iceberg.RewriteFiles;
import org.apache.iceberg.Table;

/** Maintains a table through Iceberg's own operations, as Trino would. */
final class OtherEngine {
  private OtherEngine() {}

  /** Rewrites every file into one, with the rows in another order. */
  static void compact(Table table, SnapshotReader reader) {
    if (table.currentSnapshot() == null) {
      return;
    }
    long head = table.currentSnapshot().snapshotId();
    SnapshotReader.Content content = reader.known(head);
    if (content.rows().isEmpty()) {
      return;
    }
    RewriteFiles rewrite = table.newRewrite().validateFromSnapshot(head);
    for (ContentFile<?> file : content.files()) {
      if (file instanceof DataFile data) {
        rewrite.deleteFile(data);
      } else {
        rewrite.deleteFile((DeleteFile) file);
      }
    }
    rewrite.addFile(writeReversed(table, content.rows())).commit();
  }

  /** Keeps only the head of each branch, and deletes the files that no head needs. */
  static void expire(Table table) {
    table.expireSnapshots().expireOlderThan(Long.MAX_VALUE).retainLast(1).commit();
  }

  /** Iceberg's own Parquet writer needs more of Hadoop than the engine ships with. */
  private static DataFile writeReversed(Table table, List<List<Object>> rows) {
    String location = table.locationProvider().newDataLocation(UUID.randomUUID() + ".parquet");
    try (BufferAllocator allocator = new RootAllocator();
        PageBuffers scratch = new PageBuffers(table.properties());
        ParquetRowWriter output =
            new ParquetRowWriter(table.io().newOutputFile(location), table.schema(), scratch)) {
      List<FieldVector> vectors = Vectors.create(table.schema().columns(), allocator);
      for (int row = 0; row < rows.size(); row++) {
        for (int column = 0; column < vectors.size(); column++) {
          VectorValues.set(vectors.get(column), row, rows.get(rows.size() - 1 - row).get(column));
        }
      }
      Vectors.seal(vectors, rows.size());
      output.write(vectors, 0, rows.size());
      Vectors.close(vectors);
      ParquetRowWriter.WrittenFile written = output.finish(MetricsConfig.forTable(table));
      return DataFiles.builder(table.spec())
          .withPath(location)
          .withFileSizeInBytes(written.bytes())
          .withMetrics(written.metrics())
          .build();
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }
}
