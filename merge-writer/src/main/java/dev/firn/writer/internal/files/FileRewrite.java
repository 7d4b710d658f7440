package dev.firn.writer.internal.files;

import dev.firn.catalog.concurrent.Overlap;
import dev.firn.catalog.concurrent.ReadAhead;
import dev.firn.columnar.arrow.GrowableBytes;
import dev.firn.columnar.arrow.VectorValues;
import dev.firn.columnar.keys.BatchKeyEncoder;
import dev.firn.columnar.keys.ExternalRowSorter;
import dev.firn.columnar.keys.ExternalRowSorter.SortBudget;
import dev.firn.columnar.keys.KeyEncoder;
import dev.firn.columnar.parquet.ParquetRowReader;
import dev.firn.writer.spec.TableSpec;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CancellationException;
import java.util.function.BooleanSupplier;
import java.util.function.IntToLongFunction;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.vector.FieldVector;
import org.apache.iceberg.DataFile;
import org.apache.iceberg.Schema;
import org.apache.iceberg.io.FileIO;
import org.apache.iceberg.types.Types.NestedField;
import org.jspecify.annotations.Nullable;
import org.roaringbitmap.RoaringBitmap;

/**
 * Writes the live rows of some data files again, in key order and with their lineage. It may run on
 * any one thread.
 */
public final class FileRewrite {
  private static final long SORT_BYTES = 48L << 20;

  /** About what opening a file fetches: its footer, or all of a small file. */
  private static final long OPEN_FILE_BYTES = 512 << 10;

  /**
   * Some rows of a file, whose keys all start with something from {@code lower} to {@code upper}.
   */
  @SuppressWarnings("ArrayRecordComponent") // never compared as a whole
  public record Input(
      DataFile file, @Nullable RowLineage lineage, RoaringBitmap rows, byte[] lower, byte[] upper) {
    static Input of(LiveDataFile file, MergeContext work) {
      GrowableBytes lower = new GrowableBytes();
      GrowableBytes upper = new GrowableBytes();
      KeyEncoder keys = work.layout().keyEncoder();
      keys.encodeBounds(file.bounds(keys.fields()), lower, upper);
      upper.put(0xff);
      return new Input(
          file.file(),
          work.layout().keepsLineage() ? file.lineage() : null,
          work.liveRows(file),
          Arrays.copyOf(lower.array(), lower.size()),
          Arrays.copyOf(upper.array(), upper.size()));
    }
  }

  /**
   * Is told the new file and position of each row. Rows are numbered through the inputs, in their
   * order.
   */
  @FunctionalInterface
  public interface MoveListener {
    void moved(long row, int file, int position);
  }

  private final WriteLayout layout;
  private final FileIO io;
  private final Path spillFolder;
  private final List<Input> inputs;
  private final boolean purging;
  private final String writer;
  private final long memoryBytes;
  private long rowsRead;

  /** Takes the files' rows as they are now. */
  public FileRewrite(MergeContext work, List<LiveDataFile> files, Path spillFolder) {
    this.layout = work.layout();
    this.purging =
        layout.storesRescued() && layout.properties().containsKey(TableSpec.PURGE_PENDING);
    this.io = work.io();
    List<String> writers = files.stream().map(LiveDataFile::writerId).distinct().toList();
    this.writer = writers.size() == 1 ? writers.get(0) : "";
    this.spillFolder = spillFolder;
    this.memoryBytes = memoryFor(files);
    Stream<Input> all =
        Overlap.map(
            files.stream().sorted(Comparator.comparingLong(LiveDataFile::sequence)).toList(),
            file -> Input.of(file, work))
            .stream();
    this.inputs =
        (layout.hasOrder()
                ? all.sorted(Comparator.comparing(Input::lower, Arrays::compareUnsigned))
                : all)
            .toList();
  }

  /** Rewrites files on the calling thread, as part of the pending commit. */
  public static List<DataFile> now(MergeContext work, List<LiveDataFile> files, Path spillFolder) {
    return now(work, files, spillFolder, () -> {});
  }

  /** The same with a heartbeat, which is called for each batch and may throw to end the work. */
  static List<DataFile> now(
      MergeContext work, List<LiveDataFile> files, Path spillFolder, Runnable heartbeat) {
    BooleanSupplier cancelled =
        () -> {
          heartbeat.run();
          return false;
        };
    return new FileRewrite(work, files, spillFolder)
        .run(work.newFiles(), work.allocator(), cancelled, (row, file, position) -> {});
  }

  /** About how much memory a rewrite of these files holds, for their rows and for sorting them. */
  static long memoryFor(List<LiveDataFile> files) {
    return Math.min(
        2 * SORT_BYTES,
        OPEN_FILE_BYTES + 8 * files.stream().mapToLong(LiveDataFile::liveBytes).sum());
  }

  public long memoryBytes() {
    return memoryBytes;
  }

  public List<Input> inputs() {
    return inputs;
  }

  /** Returns the new files, by their numbers. */
  public List<DataFile> run(
      UncommittedFiles newFiles,
      BufferAllocator allocator,
      BooleanSupplier cancelled,
      MoveListener moves) {
    Schema schema = layout.keepsLineage() ? RowLineage.addTo(layout.schema()) : layout.schema();
    List<NestedField> fields = schema.columns();
    try (PartitionedFileWriter sink =
            new PartitionedFileWriter(layout, schema, newFiles.writtenBy(writer), allocator);
        ExternalRowSorter sorter =
            new ExternalRowSorter(
                fields,
                new BatchKeyEncoder(fields, layout.keyEncoder().fields()),
                new SortBudget(allocator, SORT_BYTES, spillFolder));
        ReadAhead<ParquetRowReader> readers =
            Overlap.readAhead(
                inputs, input -> OPEN_FILE_BYTES, input -> ParquetRowReader.open(io, input.file))) {
      for (List<Input> overlapping : overlapping()) {
        // A file that Firn wrote in key order, and that overlaps no other, needs no sorting.
        boolean sorted =
            !layout.hasOrder()
                || (overlapping.size() == 1
                    && UncommittedFiles.isWrittenByFirn(overlapping.get(0).file.location())
                    && layout.keyOrder().allows(overlapping.get(0).file));
        for (Input input : overlapping) {
          try (ParquetRowReader parquet = readers.next()) {
            parquet.read(
                fields,
                input.rows,
                allocator,
                (vectors, positions, count) -> {
                  stopIf(cancelled);
                  long first = rowsRead;
                  rowsRead += count;
                  if (input.lineage != null) {
                    input.lineage.fill(vectors, positions, count);
                  }
                  if (purging) {
                    purgeRescuedValues(vectors, count);
                  }
                  if (sorted) {
                    write(sink, vectors, count, row -> first + row, moves);
                  } else {
                    sorter.add(vectors, count, row -> first + row);
                  }
                });
          }
        }
        sorter.drain(
            (vectors, tags, count) -> {
              stopIf(cancelled);
              write(sink, vectors, count, tags::get, moves);
            });
      }
      return sink.finish();
    }
  }

  /**
   * Drops the rescued texts of columns that are gone, or that a masked one has replaced under its
   * name.
   */
  private void purgeRescuedValues(List<FieldVector> vectors, int count) {
    Set<Integer> ids = RescueTracker.storedFieldIds(layout.properties());
    Set<String> names =
        layout.fields().stream()
            .filter(field -> ids.contains(field.fieldId()))
            .map(NestedField::name)
            .collect(Collectors.toSet());
    FieldVector rescued = vectors.get(layout.rescuedColumn());
    List<Map<?, ?>> rows = new ArrayList<>();
    for (int row = 0; row < count; row++) {
      rows.add(VectorValues.get(rescued, row) instanceof Map<?, ?> texts ? texts : new HashMap<>());
    }
    rescued.reset();
    for (int row = 0; row < count; row++) {
      rows.get(row).keySet().retainAll(names);
      VectorValues.set(rescued, row, rows.get(row).isEmpty() ? null : rows.get(row));
    }
    rescued.setValueCount(count);
  }

  private List<List<Input>> overlapping() {
    List<List<Input>> groups = new ArrayList<>();
    byte[] upper = {};
    for (Input input : inputs) {
      if (groups.isEmpty() || Arrays.compareUnsigned(input.lower, upper) > 0) {
        groups.add(new ArrayList<>());
      }
      groups.get(groups.size() - 1).add(input);
      upper = Arrays.compareUnsigned(input.upper, upper) > 0 ? input.upper : upper;
    }
    return groups;
  }

  private static void write(
      PartitionedFileWriter sink,
      List<FieldVector> vectors,
      int count,
      IntToLongFunction number,
      MoveListener moves) {
    sink.write(
        vectors,
        IntStream.range(0, count).toArray(),
        (row, file, position) -> moves.moved(number.applyAsLong(row), file, position));
  }

  private static void stopIf(BooleanSupplier cancelled) {
    if (cancelled.getAsBoolean()) {
      throw new CancellationException();
    }
  }
}
