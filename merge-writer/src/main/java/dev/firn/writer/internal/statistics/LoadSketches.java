package dev.firn.writer.internal.statistics;

import dev.firn.catalog.failure.Failures;
import dev.firn.writer.internal.files.ReferencedFiles;
import dev.firn.writer.internal.files.UncommittedFiles;
import dev.firn.writer.internal.files.WriteLayout;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Supplier;
import org.apache.arrow.vector.FieldVector;
import org.apache.iceberg.Snapshot;
import org.apache.iceberg.StatisticsFile;
import org.apache.iceberg.TableMetadata;
import org.apache.iceberg.io.FileIO;
import org.apache.iceberg.types.Types.NestedField;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The distinct counts of a load, taken from its batches as they are written, so that its commit has
 * them without reading a file. No failure here fails the load: it then commits without counts, and
 * maintenance makes them. The same goes for a load whose sketches outgrow the heap that all loads
 * share. Only {@link #add} is thread-safe.
 */
public final class LoadSketches implements AutoCloseable {
  private static final Logger LOG = LoggerFactory.getLogger(LoadSketches.class);

  /** A wide table takes 20 MB, and hundreds may be read and wait for their commits. */
  private static final long MAX_SHARED_BYTES = Runtime.getRuntime().maxMemory() / 8;

  private static final AtomicLong SHARED_BYTES = new AtomicLong();

  /** A sketch, with its field and that field's place in a batch. */
  private record Column(int fieldId, int index, ColumnSketch sketch) {}

  private final String name;
  private final FileIO io;

  /** Empty once they lack some of the load's rows. */
  private volatile List<Column> columns = List.of();

  /** The file of the last attempt to commit. */
  private @Nullable String written;

  /** The files that the table had before that attempt, and that it takes away. */
  private Set<String> replaced = Set.of();

  private long heldBytes;

  /**
   * @param staged the last snapshot of the staged load that goes on, if any
   */
  public LoadSketches(String name, WriteLayout layout, FileIO io, @Nullable Snapshot staged) {
    this.name = name;
    this.io = io;
    this.columns = attempt(() -> start(layout, io, staged), List.of());
    accountForMemory();
  }

  /** Adds the first rows of a sealed batch. */
  public void add(List<FieldVector> vectors, int rows) {
    byte[] window = ColumnSketch.newWindow();
    try {
      for (Column column : columns) {
        column.sketch.add(vectors.get(column.index), rows, window);
      }
      accountForMemory();
    } catch (RuntimeException e) {
      close();
      warn(e);
    }
  }

  /** Stores the sketches so far, and returns what the staged snapshot's summary needs for them. */
  public Map<String, String> stage(TableMetadata table) {
    return columns.isEmpty()
        ? Map.of()
        : attempt(
            () -> Map.of(ReferencedFiles.STAGED_SKETCHES, write(table, -1, 0, 0).path()), Map.of());
  }

  /** Adds the counts to an attempt to commit the load. Any earlier attempt was refused. */
  public TableMetadata addTo(TableMetadata table) {
    if (written != null) {
      UncommittedFiles.delete(io, written);
      written = null;
      replaced = Set.of();
    }
    Snapshot head = table.currentSnapshot();
    long rows = CountState.rowsOf(head);
    if (columns.isEmpty() || rows == 0) {
      return table;
    }
    return attempt(
        () -> {
          StatisticsFile file = write(table, head.snapshotId(), head.sequenceNumber(), rows);
          written = file.path();
          TableMetadata next =
              StatisticsEntries.withCounts(table, file, CountState.of(file, table, 0));
          replaced = StatisticsEntries.replaced(table, next);
          return next;
        },
        table);
  }

  /** Call this once the last attempt is committed. */
  public void committed(Supplier<TableMetadata> stored) {
    StatisticsEntries.deleteUnlisted(replaced, stored, io);
  }

  /** Gives up the sketches, and their share of the heap. */
  @Override
  public synchronized void close() {
    columns = List.of();
    SHARED_BYTES.addAndGet(-heldBytes);
    heldBytes = 0;
  }

  private synchronized void accountForMemory() {
    long growth = columns.stream().mapToLong(each -> each.sketch.memoryBytes()).sum() - heldBytes;
    heldBytes += growth;
    if (SHARED_BYTES.addAndGet(growth) > MAX_SHARED_BYTES && growth > 0) {
      LOG.debug("The heap has no room for the distinct counts of {} during its copy.", name);
      close();
    }
  }

  private static List<Column> start(WriteLayout layout, FileIO io, @Nullable Snapshot staged) {
    List<NestedField> fields = CountedColumns.of(layout.schema(), Set.of());
    String location = staged == null ? null : ReferencedFiles.stagedSketches(staged).orElse(null);
    Map<Integer, SketchFile.Column> stored =
        location == null ? Map.of() : SketchFile.read(io, location);
    if (staged != null && !fields.stream().allMatch(field -> stored.containsKey(field.fieldId()))) {
      return List.of();
    }
    return fields.stream()
        .map(NestedField::fieldId)
        .map(
            id -> {
              SketchFile.Column earlier = stored.get(id);
              return new Column(
                  id, layout.column(id), earlier == null ? new ColumnSketch() : earlier.sketch());
            })
        .toList();
  }

  private StatisticsFile write(TableMetadata table, long snapshotId, long sequence, long rows) {
    Map<Integer, SketchFile.Column> byId = new HashMap<>();
    for (Column column : columns) {
      byId.put(column.fieldId, new SketchFile.Column(column.sketch, FileCursor.after(sequence)));
    }
    return SketchFile.write(io, table, snapshotId, byId, rows);
  }

  private <T> T attempt(Supplier<T> work, T otherwise) {
    try {
      return work.get();
    } catch (RuntimeException e) {
      warn(e);
      return otherwise;
    }
  }

  private void warn(RuntimeException failure) {
    LOG.warn(
        "Could not keep the distinct counts of {}: {}. The copy goes on, and maintenance counts"
            + " what it lacks.",
        name,
        Failures.describe(failure));
  }
}
