package dev.firn.writer.internal.files;

import dev.firn.catalog.concurrent.Overlap;
import dev.firn.catalog.concurrent.ReadAhead;
import dev.firn.columnar.arrow.RowGatherer;
import dev.firn.columnar.arrow.Vectors;
import dev.firn.columnar.keys.KeyList;
import dev.firn.columnar.parquet.PageBuffers;
import dev.firn.columnar.parquet.ParquetRowWriter;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Queue;
import java.util.SortedMap;
import java.util.TreeMap;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.stream.IntStream;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.vector.FieldVector;
import org.apache.iceberg.DataFile;
import org.apache.iceberg.DataFiles;
import org.apache.iceberg.FileFormat;
import org.apache.iceberg.MetricsConfig;
import org.apache.iceberg.Schema;
import org.apache.iceberg.SortOrder;
import org.apache.iceberg.TableProperties;
import org.apache.iceberg.util.PropertyUtil;

/** Spreads rows over data files: by partition, and up to the target size. Not thread-safe. */
public final class PartitionedFileWriter implements AutoCloseable {
  /** Bounded, because a compaction holds the new position of each row in memory. */
  public static final int MAX_FILE_ROWS = 1 << 24;

  private static final long DEFAULT_ROW_GROUP_BYTES = 32L << 20;

  private static final int MAX_OPEN_FILES = 400;

  /** Closing a file uploads it, so small ones wait until so many can be closed side by side. */
  private static final int MAX_FULL_FILES = 64;

  private static final long MAX_FULL_BYTES = 16L << 20;

  /** Is told the file and position of each row. */
  @FunctionalInterface
  public interface PositionListener {
    void rowWritten(int row, int file, int position);
  }

  private record OpenFile(
      int number, int partition, ParquetRowWriter output, KeyOrder.Check order) {}

  private record FullFile(OpenFile file, long bytes) {}

  private final WriteLayout layout;
  private final Schema schema;
  private final UncommittedFiles newFiles;
  private final BufferAllocator allocator;
  private final PageBuffers scratch;
  private final RowPartitioner partitioner;
  private final KeyList keys = new KeyList();
  private final long fileBytes;
  private final long rowGroupBytes;
  private final Map<Integer, OpenFile> open = new LinkedHashMap<>(16, 0.75f, true);
  private final SortedMap<Integer, DataFile> finished = new TreeMap<>();

  /** The files that take no more rows, and lack only their footers. */
  private final List<FullFile> full = new ArrayList<>();

  private long fullBytes;

  /**
   * @param schema the layout's columns, and after them any others to be written
   */
  public PartitionedFileWriter(
      WriteLayout layout, Schema schema, UncommittedFiles newFiles, BufferAllocator allocator) {
    this.layout = layout;
    this.schema = schema;
    this.newFiles = newFiles;
    this.allocator = allocator;
    this.scratch = new PageBuffers(layout.properties());
    this.partitioner = new RowPartitioner(layout);
    this.fileBytes = layout.targetFileBytes();
    this.rowGroupBytes =
        PropertyUtil.propertyAsLong(
            layout.properties(),
            TableProperties.PARQUET_ROW_GROUP_SIZE_BYTES,
            DEFAULT_ROW_GROUP_BYTES);
  }

  public WriteLayout layout() {
    return layout;
  }

  /** Writes the first rows of sealed vectors. */
  public void write(List<FieldVector> vectors, int count) {
    write(vectors, IntStream.range(0, count).toArray(), (row, file, position) -> {});
  }

  /** Writes rows of sealed vectors in the given order, as far as their partitions allow. */
  public void write(List<FieldVector> vectors, int[] order, PositionListener listener) {
    try {
      arrangeAndWrite(vectors, order, listener);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  private void arrangeAndWrite(List<FieldVector> vectors, int[] order, PositionListener listener)
      throws IOException {
    int[] partitions = new int[order.length];
    int[] rows = order;
    if (layout.partitionSpec().isPartitioned()) {
      int[] unsorted =
          Arrays.stream(order).map(row -> partitioner.partitionOf(vectors, row)).toArray();
      int[] grouped = RowPartitioner.grouped(unsorted);
      Arrays.setAll(partitions, i -> unsorted[grouped[i]]);
      rows = Arrays.stream(grouped).map(i -> order[i]).toArray();
    }
    if (isIdentity(rows)) {
      writeRuns(vectors, rows, partitions, listener);
      return;
    }
    List<FieldVector> arranged = Vectors.create(schema.columns(), allocator);
    try {
      RowGatherer gather = new RowGatherer();
      Arrays.stream(rows).forEach(row -> gather.add(0, row));
      gather.copyAll(List.of(vectors), arranged, 0);
      Vectors.seal(arranged, rows.length);
      writeRuns(arranged, rows, partitions, listener);
    } finally {
      Vectors.close(arranged);
    }
  }

  /** Finishes the open files, and returns all by their numbers. */
  public List<DataFile> finish() {
    try {
      for (OpenFile file : List.copyOf(open.values())) {
        end(file);
      }
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
    finishFullFiles();
    return List.copyOf(finished.values());
  }

  @Override
  public void close() {
    scratch.close();
    List<OpenFile> unfinished = new ArrayList<>(open.values());
    full.forEach(each -> unfinished.add(each.file));
    open.clear();
    full.clear();
    // Each is closed whatever becomes of the others, or its handle and its buffer on disk would
    // stay.
    Queue<RuntimeException> failures = new ConcurrentLinkedQueue<>();
    Overlap.forEach(
        unfinished,
        file -> {
          try {
            file.output.close();
          } catch (IOException e) {
            failures.add(new UncheckedIOException(e));
          } catch (RuntimeException e) {
            failures.add(e);
          }
        });
    if (!failures.isEmpty()) {
      throw failures.remove();
    }
  }

  private void writeRuns(
      List<FieldVector> vectors, int[] rows, int[] partitions, PositionListener listener)
      throws IOException {
    // Steps are small against the target size, so that a file ends near it.
    long stepBytes = Math.min(fileBytes, rowGroupBytes) / 4;
    int from = 0;
    while (from < rows.length) {
      int count = 1;
      while (count < ParquetRowWriter.BATCH_ROWS
          && from + count < rows.length
          && partitions[from + count] == partitions[from]) {
        count++;
      }
      while (count > 1 && Vectors.bytes(vectors, from, from + count) > stepBytes) {
        count = (count + 1) / 2;
      }
      OpenFile file = fileFor(partitions[from]);
      int position = file.output.rows();
      file.output.write(vectors, from, from + count);
      file.order.add(vectors, from, from + count, keys);
      for (int i = 0; i < count; i++) {
        listener.rowWritten(rows[from + i], file.number, position + i);
      }
      if (file.output.bytes() >= fileBytes || file.output.rows() >= MAX_FILE_ROWS) {
        end(file);
      } else if (file.output.bufferedBytes() >= rowGroupBytes) {
        file.output.endRowGroup();
      }
      from += count;
    }
    boundMemory();
  }

  private void boundMemory() throws IOException {
    while (open.values().stream().mapToLong(file -> file.output.bufferedBytes()).sum()
        > rowGroupBytes) {
      Collections.max(open.values(), Comparator.comparingLong(file -> file.output.bufferedBytes()))
          .output
          .endRowGroup();
    }
  }

  private OpenFile fileFor(int partition) throws IOException {
    OpenFile file = open.get(partition);
    if (file == null) {
      if (open.size() == MAX_OPEN_FILES) {
        end(open.values().iterator().next());
      }
      ParquetRowWriter output = new ParquetRowWriter(newFiles.create(".parquet"), schema, scratch);
      int number = open.size() + full.size() + finished.size();
      file = new OpenFile(number, partition, output, layout.keyOrder().newCheck());
      open.put(partition, file);
    }
    return file;
  }

  /** Ends the last row group on this thread, since all files share the compressor. */
  private void end(OpenFile file) throws IOException {
    file.output.endRowGroup();
    long bytes = file.output.bytes();
    open.remove(file.partition);
    full.add(new FullFile(file, bytes));
    fullBytes += bytes;
    if (full.size() >= MAX_FULL_FILES || fullBytes >= MAX_FULL_BYTES) {
      finishFullFiles();
    }
  }

  private void finishFullFiles() {
    MetricsConfig metrics =
        MetricsConfig.from(layout.properties(), layout.schema(), SortOrder.unsorted());
    try (ReadAhead<ParquetRowWriter.WrittenFile> written =
        Overlap.readAhead(full, FullFile::bytes, each -> writeFooter(each.file, metrics))) {
      full.forEach(each -> finished.put(each.file.number, describe(each.file, written.next())));
    }
    full.clear();
    fullBytes = 0;
  }

  private static ParquetRowWriter.WrittenFile writeFooter(OpenFile file, MetricsConfig metrics) {
    try {
      return file.output.finish(metrics);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  private DataFile describe(OpenFile file, ParquetRowWriter.WrittenFile written) {
    DataFiles.Builder builder =
        DataFiles.builder(layout.partitionSpec())
            .withPath(written.location())
            .withFormat(FileFormat.PARQUET)
            .withFileSizeInBytes(written.bytes())
            .withMetrics(UuidBounds.hide(written.metrics(), layout))
            .withSortOrder(file.order.result())
            .withSplitOffsets(written.splitOffsets());
    if (layout.partitionSpec().isPartitioned()) {
      builder.withPartition(partitioner.partition(file.partition));
    }
    return builder.build();
  }

  private static boolean isIdentity(int[] rows) {
    for (int i = 0; i < rows.length; i++) {
      if (rows[i] != i) {
        return false;
      }
    }
    return true;
  }
}
