package dev.firn.writer.internal.statistics;

import static org.apache.iceberg.puffin.StandardBlobTypes.APACHE_DATASKETCHES_THETA_V1;

import dev.firn.writer.internal.files.ReferencedFiles;
import dev.firn.writer.internal.files.UncommittedFiles;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.UUID;
import org.apache.datasketches.theta.CompactSketch;
import org.apache.iceberg.GenericBlobMetadata;
import org.apache.iceberg.GenericStatisticsFile;
import org.apache.iceberg.StatisticsFile;
import org.apache.iceberg.TableMetadata;
import org.apache.iceberg.exceptions.NotFoundException;
import org.apache.iceberg.inmemory.InMemoryInputFile;
import org.apache.iceberg.io.FileIO;
import org.apache.iceberg.puffin.Blob;
import org.apache.iceberg.puffin.BlobMetadata;
import org.apache.iceberg.puffin.Puffin;
import org.apache.iceberg.puffin.PuffinCompressionCodec;
import org.apache.iceberg.puffin.PuffinReader;
import org.apache.iceberg.puffin.PuffinWriter;
import org.apache.iceberg.util.ByteBuffers;
import org.apache.iceberg.util.Pair;

/** Reads and writes Puffin files of Theta sketches, each in one request. */
public final class SketchFile {
  private static final String NDV = "ndv";

  /** In a count that is unfinished: the first file of its sequence number that was not read. */
  private static final String NEXT_FILE = "firn.next-file";

  /** Another engine's file may hold far more than sketches. */
  private static final int MAX_BYTES = 64 << 20;

  /** A sketch of the files before a cursor. */
  public record Column(ColumnSketch sketch, FileCursor next) {}

  private SketchFile() {}

  /** Whether Firn wrote the file for this table. */
  public static boolean isOwn(String location, TableMetadata table) {
    return ReferencedFiles.fileName(location).startsWith(UncommittedFiles.prefix(table));
  }

  /**
   * Writes a new file into the table's metadata folder.
   *
   * @param columns by field id
   * @param rows no count is greater, unless this is 0
   */
  public static StatisticsFile write(
      FileIO io, TableMetadata table, long snapshotId, Map<Integer, Column> columns, long rows) {
    String location =
        "%s/metadata/%s%s.stats"
            .formatted(table.location(), UncommittedFiles.prefix(table), UUID.randomUUID());
    try (PuffinWriter writer = Puffin.write(io.newOutputFile(location)).createdBy("Firn").build()) {
      new TreeMap<>(columns)
          .forEach((id, column) -> writer.add(blob(id, column, snapshotId, rows)));
      writer.finish();
      return new GenericStatisticsFile(
          snapshotId,
          location,
          writer.fileSize(),
          writer.footerSize(),
          GenericBlobMetadata.from(writer.writtenBlobsMetadata()));
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  /** The sketches by field id. None if the file is gone or damaged: they can be made again. */
  public static Map<Integer, Column> read(FileIO io, String location) {
    byte[] content;
    try (InputStream stream = io.newInputFile(location).newStream()) {
      content = stream.readNBytes(MAX_BYTES);
    } catch (NotFoundException gone) {
      return Map.of();
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
    try (PuffinReader reader = Puffin.read(new InMemoryInputFile(content)).build()) {
      List<BlobMetadata> sketches =
          reader.fileMetadata().blobs().stream()
              .filter(blob -> isSketch(blob.type(), blob.inputFields()))
              .toList();
      Map<Integer, Column> columns = new HashMap<>();
      for (Pair<BlobMetadata, ByteBuffer> blob : reader.readAll(sketches)) {
        long sequence = blob.first().sequenceNumber();
        String next = blob.first().properties().get(NEXT_FILE);
        columns.put(
            blob.first().inputFields().get(0),
            new Column(
                new ColumnSketch(ByteBuffers.toByteArray(blob.second())),
                next == null ? FileCursor.after(sequence) : new FileCursor(sequence, next)));
      }
      return columns;
    } catch (IOException | RuntimeException damaged) {
      return Map.of();
    }
  }

  static boolean isSketch(String blobType, List<Integer> fieldIds) {
    return blobType.equals(APACHE_DATASKETCHES_THETA_V1) && fieldIds.size() == 1;
  }

  /** Hashes do not compress. */
  private static Blob blob(int fieldId, Column column, long snapshotId, long rows) {
    CompactSketch sketch = column.sketch.result();
    String ndv = Long.toString(Math.min(Math.round(sketch.getEstimate()), cap(rows)));
    boolean whole = column.next.name().isEmpty();
    return new Blob(
        APACHE_DATASKETCHES_THETA_V1,
        List.of(fieldId),
        snapshotId,
        whole ? column.next.sequence() - 1 : column.next.sequence(),
        ByteBuffer.wrap(sketch.toByteArray()),
        PuffinCompressionCodec.NONE,
        whole ? Map.of(NDV, ndv) : Map.of(NDV, ndv, NEXT_FILE, column.next.name()));
  }

  private static long cap(long rows) {
    return rows > 0 ? rows : Long.MAX_VALUE;
  }
}
