package dev.firn.feed;

import dev.firn.catalog.FirnException;
import dev.firn.catalog.internal.TableNames;
import dev.firn.feed.internal.Event;
import dev.firn.feed.internal.FirnColumns;
import dev.firn.feed.internal.ParquetRows;
import dev.firn.feed.internal.RowKeys;
import dev.firn.feed.internal.RowSorter;
import java.nio.file.Path;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.List;
import java.util.function.Consumer;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.vector.VectorSchemaRoot;
import org.apache.iceberg.Schema;
import org.apache.iceberg.Snapshot;
import org.apache.iceberg.Table;
import org.jspecify.annotations.Nullable;

/**
 * The changes between two snapshots of a table, oldest commit first. Each is a row of the table
 * with {@code __commit_event}, {@code __event_timestamp} and {@code __snapshot_id}. Nothing is read
 * until they are asked for.
 */
public final class Changes {
  private static final long SORT_BYTES = 64L << 20;

  private final Table table;
  private final List<Step> steps;
  private final Snapshot to;
  private final FeedColumns columns;
  private final boolean net;
  private final Path spillFolder;

  Changes(
      Table table,
      List<Step> steps,
      Snapshot to,
      FeedColumns columns,
      boolean net,
      Path spillFolder) {
    this.table = table;
    this.steps = steps;
    this.to = to;
    this.columns = columns;
    this.net = net;
    this.spillFolder = spillFolder;
  }

  /** The snapshot that the changes lead to, and from which the next ones start. */
  public long snapshotId() {
    return to.snapshotId();
  }

  public Schema schema() {
    return columns.output();
  }

  /** Passes the changes as Arrow batches. A batch is valid only during its call. */
  public void forEachBatch(BufferAllocator allocator, Consumer<VectorSchemaRoot> action) {
    if (steps.stream().allMatch(Step::keepsRows)) {
      return;
    }
    List<Reading> readings = readings();
    SnapshotFiles files = new SnapshotFiles(table);
    Snapshot start = steps.get(0).from();
    if (start != null) {
      files.moveTo(start);
    }
    try (EventBatches events = new EventBatches(columns, allocator, action)) {
      Difference difference = new Difference(table.io(), allocator);
      Event arrival = Event.CREATE;
      for (int i = 0; i < steps.size(); i++) {
        Step step = steps.get(i);
        if (!net || i == 0) {
          arrival =
              step.from() == null || (step.isCopy() && files.isEmpty()) ? Event.READ : Event.CREATE;
        }
        List<SnapshotFiles.Touched> touched = files.moveTo(step.to());
        if (!step.keepsRows()) {
          difference.add(touched, readings.get(i), readings.get(i + 1));
          events.commit(net ? snapshotId() : step.to().snapshotId(), step.micros());
        }
        if (!net || i == steps.size() - 1) {
          emit(difference.rows(), arrival, events, allocator);
          difference = new Difference(table.io(), allocator);
        }
      }
    }
  }

  /**
   * Passes each change as a list in the schema's order, with values as {@link TableRows#forEachRow}
   * has them.
   */
  public void forEachRow(Consumer<List<@Nullable Object>> action) {
    JavaRows.forEach(schema(), this::forEachBatch, action);
  }

  /** A projection for the first snapshot, and one for the end of each step. */
  private List<Reading> readings() {
    Deque<Reading> readings =
        new ArrayDeque<>(List.of(Reading.of(columns.table(), columns.read(), table.properties())));
    for (int i = steps.size() - 1; i >= 0; i--) {
      Step step = steps.get(i);
      Snapshot from = step.from();
      Reading later = readings.getFirst();
      readings.addFirst(
          from == null
              ? later
              : later.before(Snapshots.schema(table, from), step.isCopy() || step.isLeap()));
    }
    return List.copyOf(readings);
  }

  private void emit(
      List<Difference.Rows> parts, Event arrival, EventBatches events, BufferAllocator allocator) {
    parts.forEach(this::requireKey);
    if (parts.stream().map(Difference.Rows::joined).distinct().count() < 2
        && !FirnColumns.isEventLog(columns.table())) {
      for (Difference.Rows part : parts) {
        Event event = part.joined() ? arrival : Event.DELETE;
        read(
            part,
            allocator,
            (vectors, positions, count) -> {
              for (int row = 0; row < count; row++) {
                events.add(event, vectors, row, part.joined() ? row : -1);
              }
              events.flush(vectors);
            });
      }
      return;
    }
    try (RowSorter sorter =
        new RowSorter(
            columns.read(),
            new RowKeys(columns.read(), columns.key()),
            new RowSorter.Room(allocator, SORT_BYTES, spillFolder))) {
      for (Difference.Rows part : parts) {
        read(
            part,
            allocator,
            (vectors, positions, count) ->
                sorter.add(vectors, count, row -> part.joined() ? Pairing.JOINED : Pairing.LEFT));
      }
      sorter.drain(new Pairing(columns, events, arrival));
    }
  }

  private void read(
      Difference.Rows part, BufferAllocator allocator, ParquetRows.Receiver receiver) {
    part.reading().read(table.io(), part.file(), part.positions(), allocator, receiver);
  }

  /**
   * Rows that are older than their key's column would all have the same key, and could not be told
   * apart.
   */
  private void requireKey(Difference.Rows part) {
    Reading reading = part.reading();
    if (columns.keyed()
        && columns.key().stream()
            .map(field -> reading.stored().get(reading.fields().indexOf(field)))
            .allMatch(field -> reading.schema().findField(field.fieldId()) == null)) {
      throw new FirnException.NeedsDecision(
          "%s has a new key, which its earlier rows lack. Read up to the copy that changed it, and then start afresh."
              .formatted(TableNames.of(table)));
    }
  }
}
