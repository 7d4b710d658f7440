package dev.firn.columnar.keys;

import static java.util.Objects.requireNonNull;

import dev.firn.columnar.arrow.RowGatherer;
import dev.firn.columnar.arrow.SpillFile;
import dev.firn.columnar.arrow.Vectors;
import it.unimi.dsi.fastutil.longs.LongArrayList;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.PriorityQueue;
import java.util.function.Consumer;
import java.util.function.IntToLongFunction;
import java.util.stream.Stream;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.vector.BigIntVector;
import org.apache.arrow.vector.FieldVector;
import org.apache.iceberg.types.Types;
import org.apache.iceberg.types.Types.NestedField;
import org.jspecify.annotations.Nullable;

/**
 * Sorts any number of rows by key, in bounded memory: what does not fit goes to local disk in
 * sorted runs, which are then merged. Rows with equal keys keep their order, and come out in one
 * batch. Each row carries a number of the caller's, its tag. Not thread-safe.
 */
public final class ExternalRowSorter implements AutoCloseable {
  private static final int BATCH_ROWS = 16_384;
  private static final long BATCH_BYTES = 2L << 20;

  /** The heap that sorting a row takes, apart from its key. */
  private static final int SORT_BYTES_PER_ROW = 24;

  /** Takes rows in order. The vectors are valid only during the call. */
  @FunctionalInterface
  public interface Receiver {
    void accept(List<FieldVector> vectors, BigIntVector tags, int count);
  }

  /** The memory that a sorter may use, and the folder to which it spills the rest. */
  public record SortBudget(BufferAllocator allocator, long maxBytes, Path spillFolder) {
    private long currentBytes() {
      return Vectors.shareOf(allocator, maxBytes);
    }
  }

  /** Sorted batches on disk. */
  private static final class SortedRun {
    private final LongArrayList starts = new LongArrayList();
    private long largestBatch;
  }

  private final List<NestedField> fields;
  private final BatchKeyEncoder rowKeys;
  private final SortBudget budget;
  private final List<FieldVector> buffer;
  private final KeyList keys = new KeyList();
  private final RowGatherer gather = new RowGatherer();
  private List<SortedRun> runs = new ArrayList<>();
  private @Nullable SpillFile file;

  public ExternalRowSorter(List<NestedField> fields, BatchKeyEncoder rowKeys, SortBudget budget) {
    this.fields =
        Stream.concat(
                fields.stream(), Stream.of(NestedField.required(-1, "tag", Types.LongType.get())))
            .toList();
    this.rowKeys = rowKeys;
    this.budget = budget;
    this.buffer = Vectors.create(this.fields, budget.allocator);
  }

  /** Adds the first {@code count} rows of sealed vectors, which stay the caller's. */
  public void add(List<FieldVector> vectors, int count, IntToLongFunction tag) {
    int at = keys.size();
    gather.clear();
    for (int row = 0; row < count; row++) {
      gather.add(0, row);
      tags(buffer).setSafe(at + row, tag.applyAsLong(row));
    }
    gather.copyAll(List.of(vectors), values(buffer), at);
    rowKeys.encodeAll(vectors, count, keys);
    Vectors.seal(buffer, keys.size());
    long heap = keys.bytes().size() + (long) SORT_BYTES_PER_ROW * keys.size();
    if (heap + Vectors.bytes(buffer, 0, keys.size()) > budget.currentBytes()) {
      runs.add(writeRun(this::sortBuffer));
    }
  }

  /** Passes every row, and leaves the sorter empty. */
  public void drain(Receiver receiver) {
    Consumer<List<FieldVector>> output =
        batch -> receiver.accept(values(batch), tags(batch), tags(batch).getValueCount());
    if (runs.isEmpty()) {
      sortBuffer(output);
      return;
    }
    runs.add(writeRun(this::sortBuffer));
    for (List<List<SortedRun>> groups = mergeGroups(); groups.size() > 1; groups = mergeGroups()) {
      runs =
          new ArrayList<>(
              groups.stream().map(group -> writeRun(out -> merge(group, out))).toList());
    }
    merge(runs, output);
    runs.clear();
    closeFile();
  }

  @Override
  public void close() {
    Vectors.close(buffer);
    closeFile();
  }

  private void sortBuffer(Consumer<List<FieldVector>> output) {
    int[] order = keys.sortedOrder();
    long batchRows =
        Math.max(
            1,
            Math.min(
                BATCH_ROWS,
                BATCH_BYTES * order.length / (1 + Vectors.bytes(buffer, 0, order.length))));
    List<FieldVector> batch = Vectors.create(fields, budget.allocator);
    try {
      gather.clear();
      for (int i = 0; i < order.length; i++) {
        gather.add(0, order[i]);
        if (i + 1 == order.length
            || (gather.size() >= batchRows && keys.compare(order[i], keys, order[i + 1]) != 0)) {
          gather.copyAll(List.of(buffer), batch, 0);
          emit(batch, gather.size(), output);
          gather.clear();
        }
      }
    } finally {
      Vectors.close(batch);
    }
    Vectors.reset(buffer);
    keys.clear();
  }

  private SortedRun writeRun(Consumer<Consumer<List<FieldVector>>> batches) {
    SortedRun run = new SortedRun();
    batches.accept(
        batch -> {
          try {
            file = file == null ? new SpillFile(budget.spillFolder) : file;
            run.starts.add(file.append(batch));
          } catch (IOException e) {
            throw new UncheckedIOException(e);
          }
          run.largestBatch =
              Math.max(run.largestBatch, Vectors.bytes(batch, 0, tags(batch).getValueCount()));
        });
    return run;
  }

  /** Groups neighbouring runs, so that one batch from each run of a group fits in memory. */
  private List<List<SortedRun>> mergeGroups() {
    List<List<SortedRun>> groups = new ArrayList<>();
    List<SortedRun> group = List.of();
    long bytes = 0;
    for (SortedRun run : runs) {
      bytes += run.largestBatch;
      if (group.isEmpty() || (group.size() > 1 && bytes > budget.currentBytes())) {
        group = new ArrayList<>();
        groups.add(group);
        bytes = run.largestBatch;
      }
      group.add(run);
    }
    return groups;
  }

  private void merge(List<SortedRun> group, Consumer<List<FieldVector>> output) {
    List<RunCursor> cursors = new ArrayList<>();
    List<FieldVector> batch = Vectors.create(fields, budget.allocator);
    try {
      PriorityQueue<RunCursor> queue = new PriorityQueue<>();
      for (SortedRun run : group) {
        RunCursor cursor = new RunCursor(run, cursors.size());
        cursors.add(cursor);
        if (cursor.load()) {
          queue.add(cursor);
        }
      }
      merge(queue, cursors.stream().map(cursor -> cursor.vectors).toList(), batch, output);
    } finally {
      Vectors.close(batch);
      cursors.forEach(cursor -> Vectors.close(cursor.vectors));
    }
  }

  private void merge(
      PriorityQueue<RunCursor> queue,
      List<List<FieldVector>> sources,
      List<FieldVector> batch,
      Consumer<List<FieldVector>> output) {
    int copied = 0;
    boolean reachedBatchBytes = false;
    gather.clear();
    while (!queue.isEmpty()) {
      RunCursor cursor = queue.remove();
      gather.add(cursor.index, cursor.row);
      RunCursor next = queue.peek();
      boolean exhausted = cursor.row + 1 == cursor.keys.size();
      // A run's batch never ends within a key.
      boolean full =
          (reachedBatchBytes || copied + gather.size() >= BATCH_ROWS || (exhausted && next == null))
              && (exhausted || cursor.keys.compare(cursor.row, cursor.keys, cursor.row + 1) != 0)
              && (next == null || cursor.keys.compare(cursor.row, next.keys, next.row) != 0);
      if (exhausted || full) {
        gather.copyAll(sources, batch, copied);
        copied += gather.size();
        gather.clear();
        Vectors.seal(batch, copied);
        reachedBatchBytes = !full && Vectors.bytes(batch, 0, copied) >= BATCH_BYTES;
      }
      if (full) {
        emit(batch, copied, output);
        copied = 0;
      }
      cursor.row++;
      if (!exhausted || cursor.load()) {
        queue.add(cursor);
      }
    }
  }

  private static void emit(List<FieldVector> batch, int count, Consumer<List<FieldVector>> output) {
    Vectors.seal(batch, count);
    output.accept(batch);
    Vectors.reset(batch);
  }

  private static List<FieldVector> values(List<FieldVector> batch) {
    return batch.subList(0, batch.size() - 1);
  }

  private static BigIntVector tags(List<FieldVector> batch) {
    return (BigIntVector) batch.get(batch.size() - 1);
  }

  private void closeFile() {
    if (file != null) {
      file.close();
      file = null;
    }
  }

  /** The position of the next row in a run that is being merged. */
  private final class RunCursor implements Comparable<RunCursor> {
    private final SortedRun run;
    private final int index;
    private final List<FieldVector> vectors = Vectors.create(fields, budget.allocator);
    private final KeyList keys = new KeyList();
    private int loaded;
    private int row;

    RunCursor(SortedRun run, int index) {
      this.run = run;
      this.index = index;
    }

    boolean load() {
      if (loaded == run.starts.size()) {
        return false;
      }
      try {
        requireNonNull(file).read(run.starts.getLong(loaded++), vectors, budget.allocator);
      } catch (IOException e) {
        throw new UncheckedIOException(e);
      }
      keys.clear();
      rowKeys.encodeAll(vectors, tags(vectors).getValueCount(), keys);
      row = 0;
      return true;
    }

    @Override
    public int compareTo(RunCursor other) {
      int order = keys.compare(row, other.keys, other.row);
      return order != 0 ? order : Integer.compare(index, other.index);
    }
  }
}
