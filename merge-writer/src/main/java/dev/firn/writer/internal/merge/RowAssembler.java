package dev.firn.writer.internal.merge;

import static dev.firn.columnar.parquet.ParquetRowWriter.BATCH_ROWS;
import static dev.firn.writer.internal.merge.ChangeFolder.NONE;

import dev.firn.columnar.arrow.RowGatherer;
import dev.firn.columnar.arrow.VectorValues;
import dev.firn.columnar.arrow.Vectors;
import dev.firn.columnar.batch.CellPatches;
import dev.firn.columnar.batch.ChangeBatch;
import dev.firn.columnar.batch.JsonPatch;
import dev.firn.columnar.batch.JsonPatcher;
import dev.firn.columnar.batch.MissingRowException;
import dev.firn.writer.internal.files.MergeContext;
import dev.firn.writer.internal.files.MergeStats;
import dev.firn.writer.internal.files.PartitionedFileWriter;
import dev.firn.writer.internal.files.PartitionedFileWriter.PositionListener;
import dev.firn.writer.internal.files.RowPartitioner;
import dev.firn.writer.internal.files.WriteLayout;
import dev.firn.writer.internal.merge.RowLocator.RowLocations;
import dev.firn.writer.spec.TableSpec.MergeRule;
import java.util.ArrayDeque;
import java.util.Arrays;
import java.util.BitSet;
import java.util.Deque;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.IntUnaryOperator;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.arrow.vector.BaseFixedWidthVector;
import org.apache.arrow.vector.FieldVector;
import org.apache.arrow.vector.VarCharVector;
import org.apache.iceberg.types.Type;
import org.apache.iceberg.types.Types.NestedField;
import org.jspecify.annotations.Nullable;

/** Builds whole rows from changes, taking what a change lacks from the versions before it. */
final class RowAssembler implements AutoCloseable {
  private static final long SLICE_BYTES = 8L << 20;

  private final WriteLayout layout;
  private final ChangeLog log;
  private final IntUnaryOperator earlier;
  private final StoredRowFetcher stored;
  private final List<FieldVector> output;
  private final RowGatherer ownValues = new RowGatherer();
  private final RowGatherer mixedValues = new RowGatherer();
  private final int deletedColumn;
  private final boolean nullKeepsValue;

  /** The columns whose value may come from another version. */
  private final BitSet inherited = new BitSet();

  private final BitSet patchedColumns = new BitSet();

  /** The patches that lie between each row of a slice and its source, by column and row. */
  private final CellPatches pendingPatches = new CellPatches();

  /** One column's patched texts, by row of the slice. */
  private final VarCharVector patched;

  /** The patched texts that are rescued, by row of the slice and column's name. */
  private final Map<Integer, Map<String, String>> patchedRescues = new HashMap<>();

  /** The cells of a slice that go on from the row before them, by column and row. */
  private final Map<Integer, BitSet> continued = new HashMap<>();

  private final MergeStats stats;
  private boolean successive;

  /** The text of the cell before, if patches have made it. */
  private @Nullable String lastPatched;

  /**
   * @param earlier gives the version before a row of the log, as {@link ChangeFolder} numbers them
   */
  RowAssembler(MergeContext work, ChangeLog log, IntUnaryOperator earlier, RowLocations locations) {
    this.layout = work.layout();
    this.log = log;
    this.earlier = earlier;
    this.stored = new StoredRowFetcher(work, locations);
    try {
      this.output = Vectors.create(layout.fields(), work.allocator());
    } catch (RuntimeException e) {
      stored.close();
      throw e;
    }
    this.patched = new VarCharVector("patched", work.allocator());
    this.stats = work.stats();
    this.deletedColumn = layout.deletedColumn();
    this.nullKeepsValue = layout.nullKeepsValue();
    log.batches().forEach(batch -> patchedColumns.or(batch.patches().columns()));
    log.batches().forEach(batch -> inherited.or(batch.absentColumns()));
    if (nullKeepsValue || deletedColumn >= 0) {
      inherited.set(0, layout.rescuedColumn());
      Arrays.stream(layout.keyColumns()).forEach(inherited::clear);
    }
    IntStream.range(0, layout.rescuedColumn())
        .filter(column -> layout.isEventLog() || layout.isMetadataColumn(column))
        .forEach(inherited::clear);
  }

  /**
   * Says that the rows to write lack all values, and stand for versions, of which each key's are
   * together and in order. A version then goes on from the one before, and not from the first, or a
   * row with many changes would cost their square.
   */
  void expectSuccessiveVersions() {
    successive = true;
  }

  /** Writes the given rows of the log. The listener is given their indexes in the array. */
  void write(int[] rows, PartitionedFileWriter sink, PositionListener listener) {
    int[] order = byPartition(rows);
    long logBytes = 1 + log.batches().stream().mapToLong(ChangeBatch::estimatedBytes).sum();
    int sliceRows = (int) Math.max(1, Math.min(BATCH_ROWS, SLICE_BYTES * log.size() / logBytes));
    int from = 0;
    while (from < rows.length) {
      int first = from;
      int[] slice = new int[Math.min(sliceRows, rows.length - from)];
      Arrays.setAll(slice, i -> rows[order[first + i]]);
      if (!assemble(slice)) {
        sliceRows = Math.max(1, slice.length / 4);
        continue;
      }
      sink.write(
          output,
          IntStream.range(0, slice.length).toArray(),
          (row, file, position) -> listener.rowWritten(order[first + row], file, position));
      from += slice.length;
    }
  }

  @Override
  public void close() {
    Vectors.close(output);
    patched.close();
    stored.close();
  }

  /**
   * Only a guess where a partition's column is absent; the file writer partitions the assembled
   * rows again.
   */
  private int[] byPartition(int[] rows) {
    if (layout.partitionSpec().isUnpartitioned()) {
      return IntStream.range(0, rows.length).toArray();
    }
    RowPartitioner partitioner = new RowPartitioner(layout);
    // In the log's order, since the order of keys would miss the cache at every row.
    BitSet wanted = new BitSet(log.size());
    Arrays.stream(rows).forEach(wanted::set);
    int[] partitions = new int[log.size()];
    for (int row = wanted.nextSetBit(0); row >= 0; row = wanted.nextSetBit(row + 1)) {
      partitions[row] = partitioner.partitionOf(log.batch(row).vectors(), log.rowInBatch(row));
    }
    int[] ofRows = new int[rows.length];
    Arrays.setAll(ofRows, i -> partitions[rows[i]]);
    return RowPartitioner.grouped(ofRows);
  }

  /** Returns false if the stored values of so many rows do not fit in memory. */
  private boolean assemble(int[] rows) {
    Vectors.reset(output);
    pendingPatches.clear();
    patchedRescues.clear();
    continued.clear();
    stored.clear();
    int[][] sources = new int[layout.rescuedColumn()][];
    for (int column = 0; column < sources.length; column++) {
      sources[column] =
          inherited.get(column) && column != deletedColumn ? sources(rows, column) : rows;
    }
    if (!stored.fetch(rows.length == 1) || (successive && rows.length > 1 && isTooLarge(sources))) {
      return false;
    }
    ownValues.clear();
    for (int row : rows) {
      ownValues.add(log.batchNumber(row), log.rowInBatch(row));
    }
    for (int column = 0; column < sources.length; column++) {
      if (column == deletedColumn) {
        for (int i = 0; i < rows.length; i++) {
          VectorValues.set(output.get(column), i, log.removes(rows[i]));
        }
      } else {
        (inherited.get(column) ? gather(rows, sources[column], column) : ownValues)
            .copy(versionsOf(column), output.get(column), 0);
      }
    }
    if (layout.storesRescued()) {
      for (int i = 0; i < rows.length; i++) {
        assembleRescued(sources, i);
      }
    }
    Vectors.seal(output, rows.length);
    return true;
  }

  /** Many versions may repeat one large value, which the log and the files have only once. */
  private boolean isTooLarge(int[][] sources) {
    long bytes = 0;
    for (int column = 0; column < sources.length; column++) {
      if (output.get(column) instanceof BaseFixedWidthVector) {
        continue;
      }
      for (int version : sources[column]) {
        if (version >= 0) {
          int row = log.rowInBatch(version);
          bytes += Vectors.bytes(log.batch(version).vector(column), row, row + 1);
        } else if (version != NONE) {
          int row = storedRow(version);
          bytes += Vectors.bytes(stored.vectors().get(column), row, row + 1);
        }
      }
    }
    return bytes > 2 * SLICE_BYTES;
  }

  /** A column of each batch of the log, and then of the stored rows, then its patched texts. */
  private FieldVector[] versionsOf(int column) {
    return Stream.concat(
            log.batches().stream().map(batch -> batch.vector(column)),
            Stream.of(stored.vectors().get(column), patched))
        .toArray(FieldVector[]::new);
  }

  private RowGatherer gather(int[] rows, int[] versions, int column) {
    mixedValues.clear();
    patched.reset();
    for (int i = 0; i < rows.length; i++) {
      if (versions[i] < NONE && stored.isDeleted(storedRow(versions[i])) && isRevived(rows[i])) {
        versions[i] = withoutOldRow(column);
      }
      int version = versions[i];
      if (patchedColumns.get(column) && patch(i, version, column)) {
        versions[i] = NONE;
      } else if (version >= 0) {
        mixedValues.add(log.batchNumber(version), log.rowInBatch(version));
      } else if (version == NONE) {
        mixedValues.addNull();
      } else {
        mixedValues.add(log.batches().size(), storedRow(version));
      }
    }
    return mixedValues;
  }

  /** Gathers a cell's patched value, unless its patches leave the version's as it is. */
  private boolean patch(int i, int version, int column) {
    List<JsonPatch> patches = pendingPatches.of(column, i);
    BitSet goingOn = continued.get(column);
    String before = goingOn != null && goingOn.get(i) ? lastPatched : null;
    lastPatched = null;
    if (patches.isEmpty() && before == null) {
      return false;
    }
    NestedField field = layout.fields().get(column);
    String text = rescuedText(version, column);
    boolean inColumn = text == null && field.type().typeId() == Type.TypeID.STRING;
    if (before != null) {
      text = before;
    } else if (inColumn && version != NONE) {
      FieldVector vector =
          version >= 0 ? log.batch(version).vector(column) : stored.vectors().get(column);
      text =
          (String)
              VectorValues.get(vector, version >= 0 ? log.rowInBatch(version) : storedRow(version));
    }
    String result = patches.isEmpty() ? before : JsonPatcher.patched(text, patches).orElse(before);
    lastPatched = result;
    if (result == null) {
      return false;
    }
    if (inColumn) {
      VectorValues.set(patched, i, result);
      mixedValues.add(log.batches().size() + 1, i);
    } else {
      patchedRescues.computeIfAbsent(i, unused -> new LinkedHashMap<>()).put(field.name(), result);
      mixedValues.addNull();
    }
    return true;
  }

  /** The version that has each row's value of a column. */
  private int[] sources(int[] rows, int column) {
    int[] versions = new int[rows.length];
    Deque<List<JsonPatch>> met = new ArrayDeque<>();
    for (int i = 0; i < rows.length; i++) {
      int version = rows[i];
      int previous = successive && i > 0 ? earlier.applyAsInt(rows[i - 1]) : NONE;
      while (version >= 0 && lacks(version, column)) {
        if (version == previous) {
          continued.computeIfAbsent(column, unused -> new BitSet()).set(i);
          version = versions[i - 1];
          break;
        }
        if (patchedColumns.get(column) && !log.removes(version)) {
          met.push(log.batch(version).patches().of(column, log.rowInBatch(version)));
        }
        int before = earlier.applyAsInt(version);
        // A row that comes back after a delete starts afresh.
        boolean reborn = before >= 0 && log.removes(before) && !log.removes(version);
        version = reborn ? NONE : before;
      }
      while (!met.isEmpty()) {
        for (JsonPatch patch : met.pop()) {
          pendingPatches.add(column, i, patch);
        }
      }
      if (version < NONE && stored.exists(ChangeFolder.stored(version))) {
        stored.request(ChangeFolder.stored(version), column);
      } else if (version < 0) {
        version = withoutOldRow(column);
      }
      versions[i] = version;
    }
    return versions;
  }

  /** The version for a value that a change lacks, when no row came before the change. */
  private int withoutOldRow(int column) {
    if (!nullKeepsValue) {
      String name = layout.fields().get(column).name();
      if (!layout.has(MergeRule.MISSING_ROWS) || layout.has(MergeRule.KNOWN_VALUES)) {
        throw new MissingRowException(
            "an update keeps the column %s of a row that the lake does not have".formatted(name));
      }
      stats.recordUnknownColumn(name);
    }
    return NONE;
  }

  /** Whether the log gave the row a new state, even if it deleted the row again afterwards. */
  private boolean isRevived(int row) {
    int version = row;
    while (version >= 0 && log.removes(version)) {
      version = earlier.applyAsInt(version);
    }
    return version >= 0;
  }

  private boolean lacks(int version, int column) {
    ChangeBatch batch = log.batch(version);
    int row = log.rowInBatch(version);
    return log.removes(version)
        || batch.isAbsent(column, row)
        || (nullKeepsValue
            && batch.vector(column).isNull(row)
            && rescuedText(version, column) == null);
  }

  /** Each column's rescued text comes from the same version as its value. */
  private void assembleRescued(int[][] sources, int i) {
    Map<String, String> texts = patchedRescues.isEmpty() ? null : patchedRescues.get(i);
    for (int column = 0; column < sources.length; column++) {
      String text = rescuedText(sources[column][i], column);
      if (text != null) {
        texts = texts == null ? new LinkedHashMap<>() : texts;
        texts.put(layout.fields().get(column).name(), text);
      }
    }
    VectorValues.set(output.get(layout.rescuedColumn()), i, texts);
  }

  private @Nullable String rescuedText(int version, int column) {
    if (version >= 0) {
      return log.batch(version).rescuedText(column, log.rowInBatch(version));
    }
    if (version == NONE) {
      return null;
    }
    FieldVector rescued = stored.vectors().get(layout.rescuedColumn());
    return VectorValues.rescuedText(
        rescued, storedRow(version), layout.fields().get(column).name());
  }

  private int storedRow(int version) {
    return stored.row(ChangeFolder.stored(version));
  }
}
