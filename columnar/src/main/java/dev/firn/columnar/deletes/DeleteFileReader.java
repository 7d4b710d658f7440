package dev.firn.columnar.deletes;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.firn.catalog.FirnException;
import dev.firn.columnar.parquet.ParquetRowReader;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.Arrays;
import java.util.List;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.vector.BigIntVector;
import org.apache.arrow.vector.VarCharVector;
import org.apache.iceberg.DeleteFile;
import org.apache.iceberg.FileContent;
import org.apache.iceberg.FileFormat;
import org.apache.iceberg.MetadataColumns;
import org.apache.iceberg.io.FileIO;
import org.apache.iceberg.io.IOUtil;
import org.apache.iceberg.io.SeekableInputStream;
import org.apache.iceberg.types.Types.NestedField;
import org.apache.iceberg.util.ContentFileUtil;
import org.roaringbitmap.RoaringBitmap;

/** Reads which rows of a data file its deletion vector or position delete files remove. */
public final class DeleteFileReader {
  private static final List<NestedField> POSITION_DELETE =
      List.of(MetadataColumns.DELETE_FILE_PATH, MetadataColumns.DELETE_FILE_POS);

  private DeleteFileReader() {}

  public static RoaringBitmap readPositions(
      FileIO io, String dataFile, List<DeleteFile> deletes, BufferAllocator allocator) {
    RoaringBitmap rows = new RoaringBitmap();
    for (DeleteFile delete : deletes) {
      if (delete.content() == FileContent.EQUALITY_DELETES) {
        throw new FirnException.NeedsDecision(
            "Another engine wrote equality deletes (%s), which Firn does not apply. Compact the table with that engine."
                .formatted(delete.location()));
      }
      if (delete.format() == FileFormat.PUFFIN) {
        rows.or(readDeletionVector(io, delete));
      } else {
        addPositions(io, dataFile, delete, allocator, rows);
      }
    }
    return rows;
  }

  private static RoaringBitmap readDeletionVector(FileIO io, DeleteFile delete) {
    byte[] blob = new byte[Math.toIntExact(delete.contentSizeInBytes())];
    try (SeekableInputStream stream = io.newInputFile(delete).newStream()) {
      stream.seek(delete.contentOffset());
      IOUtil.readFully(stream, blob, 0, blob.length);
      return DeletionVectorCodec.decode(blob, delete);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  private static void addPositions(
      FileIO io,
      String dataFile,
      DeleteFile delete,
      BufferAllocator allocator,
      RoaringBitmap rows) {
    byte[] wanted = dataFile.getBytes(UTF_8);
    // Other engines write delete files that serve several data files.
    boolean shared = !ContentFileUtil.isFileScoped(delete);
    try (ParquetRowReader parquet = ParquetRowReader.open(io, delete)) {
      parquet.read(
          shared ? POSITION_DELETE : POSITION_DELETE.subList(1, 2),
          RoaringBitmap.bitmapOfRange(0, delete.recordCount()),
          allocator,
          (vectors, unused, count) -> {
            BigIntVector positions = (BigIntVector) vectors.get(vectors.size() - 1);
            for (int i = 0; i < count; i++) {
              if (!shared || Arrays.equals(((VarCharVector) vectors.get(0)).get(i), wanted)) {
                rows.add(Math.toIntExact(positions.get(i)));
              }
            }
          });
    }
  }
}
