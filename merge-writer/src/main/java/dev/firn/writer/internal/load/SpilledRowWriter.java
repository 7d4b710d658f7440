package dev.firn.writer.internal.load;

import static dev.firn.columnar.parquet.ParquetRowWriter.BATCH_ROWS;

import dev.firn.columnar.arrow.SpilledBatch;
import dev.firn.columnar.arrow.Vectors;
import dev.firn.columnar.keys.KeyList;
import dev.firn.writer.internal.files.PartitionedFileWriter;
import dev.firn.writer.internal.files.RowPartitioner;
import dev.firn.writer.internal.files.WriteLayout;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.Arrays;
import java.util.List;
import java.util.stream.IntStream;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.vector.FieldVector;

/**
 * Writes spilled batches to data files. As many rows as fit in a buffer are sorted by partition and
 * key at a time, so that pages are full and their bounds narrow.
 */
public final class SpilledRowWriter {
  private static final long BUFFER_BYTES = 16L << 20;

  /** Sorting takes heap for each row, however narrow it is. */
  private static final int BUFFER_ROWS = 1 << 18;

  private SpilledRowWriter() {}

  /** The first rows of sealed vectors in key order, or as they are if there is no key. */
  public static int[] keyOrder(
      WriteLayout layout, List<FieldVector> vectors, int count, KeyList keys) {
    keys.clear();
    if (!layout.isKeyless()) {
      layout.keyEncoder().encodeAll(layout.keyVectors(vectors), null, count, keys);
    }
    return keys.isSorted() ? IntStream.range(0, count).toArray() : keys.sortedOrder();
  }

  static void write(
      List<SpilledBatch> batches,
      PartitionedFileWriter sink,
      BufferAllocator allocator,
      Runnable heartbeat) {
    if (batches.isEmpty()) {
      return;
    }
    List<FieldVector> read = Vectors.create(sink.layout().fields(), allocator);
    try (RowBuffer buffer = new RowBuffer(sink.layout().fields(), allocator)) {
      for (SpilledBatch batch : batches) {
        heartbeat.run();
        batch.readInto(read, allocator);
        buffer.add(read, read.get(0).getValueCount());
        if (buffer.bytes() >= BUFFER_BYTES || buffer.size() >= BUFFER_ROWS) {
          writeSorted(buffer, sink);
        }
      }
      writeSorted(buffer, sink);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    } finally {
      Vectors.close(read);
    }
  }

  private static void writeSorted(RowBuffer buffer, PartitionedFileWriter sink) {
    List<FieldVector> vectors = buffer.vectors();
    int[] byKey = keyOrder(sink.layout(), vectors, buffer.size(), new KeyList());
    RowPartitioner partitioner = new RowPartitioner(sink.layout());
    int[] partitions =
        Arrays.stream(byKey).map(row -> partitioner.partitionOf(vectors, row)).toArray();
    int[] order = Arrays.stream(RowPartitioner.grouped(partitions)).map(i -> byKey[i]).toArray();
    // The writer copies the rows that it is given, so it gets few at a time.
    for (int from = 0; from < order.length; from += BATCH_ROWS) {
      int[] slice = Arrays.copyOfRange(order, from, Math.min(order.length, from + BATCH_ROWS));
      sink.write(vectors, slice, (row, file, position) -> {});
    }
    buffer.clear();
  }
}
