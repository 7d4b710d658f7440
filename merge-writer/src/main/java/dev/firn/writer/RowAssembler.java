package dev.firn.writer;

import dev.firn.feed.internal.Gather;
import java.util.stream.Stream;
import dev.firn.feed.internal.Cells;
import dev.firn.feed.internal.Vectors;
import dev.firn.writer.internal.parquet.ParquetOutput;
import java.io.IOException;
import java.util.Arrays;
import java.util.BitSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.function.IntUnaryOperator;
import java.util.stream.IntStream;
import org.apache.arrow.vector.FieldVector;
import org.jspecify.annotations.Nullable;

/** Builds whole rows from changes, taking what a change lacks from the versions before it. */
final class RowAssembler implements AutoCloseable {
  private static final long SLICE_BYTES = 8L << 20;

  private final Layout layout;
  private final ChangeLog log;
  private final IntUnaryOperator earlier;
  private final StoredRows stored;
  private final List<FieldVector> output;
  private final Gather own = new Gather();
private final Gather mixed = new Gather();
private final int deletedColumn;
  private final boolean nullKeepsValue;

  /** The columns whose value may come from another version. */
  private final BitSet inherited = new BitSet();

  /**
   * @param earlier gives the version before a row of the log, as {@link Fold} numbers them
   */
  RowAssembler(Workspace work, ChangeLog log, IntUnaryOperator earlier, RowFinder.Places places) {
    this.layout = work.layout();
    this.log = log;
    this.earlier = earlier;
    this.stored = new StoredRows(work, places);
    try {
      this.output = Vectors.create(layout.fields(), work.allocator());
    } catch (RuntimeException e) {
      stored.close();
      throw e;
    }
    this.deletedColumn = layout.deletedColumn();
    this.nullKeepsValue = layout.shape().rules().contains(TableShape.Rule.NULL_KEEPS_VALUE);
    log.batches().forEach(batch -> inherited.or(batch.absentColumns()));
    if (!layout.shape().rules().isEmpty()) {
      inherited.set(0, layout.rescuedColumn());
      Arrays.stream(layout.keyColumns()).forEach(inherited::clear); }
IntStream.range(0, layout.rescuedColumn()).filter(column -> layout.isEventLog() || layout.isStamp(column)).forEach(inherited::clear);
  }

  /** Writes the given rows of the log. The placement sees their indexes in the array. */
  void write(int[] rows, DataFileSink sink, DataFileSink.Placement placement) throws IOException {
    int[] order = byPartition(rows);
    long logBytes = 1 + log.batches().stream().mapToLong(ChangeBatch::bytes).sum();
    int sliceRows =
        (int) Math.max(1, Math.min(ParquetOutput.PAGE_ROWS, SLICE_BYTES * log.size() / logBytes));
    int from = 0;
    while (from < rows.length) {
      int first = from;
      int[] slice = new int[Math.min(sliceRows, rows.length - from)];
      Arrays.setAll(slice, i -> rows[order[first + i]]);
      try {
        assemble(slice);
      } catch (StoredRows.TooLarge e) {
        sliceRows = Math.max(1, slice.length / 4);
        continue;
      }
      sink.write(
          output,
          IntStream.range(0, slice.length).toArray(),
          (row, file, position) -> placement.placed(order[first + row], file, position));
      from += slice.length;
    }
  }

  @Override
  public void close() {
    Vectors.close(output);
    stored.close();
  }

  /** Only a guess where a partition's column is absent; the sink has the last word. */
  private int[] byPartition(int[] rows) {
    if (layout.spec().isUnpartitioned()) {
      return IntStream.range(0, rows.length).toArray();
    }
    Partitioner partitioner = new Partitioner(layout);
    return Partitioner.grouped(
        Arrays.stream(rows)
            .map(row -> partitioner.partitionOf(log.batch(row).vectors(), log.rowInBatch(row)))
            .toArray());
  }

  private void assemble(int[] rows) {
    Vectors.reset(output);
    stored.clear();
    int[][] sources = new int[layout.rescuedColumn()][];
    for (int column = 0; column < sources.length; column++) {
      sources[column] =
          inherited.get(column) && column != deletedColumn ? sources(rows, column) : rows;
    }
    stored.fetch(rows.length == 1); own.clear(); for (int row : rows) { own.add(log.batchNumber(row), log.rowInBatch(row)); }
    for (int column = 0; column < sources.length; column++) {
      if (column == deletedColumn) {
        for (int i = 0; i < rows.length; i++) {
          Cells.set(output.get(column), i, log.removes(rows[i]));
        }
      } else { (inherited.get(column) ? gather(rows, sources[column], column) : own).copy(versionsOf(column), output.get(column), 0); }
    }
    if (layout.storesRescued()) {
      for (int i = 0; i < rows.length; i++) {
        assembleRescued(sources, i);
      }
    }
    Vectors.seal(output, rows.length);
  }

  /** A column of each batch of the log, and last of the stored rows. */
private FieldVector[] versionsOf(int column) { return Stream.concat(log.batches().stream().map(batch -> batch.vector(column)), Stream.of(stored.vectors().get(column))).toArray(FieldVector[]::new); }

private Gather gather(int[] rows, int[] versions, int column) { mixed.clear();
for (int i = 0; i < rows.length; i++) { int version = versions[i];
 if (version >= 0) { mixed.add(log.batchNumber(version), log.rowInBatch(version)); }
 else if (version == Fold.NONE) { mixed.addNull(); }
 else { int row = stored.row(Fold.stored(version));
   if (isStoredAsDeleted(row) && isRevived(rows[i])) { versions[i] = withoutOldRow(column); mixed.addNull(); } else { mixed.add(log.batches().size(), row); } } }
return mixed; }

  /** The version that has each row's value of a column. */
  private int[] sources(int[] rows, int column) {
    int[] versions = new int[rows.length];
    for (int i = 0; i < rows.length; i++) {
      int version = rows[i];
      while (version >= 0 && lacks(version, column)) {
        int before = earlier.applyAsInt(version);
        // A row that comes back after a delete starts afresh.
        boolean reborn = before >= 0 && log.removes(before) && !log.removes(version);
        version = reborn ? Fold.NONE : before;
      }
      if (version < Fold.NONE && stored.exists(Fold.stored(version))) {
        stored.want(Fold.stored(version), column);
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
      throw new MissingRowException(
          "an update keeps the column %s of a row that the lake does not have"
              .formatted(layout.fields().get(column).name()));
    }
    return Fold.NONE;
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

  private boolean isStoredAsDeleted(int row) {
    return deletedColumn >= 0
        && Objects.equals(Cells.value(stored.vectors().get(deletedColumn), row), true);
  }

  /** Each column's rescued text comes from the same version as its value. */
  private void assembleRescued(int[][] sources, int i) {
    Map<String, String> texts = null;
    for (int column = 0; column < sources.length; column++) {
      String text = rescuedText(sources[column][i], column);
      if (text != null) {
        texts = texts == null ? new LinkedHashMap<>() : texts;
        texts.put(layout.fields().get(column).name(), text);
      }
    }
    Cells.set(output.get(layout.rescuedColumn()), i, texts);
  }

  private @Nullable String rescuedText(int version, int column) {
    Object texts = null;
    if (version >= 0 && log.batch(version).rescuedColumns().get(column)) {
      texts = Cells.value(log.batch(version).rescued(), log.rowInBatch(version));
    } else if (version < Fold.NONE) {
      texts =
          Cells.value(
              stored.vectors().get(layout.rescuedColumn()), stored.row(Fold.stored(version)));
    }
    return texts instanceof Map<?, ?> map
        ? (String) map.get(layout.fields().get(column).name())
        : null;
  }
}
