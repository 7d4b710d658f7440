package dev.firn.feed;

import dev.firn.catalog.FirnException;
import dev.firn.catalog.table.FirnColumns;
import dev.firn.catalog.table.TableNames;
import dev.firn.columnar.batch.RowEventType;
import dev.firn.columnar.deletes.SnapshotFileDiffer;
import dev.firn.columnar.keys.BatchKeyEncoder;
import dev.firn.columnar.keys.ExternalRowSorter;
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
import org.apache.iceberg.util.SnapshotUtil;
import org.jspecify.annotations.Nullable;

/**
 * The changes between two snapshots of a table, oldest commit first. Each is a row of the table
 * with {@code __commit_event}, {@code __event_timestamp} and {@code __snapshot_id}. Nothing is read
 * until they are asked for.
 */
public final class Changes {
  private static final long SORT_BYTES = 64L << 20;

  private final Table table;
  private final List<SnapshotStep> steps;
  private final Snapshot to;
  private final FeedColumns columns;
  private final boolean net;
  private final Path spillFolder;

  Changes(
      Table table,
      List<SnapshotStep> steps,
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
    if (steps.stream().allMatch(SnapshotStep::isCompaction)) {
      return;
    }
    List<SnapshotProjection> projections = projections();
    SnapshotFileDiffer files = new SnapshotFileDiffer(table);
    Snapshot start = steps.get(0).from();
    if (start != null) {
      files.moveTo(start);
    }
    try (EventBatchWriter events = new EventBatchWriter(columns, allocator, action)) {
      RowDifference difference = new RowDifference(table.io(), allocator);
      RowEventType insertEvent = RowEventType.CREATE;
      for (int i = 0; i < steps.size(); i++) {
        SnapshotStep step = steps.get(i);
        if (!net || i == 0) {
          insertEvent =
              step.from() == null || (step.isCopy() && files.isEmpty())
                  ? RowEventType.READ
                  : RowEventType.CREATE;
        }
        List<SnapshotFileDiffer.ChangedFile> changed = files.moveTo(step.to());
        if (!step.isCompaction()) {
          difference.add(changed, projections.get(i), projections.get(i + 1));
          events.startCommit(net ? snapshotId() : step.to().snapshotId(), step.commitMicros());
        }
        if (!net || i == steps.size() - 1) {
          emit(difference.rows(), insertEvent, events, allocator);
          difference = new RowDifference(table.io(), allocator);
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
  private List<SnapshotProjection> projections() {
    Deque<SnapshotProjection> projections =
        new ArrayDeque<>(
            List.of(SnapshotProjection.of(columns.table(), columns.read(), table.properties())));
    for (int i = steps.size() - 1; i >= 0; i--) {
      SnapshotStep step = steps.get(i);
      Snapshot from = step.from();
      SnapshotProjection later = projections.getFirst();
      projections.addFirst(
          from == null
              ? later
              : later.before(
                  SnapshotUtil.schemaFor(table, from.snapshotId()),
                  step.isCopy() || step.skipsSnapshots()));
    }
    return List.copyOf(projections);
  }

  private void emit(
      List<RowDifference.FileRows> parts,
      RowEventType insertEvent,
      EventBatchWriter events,
      BufferAllocator allocator) {
    parts.forEach(this::requireKey);
    if (parts.stream().map(RowDifference.FileRows::added).distinct().count() < 2
        && !FirnColumns.isEventLog(columns.table())) {
      RowDifference.read(
          parts,
          table.io(),
          allocator,
          part ->
              (vectors, positions, count) -> {
                RowEventType event = part.added() ? insertEvent : RowEventType.DELETE;
                for (int row = 0; row < count; row++) {
                  events.add(event, vectors, row, part.added() ? row : -1);
                }
                events.flush(vectors);
              });
      return;
    }
    try (ExternalRowSorter sorter =
        new ExternalRowSorter(
            columns.read(),
            new BatchKeyEncoder(columns.read(), columns.key()),
            new ExternalRowSorter.SortBudget(allocator, SORT_BYTES, spillFolder))) {
      RowDifference.read(
          parts,
          table.io(),
          allocator,
          part -> {
            long tag = part.added() ? ChangePairer.ADDED : ChangePairer.REMOVED;
            return (vectors, positions, count) -> sorter.add(vectors, count, row -> tag);
          });
      sorter.drain(new ChangePairer(columns, events, insertEvent));
    }
  }

  /**
   * Rows that are older than their key's column would all have the same key, and could not be told
   * apart.
   */
  private void requireKey(RowDifference.FileRows part) {
    SnapshotProjection projection = part.projection();
    if (columns.keyed()
        && columns.key().stream()
            .map(field -> projection.stored().get(projection.fields().indexOf(field)))
            .allMatch(field -> projection.schema().findField(field.fieldId()) == null)) {
      throw new FirnException.NeedsDecision(
          "%s has a new key, which its earlier rows lack. Read up to the copy that changed it, and then start afresh."
              .formatted(TableNames.of(table)));
    }
  }
}
