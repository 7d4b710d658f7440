package dev.firn.writer.internal.files;

import dev.firn.catalog.concurrent.Overlap;
import dev.firn.catalog.concurrent.ParallelTasks;
import dev.firn.catalog.failure.Failures;
import dev.firn.columnar.arrow.SpillFile;
import dev.firn.columnar.keys.KeyEncoder;
import dev.firn.columnar.keys.KeyList;
import dev.firn.columnar.keys.MultisetDifference;
import dev.firn.columnar.parquet.ParquetRowReader;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CancellationException;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.arrow.vector.FieldVector;
import org.apache.arrow.vector.complex.ListVector;
import org.apache.iceberg.types.Types.NestedField;
import org.jspecify.annotations.Nullable;
import org.roaringbitmap.RoaringBitmap;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Compares the rows that a commit removes with those that it adds. Each file is read once, from
 * start to end. Every column counts, with the rescued values, except the metadata columns.
 */
final class RowComparison {
  private static final Logger LOG = LoggerFactory.getLogger(RowComparison.class);

  /** Each holds a row group in the heap. */
  private static final long MAX_THREADS =
      Math.min(Runtime.getRuntime().availableProcessors(), Runtime.getRuntime().maxMemory() >> 28);

  /** Many small tables are compared at once, so each gets few threads. */
  private static final long BYTES_PER_THREAD = 128L << 20;

  private static final long BATCH_BYTES = 16L << 20;

  private static final long MAX_BITMAP_BYTES = Runtime.getRuntime().maxMemory() / 8;

  /** The rows that a commit removes from one file, or adds with it. */
  static final class FileRows {
    private final LiveDataFile file;
    private final boolean removed;
    private final Supplier<RoaringBitmap> positions;
    private final RoaringBitmap differing = new RoaringBitmap();

    /** How many were compared. None, if the file cannot be read. */
    private long compared;

    FileRows(LiveDataFile file, boolean removed, Supplier<RoaringBitmap> positions) {
      this.file = file;
      this.removed = removed;
      this.positions = positions;
    }

    LiveDataFile file() {
      return file;
    }

    /** The rows that have no equal on the other side. Empty if the file cannot be read. */
    RoaringBitmap differing() {
      return differing;
    }

    long equalRows() {
      return compared - differing.getLongCardinality();
    }
  }

  private final String table;
  private final MergeContext work;
  private final List<FileRows> parts;
  private final Path folder;
  private final Runnable heartbeat;

  /** The columns to compare, and last the rescued values. */
  private final List<NestedField> fields;

  private final KeyEncoder encoder;
  private long differingRows;
  private volatile @Nullable IOException diskFailure;
  private volatile @Nullable String readFailure;

  RowComparison(
      String table,
      MergeContext work,
      List<FileRows> removed,
      List<FileRows> added,
      Path folder,
      Runnable heartbeat) {
    this.table = table;
    this.work = work;
    this.parts = Stream.concat(removed.stream(), added.stream()).toList();
    this.folder = folder;
    this.heartbeat = heartbeat;
    WriteLayout layout = work.layout();
    this.fields =
        IntStream.range(0, layout.fields().size())
            .filter(column -> !layout.isMetadataColumn(column))
            .mapToObj(layout.fields()::get)
            .toList();
    // Files from before a change of key may have nulls in its columns.
    this.encoder =
        new KeyEncoder(
            fields.stream().limit(fields.size() - 1L).map(NestedField::asOptional).toList());
  }

  /**
   * Fills in each file's differing rows.
   *
   * @param rows about how many there are on both sides together
   * @return false if the machine has too little disk or memory for it
   */
  boolean run(long rows) {
    long diskBytes = rows * MultisetDifference.BYTES_PER_ROW;
    // The key indexes and the open commits of other tables need room too.
    if (diskBytes > SpillFile.usableBytes(folder) * 0.8) {
      LOG.warn(
          "{} is written whole: finding its unchanged rows takes {} MB, which cache-dir lacks.",
          table,
          1 + (diskBytes >> 20));
      return false;
    }
    try (MultisetDifference difference = new MultisetDifference(folder, rows)) {
      readAll(difference);
      return difference.forEachUnpaired(() -> hasMemory(rows), this::markDiffering);
    } catch (IOException e) {
      LOG.warn(
          "{} is written whole: finding its unchanged rows failed in cache-dir: {}",
          table,
          Failures.describe(e));
      return false;
    }
  }

  private void readAll(MultisetDifference difference) throws IOException {
    long bytes = parts.stream().mapToLong(part -> part.file.file().fileSizeInBytes()).sum();
    ParallelTasks.forEach(
        batches(),
        (int) Math.max(1, Math.min(MAX_THREADS, bytes / BYTES_PER_THREAD)),
        batch -> Overlap.forEach(batch, this::sizeOf, index -> readIfPossible(index, difference)));
    IOException failure = diskFailure;
    if (failure != null) {
      throw failure;
    }
    if (readFailure != null) {
      LOG.warn("The copy of {} replaces old files that cannot be read: {}", table, readFailure);
      difference.ignore(tag -> partOf(tag).compared == 0);
    }
  }

  /** The parts' numbers, with small files together, so that their requests overlap. */
  private List<List<Integer>> batches() {
    List<List<Integer>> batches = new ArrayList<>();
    long bytes = 0;
    for (int index = 0; index < parts.size(); index++) {
      if (batches.isEmpty() || bytes + sizeOf(index) > BATCH_BYTES) {
        batches.add(new ArrayList<>());
        bytes = 0;
      }
      batches.get(batches.size() - 1).add(index);
      bytes += sizeOf(index);
    }
    return batches;
  }

  private long sizeOf(int index) {
    return parts.get(index).file.file().fileSizeInBytes();
  }

  /** A new copy is also the remedy for a file that is damaged or lost, so that must not fail it. */
  private void readIfPossible(int index, MultisetDifference difference) {
    heartbeat.run();
    try {
      if (diskFailure == null) {
        read(index, difference);
      }
    } catch (RuntimeException e) {
      if (!parts.get(index).removed || e instanceof CancellationException) {
        throw e;
      }
      readFailure = Failures.describe(e);
    }
  }

  private void read(int index, MultisetDifference difference) {
    FileRows part = parts.get(index);
    RoaringBitmap rows = part.positions.get();
    KeyList encoded = new KeyList();
    try (ParquetRowReader parquet = work.open(part.file)) {
      parquet.read(
          fields,
          rows,
          work.allocator(),
          (vectors, positions, count) -> {
            heartbeat.run();
            encoded.clear();
            encode(vectors, count, encoded);
            try {
              difference.add(
                  part.removed, encoded, row -> (long) index << Integer.SIZE | positions[row]);
            } catch (IOException e) {
              diskFailure = e;
            }
          });
    }
    part.compared = rows.getLongCardinality();
  }

  /**
   * The encoder takes rescued values by their columns' names, in whatever order they are stored.
   * Their number tells a row apart that has one under a name that no column has any more.
   */
  private void encode(List<FieldVector> vectors, int count, KeyList encoded) {
    ListVector rescued = (ListVector) vectors.get(vectors.size() - 1);
    for (int row = 0; row < count; row++) {
      encoder.encode(vectors, rescued, row, encoded.bytes());
      encoded
          .bytes()
          .putIntLe(
              rescued.isNull(row)
                  ? 0
                  : rescued.getElementEndIndex(row) - rescued.getElementStartIndex(row));
      encoded.endKey();
    }
  }

  private void markDiffering(long tag) {
    partOf(tag).differing.add((int) tag);
    differingRows++;
  }

  private FileRows partOf(long tag) {
    return parts.get((int) (tag >>> Integer.SIZE));
  }

  /** A bitmap takes two bytes for each row that it has, or one bit for each row of its file. */
  private boolean hasMemory(long rows) {
    heartbeat.run();
    if (Math.min(2 * differingRows, rows / Byte.SIZE) <= MAX_BITMAP_BYTES) {
      return true;
    }
    LOG.info("{} is written whole: too many of its rows differ to keep track of.", table);
    return false;
  }
}
