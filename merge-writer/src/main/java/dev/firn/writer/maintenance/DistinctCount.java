package dev.firn.writer.maintenance;

import static java.util.Objects.requireNonNull;

import dev.firn.columnar.parquet.MultiFileReader;
import dev.firn.columnar.parquet.ParquetRowReader;
import dev.firn.writer.internal.files.LiveDataFile;
import dev.firn.writer.internal.files.TableFiles;
import dev.firn.writer.internal.files.UncommittedFiles;
import dev.firn.writer.internal.statistics.ChangesSinceCount;
import dev.firn.writer.internal.statistics.ColumnSketch;
import dev.firn.writer.internal.statistics.CountState;
import dev.firn.writer.internal.statistics.CountedColumns;
import dev.firn.writer.internal.statistics.FileCursor;
import dev.firn.writer.internal.statistics.SketchFile;
import dev.firn.writer.internal.statistics.StatisticsEntries;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Queue;
import java.util.Set;
import java.util.concurrent.CancellationException;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.memory.RootAllocator;
import org.apache.iceberg.BaseTable;
import org.apache.iceberg.Snapshot;
import org.apache.iceberg.SnapshotSummary;
import org.apache.iceberg.StaticTableOperations;
import org.apache.iceberg.StatisticsFile;
import org.apache.iceberg.Table;
import org.apache.iceberg.TableMetadata;
import org.apache.iceberg.io.FileIO;
import org.apache.iceberg.types.Types.NestedField;
import org.jspecify.annotations.Nullable;

/**
 * Brings a table's distinct counts up to one of its snapshots. It needs nothing of a writer, so it
 * runs on any thread, and any writer of the table can commit it.
 *
 * <p>It adds the files that are newer than the last sketches to those, whoever made them. A sketch
 * cannot forget a value, so it starts over when the older files have no more rows than have been
 * removed or written since. Either way it reads in proportion to the changes. A count that is cut
 * short stores how far it came, and the next goes on from there.
 */
public final class DistinctCount implements MaintenanceJob {
  /** After this long it stores its progress, and lets other work have the thread. */
  private static final Duration MAX_TIME = Duration.ofMinutes(1);

  /** Files are read in steps, whose requests overlap, and between which the count may end. */
  private static final int STEP_FILES = 64;

  private static final long STEP_BYTES = 256L << 20;

  /** The file that it has written. Unless it is finished, no reader may use that. */
  record Result(StatisticsFile file, CountState state, boolean finished) {}

  private final String name;
  private final TableMetadata table;
  private final FileIO io;
  private final Map<Integer, SketchFile.Column> columns = new HashMap<>();
  private List<NestedField> fields = List.of();
  private long removedRows;
  private @Nullable Result result;
  private @Nullable RuntimeException failure;
  private volatile boolean finishing;
  private volatile boolean hasRun;
  private volatile boolean closing;
  private volatile boolean mayBeCommitted;

  DistinctCount(String name, TableMetadata table, FileIO io) {
    this.name = name;
    this.table = table;
    this.io = io;
  }

  /** Reads the data files and writes the sketches. A failure is kept for the commit to report. */
  @Override
  public synchronized void run() {
    try (BufferAllocator allocator = new RootAllocator()) {
      if (!closing) {
        result = count(allocator);
      }
    } catch (RuntimeException e) {
      failure = e;
    } finally {
      hasRun = true;
    }
  }

  @Override
  public void finishEarly() {
    finishing = true;
  }

  @Override
  public boolean hasRun() {
    return hasRun;
  }

  /** The most that it could read, since only the manifests tell more. */
  @Override
  public long cost() {
    return CountState.summarized(table.currentSnapshot(), SnapshotSummary.TOTAL_FILE_SIZE_PROP);
  }

  /** Stops the work, waits for that, and removes its file unless that was committed. */
  @Override
  public void close() {
    closing = true;
    synchronized (this) {
      if (result != null && !mayBeCommitted) {
        UncommittedFiles.delete(io, result.file.path());
      }
      result = null;
      columns.clear();
    }
  }

  /** The version of the table that it counts. */
  TableMetadata table() {
    return table;
  }

  synchronized Result result() {
    if (failure != null) {
      throw failure;
    }
    return requireNonNull(result, "The count has no result");
  }

  boolean isClosed() {
    return closing;
  }

  void setMayBeCommitted(boolean maybe) {
    mayBeCommitted = maybe;
  }

  private Result count(BufferAllocator allocator) {
    long started = System.nanoTime();
    Table view = new BaseTable(new StaticTableOperations(table, io, null), name, report -> {});
    List<LiveDataFile> live = TableFiles.of(view).live();
    start(live);
    Queue<LiveDataFile> unread = new ArrayDeque<>();
    live.stream()
        .filter(file -> !uncounted(file).isEmpty())
        .sorted(Comparator.comparing(FileCursor::at))
        .forEach(unread::add);
    do {
      read(nextStep(unread), allocator);
    } while (!unread.isEmpty() && !finishing && System.nanoTime() - started < MAX_TIME.toNanos());

    Snapshot head = table.currentSnapshot();
    FileCursor reached =
        unread.isEmpty()
            ? FileCursor.after(head.sequenceNumber())
            : FileCursor.at(unread.element());
    columns.replaceAll(
        (id, column) ->
            column.next().isAfter(reached)
                ? column
                : new SketchFile.Column(column.sketch(), reached));
    StatisticsFile file =
        SketchFile.write(io, table, head.snapshotId(), columns, CountState.rowsOf(head));
    return new Result(file, CountState.of(file, table, removedRows), unread.isEmpty());
  }

  /** Chooses the columns, and for each the sketch and the file to go on from. */
  private void start(List<LiveDataFile> live) {
    Optional<StatisticsFile> entry = StatisticsEntries.newest(table);
    fields =
        CountedColumns.of(
            table.schema(), entry.map(StatisticsEntries::countedIds).orElse(Set.of()));
    Optional<CountState> unfinished = CountState.read(table, CountState.UNFINISHED);
    Optional<CountState> finished = entry.map(found -> CountState.ofEntry(found, table));
    boolean goesOn = unfinished.isPresent() && goOnFrom(unfinished.get());
    if (!goesOn && finished.isPresent() && !isWorthStartingOver(finished.get(), live)) {
      goOnFrom(finished.get());
    }
    for (NestedField field : fields) {
      columns.computeIfAbsent(
          field.fieldId(), unused -> new SketchFile.Column(new ColumnSketch(), FileCursor.START));
    }
  }

  private boolean isWorthStartingOver(CountState earlier, List<LiveDataFile> live) {
    long countedRows = 0;
    long newRows = 0;
    for (LiveDataFile file : live) {
      if (file.sequence() <= earlier.sequence()) {
        countedRows += file.liveRowCount();
      } else {
        newRows += file.liveRowCount();
      }
    }
    return countedRows <= Math.max(newRows, removedSince(earlier));
  }

  /** Takes the sketches of an earlier count. Returns false if it has none left. */
  private boolean goOnFrom(CountState earlier) {
    Map<Integer, SketchFile.Column> stored = SketchFile.read(io, earlier.location());
    if (stored.isEmpty()) {
      return false;
    }
    FileCursor least =
        Collections.min(stored.values().stream().map(SketchFile.Column::next).toList());
    for (NestedField field : fields) {
      SketchFile.Column column = stored.get(field.fieldId());
      if (column != null && !earlier.isWidened(field)) {
        columns.put(field.fieldId(), column);
      } else if (field.fieldId() > earlier.lastColumnId()) {
        columns.put(field.fieldId(), new SketchFile.Column(ColumnSketch.ofDefault(field), least));
      }
    }
    removedRows = removedSince(earlier);
    return true;
  }

  private long removedSince(CountState earlier) {
    return earlier.removedRows() + ChangesSinceCount.of(table, earlier).removedRows();
  }

  /** The fields whose sketches lack a file. */
  private List<NestedField> uncounted(LiveDataFile file) {
    FileCursor place = FileCursor.at(file);
    return fields.stream().filter(field -> !column(field).next().isAfter(place)).toList();
  }

  private SketchFile.Column column(NestedField field) {
    return requireNonNull(columns.get(field.fieldId()));
  }

  private static List<LiveDataFile> nextStep(Queue<LiveDataFile> unread) {
    List<LiveDataFile> step = new ArrayList<>();
    long bytes = 0;
    while (step.size() < STEP_FILES && bytes < STEP_BYTES && !unread.isEmpty()) {
      bytes += unread.element().file().fileSizeInBytes();
      step.add(unread.remove());
    }
    return step;
  }

  private void read(List<LiveDataFile> files, BufferAllocator allocator) {
    MultiFileReader.readOnce(
        io,
        files,
        file ->
            new MultiFileReader.Selection(
                file.file(), uncounted(file), file.liveRowPositions(io, allocator)),
        (file, parquet) -> read(file, parquet, allocator));
  }

  private void read(LiveDataFile file, ParquetRowReader parquet, BufferAllocator allocator) {
    List<NestedField> wanted = uncounted(file);
    byte[] window = ColumnSketch.newWindow();
    parquet.read(
        wanted,
        file.liveRowPositions(io, allocator),
        allocator,
        (vectors, positions, count) -> {
          if (closing) {
            throw new CancellationException();
          }
          for (int i = 0; i < wanted.size(); i++) {
            column(wanted.get(i)).sketch().add(vectors.get(i), count, window);
          }
        });
  }
}
