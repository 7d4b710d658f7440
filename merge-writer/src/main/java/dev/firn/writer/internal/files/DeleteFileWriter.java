package dev.firn.writer.internal.files;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.firn.catalog.concurrent.Overlap;
import dev.firn.columnar.arrow.Vectors;
import dev.firn.columnar.deletes.DeletionVectorCodec;
import dev.firn.columnar.parquet.PageBuffers;
import dev.firn.columnar.parquet.ParquetRowWriter;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.Iterator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.apache.arrow.vector.BigIntVector;
import org.apache.arrow.vector.FieldVector;
import org.apache.arrow.vector.VarCharVector;
import org.apache.iceberg.DataFile;
import org.apache.iceberg.DeleteFile;
import org.apache.iceberg.FileFormat;
import org.apache.iceberg.FileMetadata;
import org.apache.iceberg.MetadataColumns;
import org.apache.iceberg.MetricsConfig;
import org.apache.iceberg.Schema;
import org.apache.iceberg.TableMetadata;
import org.apache.iceberg.puffin.Blob;
import org.apache.iceberg.puffin.BlobMetadata;
import org.apache.iceberg.puffin.Puffin;
import org.apache.iceberg.puffin.PuffinWriter;
import org.apache.iceberg.puffin.StandardBlobTypes;
import org.roaringbitmap.BatchIterator;
import org.roaringbitmap.RoaringBitmap;

/** Writes all the deleted rows of each changed data file anew, so that it has one delete file. */
public final class DeleteFileWriter {
  private static final Schema POSITION_DELETE =
      new Schema(MetadataColumns.DELETE_FILE_PATH, MetadataColumns.DELETE_FILE_POS);

  private static final String CARDINALITY = "cardinality";

  /** Each row holds the data file's path, and many files are written at once. */
  private static final int BATCH_ROWS = 1536;

  private DeleteFileWriter() {}

  /** Returns the new delete files by data file. A data file with no row left is removed instead. */
  public static Map<String, DeleteFile> write(MergeContext work, TableMetadata table) {
    Map<LiveDataFile, RoaringBitmap> deleted = new LinkedHashMap<>();
    Map<String, DeleteFile> written = new HashMap<>();
    List<LiveDataFile> changed = new ArrayList<>();
    for (LiveDataFile file : work.files().live()) {
      DeleteFile adopted = file.adopted();
      if (adopted != null) {
        written.put(file.location(), adopted);
      } else if (file.hasNewDeletes()) {
        changed.add(file);
      }
    }
    Iterator<RoaringBitmap> bitmaps = Overlap.map(changed, work::deletedRows).iterator();
    for (LiveDataFile file : changed) {
      RoaringBitmap rows = bitmaps.next();
      if (rows.getLongCardinality() == file.file().recordCount()) {
        work.files().remove(file);
      } else {
        deleted.put(file, rows);
      }
    }
    List<DeleteFile> deletes =
        table.formatVersion() >= 3
            ? writeDeletionVectors(work, table, deleted)
            : Overlap.map(
                deleted.entrySet(),
                each -> writePositionDeletes(work, table, each.getKey().file(), each.getValue()));
    deletes.forEach(delete -> written.put(delete.referencedDataFile(), delete));
    return written;
  }

  private static List<DeleteFile> writeDeletionVectors(
      MergeContext work, TableMetadata table, Map<LiveDataFile, RoaringBitmap> deleted) {
    if (deleted.isEmpty()) {
      return List.of();
    }
    Map<DataFile, BlobMetadata> blobs = new LinkedHashMap<>();
    PuffinWriter writer =
        Puffin.write(work.newFiles().create("-deletes.puffin")).createdBy("Firn").build();
    try (writer) {
      deleted.forEach((file, rows) -> blobs.put(file.file(), writer.write(blob(file, rows))));
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
    List<DeleteFile> vectors = new ArrayList<>();
    blobs.forEach(
        (file, blob) ->
            vectors.add(
                deletesOf(file, table)
                    .withFormat(FileFormat.PUFFIN)
                    .withPath(writer.location())
                    .withFileSizeInBytes(writer.fileSize())
                    .withContentOffset(blob.offset())
                    .withContentSizeInBytes(blob.length())
                    .withRecordCount(Long.parseLong(blob.properties().get(CARDINALITY)))
                    .build()));
    return vectors;
  }

  private static Blob blob(LiveDataFile file, RoaringBitmap rows) {
    long inherited = -1;
    return new Blob(
        StandardBlobTypes.DV_V1,
        List.of(MetadataColumns.ROW_POSITION.fieldId()),
        inherited,
        inherited,
        DeletionVectorCodec.encode(rows),
        null,
        Map.of(
            "referenced-data-file",
            file.location(),
            CARDINALITY,
            Long.toString(rows.getLongCardinality())));
  }

  private static FileMetadata.Builder deletesOf(DataFile file, TableMetadata table) {
    return FileMetadata.deleteFileBuilder(table.spec(file.specId()))
        .ofPositionDeletes()
        .withPartition(file.partition())
        .withReferencedDataFile(file.location());
  }

  private static DeleteFile writePositionDeletes(
      MergeContext work, TableMetadata table, DataFile file, RoaringBitmap rows) {
    List<FieldVector> vectors = Vectors.create(POSITION_DELETE.columns(), work.allocator());
    try (PageBuffers scratch = new PageBuffers(work.layout().properties());
        ParquetRowWriter output =
            new ParquetRowWriter(
                work.newFiles().create("-deletes.parquet"), POSITION_DELETE, scratch)) {
      byte[] path = file.location().getBytes(UTF_8);
      int[] positions = new int[BATCH_ROWS];
      for (BatchIterator batches = rows.getBatchIterator(); batches.hasNext(); ) {
        int count = batches.nextBatch(positions);
        Vectors.reset(vectors);
        for (int i = 0; i < count; i++) {
          ((VarCharVector) vectors.get(0)).setSafe(i, path);
          ((BigIntVector) vectors.get(1)).setSafe(i, positions[i]);
        }
        Vectors.seal(vectors, count);
        output.write(vectors, 0, count);
      }
      ParquetRowWriter.WrittenFile written = output.finish(MetricsConfig.forPositionDelete());
      return deletesOf(file, table)
          .withPath(written.location())
          .withFormat(FileFormat.PARQUET)
          .withFileSizeInBytes(written.bytes())
          .withMetrics(written.metrics())
          .withSplitOffsets(written.splitOffsets())
          .build();
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    } finally {
      Vectors.close(vectors);
    }
  }
}
