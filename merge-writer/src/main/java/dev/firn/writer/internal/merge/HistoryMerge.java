package dev.firn.writer.internal.merge;

import static dev.firn.writer.internal.merge.ChangeFolder.NONE;

import dev.firn.columnar.arrow.VectorValues;
import dev.firn.columnar.batch.ChangeBatch;
import dev.firn.columnar.batch.ChangeBatch.Operation;
import dev.firn.columnar.keys.KeyList;
import dev.firn.columnar.keys.KeySet;
import dev.firn.writer.internal.files.LiveDataFile;
import dev.firn.writer.internal.files.MergeContext;
import dev.firn.writer.internal.files.PartitionedFileWriter;
import dev.firn.writer.internal.files.WriteLayout;
import dev.firn.writer.internal.merge.RowLocator.RowLocations;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.BitSet;
import java.util.List;
import java.util.function.IntUnaryOperator;
import java.util.function.ObjIntConsumer;
import java.util.stream.IntStream;
import org.apache.arrow.vector.TimeStampVector;

/**
 * Merges a change log into a history table, where a change ends a version and does not remove it.
 *
 * <p>Each change has its transaction's time in {@code _valid_from}, and those times rise from one
 * transaction to the next. The table's key ends with {@code _valid_to}, which is null in a change
 * and in a current version. So a change finds the current version as it would find a row in any
 * table. That version is deleted, and written again with its end. One that ends at the time at
 * which it began was never visible, and is not written.
 *
 * <p>Versions are numbered as in {@link ChangeFolder}.
 */
public final class HistoryMerge {
  private final MergeContext work;
  private final WriteLayout layout;
  private final ChangeLog log;
  private final HistoryColumns columns;

  /** For each row of the log, the version that it ends. */
  private final int[] ended;

  private HistoryMerge(MergeContext work, ChangeLog log) {
    this.work = work;
    this.layout = work.layout();
    this.log = log;
    this.columns = HistoryColumns.of(layout);
    this.ended = new int[log.size()];
  }

  static void run(MergeContext work, ChangeLog log, RowLocator locator) {
    HistoryMerge merge = new HistoryMerge(work, log);
    if (work.layout().isKeyless()) {
      merge.mergeByValue();
    } else {
      merge.mergeByKey(locator);
    }
  }

  /** Passes the file and the position of the current version of each key that has one. */
  public static void locateCurrent(
      MergeContext work, RowLocator locator, ChangeBatch keys, ObjIntConsumer<LiveDataFile> found) {
    RowLocations locations = locator.locate(work, new ChangeLog(List.of(keys)));
    for (int key = 0; key < locations.size(); key++) {
      LiveDataFile file = locations.file(key);
      if (file != null) {
        found.accept(file, locations.row(key));
      }
    }
  }

  private void mergeByKey(RowLocator locator) {
    KeyList keys = new KeyList();
    int[] keyOf = log.numberKeys(layout, keys);
    int[] sorted = IntStream.range(0, keys.size()).toArray();
    RowLocations old = locator.locate(work, keys, sorted, new PartitionHints(layout, log));
    int[] latest = new int[keys.size()];
    Arrays.setAll(latest, key -> old.file(key) == null ? NONE : ChangeFolder.stored(key));
    for (int row = 0; row < log.size(); row++) {
      ended[row] = latest[keyOf[row]];
      latest[keyOf[row]] = log.removes(row) ? NONE : row;
    }

    ChangeFolder fold = new ChangeFolder(log, layout, keyOf, old, new BitSet());
    writeEnded(keyOf, fold::earlier, old);
    int[] current = Arrays.stream(latest).filter(version -> version >= 0).toArray();
    int[] fileNumbers = new int[current.length];
    int[] positions = new int[current.length];
    List<LiveDataFile> files =
        write(
            new RowAssembler(work, log, fold::earlier, old),
            current,
            (row, file, position) -> {
              fileNumbers[row] = file;
              positions[row] = position;
            });
    RowLocations fresh = new RowLocations(keys.size());
    for (int i = 0; i < current.length; i++) {
      fresh.set(keyOf[current[i]], files.get(fileNumbers[i]), positions[i]);
    }
    old.deleteRows();
    locator.recordMoves(work, keys, old, fresh);
  }

  /** Without a key, a delete ends one version with equal values, the newest if it is in the log. */
  private void mergeByValue() {
    List<Integer> identifying = new ArrayList<>(columns.fieldIds().values());
    identifying.add(HistoryColumns.VALID_TO_ID);
    MergeContext matching = work.withKey(identifying);
    KeySet values = new KeySet();
    int[] valueOf = log.numberRows(matching.layout(), values);
    // Two stacks of rows for each value: its current versions, and its deletes of stored ones.
    int[] current = new int[values.keys().size()];
    Arrays.fill(current, NONE);
    int[] waiting = current.clone();
    int[] below = new int[log.size()];
    int[] net = new int[current.length];
    BitSet open = new BitSet();
    for (int row = 0; row < log.size(); row++) {
      int value = valueOf[row];
      if (!log.removes(row)) {
        ended[row] = NONE;
        below[row] = current[value];
        current[value] = row;
        open.set(row);
      } else if (current[value] != NONE) {
        ended[row] = current[value];
        open.clear(current[value]);
        current[value] = below[current[value]];
      } else {
        ended[row] = ChangeFolder.stored(row);
        below[row] = waiting[value];
        waiting[value] = row;
        net[value]--;
      }
    }

    RowLocations old = new RowLocations(log.size());
    KeylessMerge.delete(
        matching.onFiles(new PartitionHints(matching.layout(), log)::isPossible),
        values,
        net,
        (value, file, position) -> {
          old.set(waiting[value], file, position);
          waiting[value] = below[waiting[value]];
        });
    writeEnded(valueOf, row -> NONE, old);
    write(
        new RowAssembler(work, log, row -> NONE, old),
        open.stream().toArray(),
        (row, file, position) -> {});
  }

  /**
   * Writes the versions that the log ends. Each is made of a change that has only the end, and
   * lacks all other values, so that it takes them from the version.
   */
  private void writeEnded(int[] keyOf, IntUnaryOperator earlier, RowLocations old) {
    long[] storedStarts = storedStarts(old);
    int[] enders =
        IntStream.range(0, log.size())
            .filter(row -> ended[row] != NONE && startOf(ended[row], storedStarts) < timeOf(row))
            .mapToLong(row -> (long) keyOf[row] << Integer.SIZE | row)
            .sorted()
            .mapToInt(keyAndRow -> (int) keyAndRow)
            .toArray();
    if (enders.length == 0) {
      return;
    }
    try (ChangeBatch ends = new ChangeBatch(layout.fields(), work.allocator())) {
      int[] key = layout.isKeyless() ? new int[0] : layout.keyColumns();
      int[] lacking =
          IntStream.range(0, layout.rescuedColumn())
              .filter(column -> column != columns.validTo() && column != columns.toExact())
              .filter(column -> Arrays.stream(key).noneMatch(part -> part == column))
              .toArray();
      for (int row : enders) {
        addEnd(row, key, lacking, ends);
      }
      ends.seal();
      List<ChangeBatch> batches = new ArrayList<>(log.batches());
      batches.add(ends);
      int first = log.size();
      RowAssembler assembler =
          new RowAssembler(
              work,
              new ChangeLog(batches),
              row -> row < first ? earlier.applyAsInt(row) : ended[enders[row - first]],
              old);
      assembler.expectSuccessiveVersions();
      write(
          assembler,
          IntStream.range(first, first + enders.length).toArray(),
          (row, file, position) -> {});
    }
  }

  private void addEnd(int row, int[] key, int[] lacking, ChangeBatch ends) {
    ChangeBatch batch = log.batch(row);
    int at = log.rowInBatch(row);
    for (int column : key) {
      VectorValues.copy(batch.vector(column), at, ends.vector(column), ends.size());
      String text = batch.rescuedText(column, at);
      if (text != null) {
        ends.rescue(column, text);
      }
    }
    for (int column : lacking) {
      ends.markAbsent(column);
    }
    VectorValues.setLong(ends.vector(columns.validTo()), ends.size(), timeOf(row));
    VectorValues.copy(
        batch.vector(columns.fromExact()), at, ends.vector(columns.toExact()), ends.size());
    ends.endRow(Operation.INSERT);
  }

  /** When each stored version began. A transaction that was spilled has stored some of its own. */
  private long[] storedStarts(RowLocations old) {
    long[] starts = new long[old.size()];
    try (StoredRowFetcher stored = new StoredRowFetcher(work, old)) {
      TimeStampVector times = (TimeStampVector) stored.vectors().get(columns.validFrom());
      stored.forEach(
          IntStream.range(0, old.size()).filter(stored::exists).toArray(),
          columns.validFrom(),
          key -> {
            int row = stored.row(key);
            starts[key] = times.isNull(row) ? Long.MIN_VALUE : times.get(row);
          });
    }
    return starts;
  }

  private long startOf(int version, long[] storedStarts) {
    return version >= 0 ? timeOf(version) : storedStarts[ChangeFolder.stored(version)];
  }

  private long timeOf(int row) {
    return ((TimeStampVector) log.batch(row).vector(columns.validFrom())).get(log.rowInBatch(row));
  }

  private List<LiveDataFile> write(
      RowAssembler assembler, int[] rows, PartitionedFileWriter.PositionListener listener) {
    try (assembler;
        PartitionedFileWriter sink = work.newWriter()) {
      assembler.write(rows, sink, listener);
      return work.files().addAll(sink.finish());
    }
  }
}
