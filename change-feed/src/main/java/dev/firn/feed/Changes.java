package dev.firn.feed;

import dev.firn.catalog.FirnException;
import dev.firn.catalog.table.TableNames;
import dev.firn.columnar.batch.RowEventType;
import dev.firn.columnar.deletes.SnapshotFileDiffer;
import java.nio.file.Path;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import java.util.concurrent.atomic.AtomicLong;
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
  private final Table table;
  private final ChangeSplit range;
  private final List<SnapshotStep> steps;
  private final FeedColumns columns;
  private final Path spillFolder;
  private final AtomicLong bytesRead = new AtomicLong();

  Changes(Table table, ChangeSplit range, FeedColumns columns, Path spillFolder) {
    this.table = table;
    this.range = range;
    this.steps = SnapshotStep.of(table, range);
    this.columns = columns;
    this.spillFolder = spillFolder;
  }

  /** The snapshot that the changes lead to, and from which the next ones start. */
  public long snapshotId() {
    return range.end();
  }

  /**
   * The same events with only these columns, which may be none. Unlike {@link ChangeFeed#select},
   * it keeps an update that touches none of them. Other columns are read only to find such updates.
   */
  public Changes project(List<String> names) {
    return new Changes(table, range, columns.project(names), spillFolder);
  }

  /**
   * Divides the changes into parts for {@link ChangeFeed#read}, which together have every event
   * once. This reads no file.
   *
   * @param wanted about how many parts, if the changes are large enough
   * @param minBytes about how much a part should have to read at least
   */
  public List<ChangeSplit> splits(int wanted, long minBytes) {
    if (wanted < 1) {
      throw new IllegalArgumentException("Changes cannot be divided into " + wanted + " splits.");
    }
    if (range.slices() > 1) {
      return List.of(range);
    }
    List<ChangeSplit> splits = new ArrayList<>();
    for (SplitPlanner.StepGroup group : SplitPlanner.plan(steps, range.net(), wanted, minBytes)) {
      List<SnapshotStep> own = steps.subList(group.first(), group.end());
      List<Long> commits = SnapshotStep.endIds(own);
      List<ChangeSplit.SchemaChange> later = schemaChangesFrom(group.end());
      for (int slice = 0; slice < group.slices(); slice++) {
        splits.add(
            new ChangeSplit(
                SnapshotStep.startId(own),
                commits,
                slice,
                group.slices(),
                range.net(),
                range.end(),
                range.schemaId(),
                range.keyFieldIds(),
                later));
      }
    }
    return splits;
  }

  /** How many bytes of data files were read so far. Any thread may ask. */
  public long bytesRead() {
    return bytesRead.get();
  }

  public Schema schema() {
    return columns.output();
  }

  /** Passes the changes as Arrow batches. A batch is valid only during its call. */
  public void forEachBatch(BufferAllocator allocator, Consumer<VectorSchemaRoot> action) {
    if (steps.stream().allMatch(SnapshotStep::isCompaction)) {
      return;
    }
    boolean net = range.net();
    DifferenceSlice slice = new DifferenceSlice(range.slice(), range.slices());
    FileRowsReader reader = new FileRowsReader(table.io(), allocator, bytesRead::addAndGet);
    List<SnapshotProjection> projections = projections();
    SnapshotFileDiffer files = new SnapshotFileDiffer(table);
    Snapshot start = steps.get(0).from();
    if (start != null) {
      files.moveTo(start);
    }
    try (EventBatchWriter events = new EventBatchWriter(columns, allocator, action)) {
      DifferenceEvents output = new DifferenceEvents(columns, reader, events, spillFolder);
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
          List<RowDifference.FileRows> rows = difference.rows();
          rows.forEach(this::requireKey);
          output.write(slice.select(rows, columns, reader), insertEvent);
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
    SnapshotProjection last =
        SnapshotProjection.of(columns.table(), columns.read(), table.properties());
    for (ChangeSplit.SchemaChange change : range.laterSchemaChanges()) {
      last = last.before(Snapshots.requireSchema(table, change.earlierSchemaId()), change.copied());
    }
    Deque<SnapshotProjection> projections = new ArrayDeque<>(List.of(last));
    for (int i = steps.size() - 1; i >= 0; i--) {
      SnapshotStep step = steps.get(i);
      Snapshot from = step.from();
      SnapshotProjection later = projections.getFirst();
      projections.addFirst(
          from == null
              ? later
              : later.before(SnapshotUtil.schemaFor(table, from.snapshotId()), step.mayCopy()));
    }
    return List.copyOf(projections);
  }

  /** The changes of schema in one step and all later ones, newest first. */
  private List<ChangeSplit.SchemaChange> schemaChangesFrom(int firstStep) {
    List<ChangeSplit.SchemaChange> changes = new ArrayList<>(range.laterSchemaChanges());
    for (int i = steps.size() - 1; i >= firstStep; i--) {
      int later =
          changes.isEmpty() ? range.schemaId() : changes.get(changes.size() - 1).earlierSchemaId();
      int earlier = SnapshotUtil.schemaFor(table, steps.get(i - 1).to().snapshotId()).schemaId();
      if (earlier != later) {
        changes.add(new ChangeSplit.SchemaChange(earlier, steps.get(i).mayCopy()));
      }
    }
    return changes;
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
