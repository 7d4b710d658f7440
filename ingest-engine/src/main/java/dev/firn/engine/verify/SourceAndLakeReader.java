package dev.firn.engine.verify;

import dev.firn.catalog.concurrent.ParallelTasks;
import dev.firn.columnar.batch.ChangeBatch;
import dev.firn.engine.context.PipelineContext;
import dev.firn.engine.plan.TableMapping;
import dev.firn.feed.TableRows;
import dev.firn.source.SourceSnapshot;
import dev.firn.source.table.Projection;
import dev.firn.source.table.RowCondition;
import dev.firn.writer.spec.TableSpec;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Semaphore;
import java.util.function.Consumer;
import java.util.function.Predicate;
import java.util.function.Supplier;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.memory.RootAllocator;
import org.apache.arrow.vector.FieldVector;
import org.apache.arrow.vector.VectorSchemaRoot;
import org.apache.iceberg.Table;
import org.apache.iceberg.types.Types.NestedField;

/** Reads both sides of one table in parallel: the source's ranges and the lake's files. */
final class SourceAndLakeReader {
  private static final long RANGE_BYTES = 64L << 20;

  /** Takes batches from several threads at once. */
  @FunctionalInterface
  interface Receiver {
    /**
     * Takes a batch.
     *
     * @param sign 1 for the source and -1 for the lake, so that equal rows cancel out
     */
    void accept(HashedRows rows, int sign);
  }

  private final PipelineContext context;
  private final int workers;

  /** One permit for each connection that {@code copy.workers} allows. */
  private final Semaphore connections;

  private final TableMapping mapping;
  private final HashedRows.ComparedColumns columns;
  private final SourceSnapshot snapshot;
  private final List<RowCondition> ranges;
  private final List<TableRows> files;
  private final Supplier<ChangeBatch> batches;

  SourceAndLakeReader(
      PipelineContext context,
      TableMapping mapping,
      Table table,
      SourceSnapshot snapshot,
      long bytes,
      Supplier<ChangeBatch> batches) {
    this.context = context;
    this.workers = context.settings().copy().workers();
    this.connections = new Semaphore(workers);
    this.mapping = mapping;
    this.columns = columns(mapping);
    this.snapshot = snapshot;
    this.ranges =
        snapshot.split(mapping.source(), (int) Math.min(4L * workers, 1 + bytes / RANGE_BYTES));
    this.files = TableRows.current(table).byFile();
    this.batches = batches;
  }

  /**
   * The columns to compare. With {@code merge: non-null}, nullable ones are left out: the lake is
   * meant to keep values that the source has set to null.
   */
  static HashedRows.ComparedColumns columns(TableMapping mapping) {
    Projection projection = mapping.projection();
    List<Integer> keyIds = mapping.source().key();
    boolean keepsValues = mapping.spec().rules().contains(TableSpec.MergeRule.NULL_KEEPS_VALUE);
    Predicate<Projection.Output> inKey =
        output -> keyIds.isEmpty() || keyIds.contains(output.column().id());
    List<NestedField> fields = mapping.spec().schema().columns();
    return new HashedRows.ComparedColumns(
        fields,
        projection.outputs().stream().filter(inKey).map(Projection.Output::batchColumn).toList(),
        projection.outputs().stream()
            .filter(inKey.negate())
            .filter(output -> !keepsValues || !output.column().nullable())
            .map(Projection.Output::batchColumn)
            .toList(),
        fields.stream().map(NestedField::name).toList().indexOf(TableSpec.DELETED));
  }

  HashedRows hash(List<FieldVector> vectors, int size) {
    return new HashedRows(columns, vectors, size);
  }

  void readBoth(Receiver receiver) {
    Consumer<ChangeBatch> fromSource =
        batch -> receiver.accept(hash(batch.sealedVectors(), batch.size()), 1);
    Consumer<VectorSchemaRoot> fromLake =
        batch -> receiver.accept(hash(batch.getFieldVectors(), batch.getRowCount()), -1);
    List<Runnable> steps = new ArrayList<>();
    try (BufferAllocator allocator = new RootAllocator()) {
      for (int i = 0; i < Math.max(ranges.size(), files.size()); i++) {
        int part = i;
        if (part < ranges.size()) {
          steps.add(() -> readRange(ranges.get(part), fromSource));
        }
        if (part < files.size()) {
          steps.add(() -> files.get(part).forEachBatch(allocator, fromLake));
        }
      }
      ParallelTasks.forEach(steps, workers + 1, Runnable::run);
    }
  }

  void readSource(Consumer<ChangeBatch> receiver) {
    ParallelTasks.forEach(ranges, workers, range -> readRange(range, receiver));
  }

  private void readRange(RowCondition range, Consumer<ChangeBatch> receiver) {
    connections.acquireUninterruptibly();
    try {
      context.read(
          snapshot,
          mapping.projection(),
          range,
          batches,
          batch -> {
            receiver.accept(batch);
            batch.clear();
            return batch;
          });
    } finally {
      connections.release();
    }
  }
}
