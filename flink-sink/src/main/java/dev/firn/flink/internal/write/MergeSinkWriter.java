package dev.firn.flink.internal.write;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.firn.catalog.concurrent.ParallelTasks;
import dev.firn.columnar.batch.ChangeOrigin;
import dev.firn.engine.config.MaintenanceSettings;
import dev.firn.flink.internal.job.JobPlan;
import dev.firn.flink.internal.job.SubtaskContext;
import dev.firn.flink.internal.route.RoutedBatch;
import dev.firn.flink.internal.state.Committable;
import dev.firn.flink.internal.state.Committable.TablePart;
import dev.firn.flink.internal.state.RouterProgress;
import dev.firn.source.support.JsonTrees;
import dev.firn.source.table.TableName;
import dev.firn.writer.distributed.BucketAssignment.Subtask;
import dev.firn.writer.distributed.BucketWriter.CompactionSettings;
import dev.firn.writer.maintenance.TableMaintenance.Effort;
import java.io.IOException;
import java.util.Collection;
import java.util.Collections;
import java.util.Comparator;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Queue;
import java.util.Set;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.function.Consumer;
import org.apache.flink.api.common.TaskInfo;
import org.apache.flink.api.connector.sink2.CommittingSinkWriter;
import org.apache.flink.api.connector.sink2.StatefulSinkWriter;
import org.apache.flink.api.connector.sink2.WriterInitContext;

/** Writes one subtask's buckets of all tables. It starts from the lake, so its state is empty. */
public final class MergeSinkWriter
    implements CommittingSinkWriter<byte[], Committable>, StatefulSinkWriter<byte[], Committable> {
  private final SubtaskContext context;
  private final Subtask subtask;
  private final long maxBufferedBytes;
  private final ExecutorService compactor =
      Executors.newSingleThreadExecutor(task -> new Thread(task, "firn-compaction"));
  private final Map<TableName, FencedBucketWriter> writers = new HashMap<>();
  private final Set<String> truncations = new HashSet<>();
  private RouterProgress progress = RouterProgress.NONE;
  private volatile long lastCheckpoint;
  private boolean ending;

  public MergeSinkWriter(JobPlan plan, WriterInitContext flink) {
    TaskInfo task = flink.getTaskInfo();
    this.context = new SubtaskContext(plan);
    this.subtask = new Subtask(task.getIndexOfThisSubtask(), task.getNumberOfParallelSubtasks());
    this.maxBufferedBytes = context.settings().writerSettings().bufferBytes();
    this.lastCheckpoint = flink.getRestoredCheckpointId().orElse(0);
  }

  @Override
  public void write(byte[] bytes, Context unused) throws IOException {
    RoutedBatch batch = RoutedBatch.decode(bytes);
    if (!subtask.ownsSlot(batch.slot())) {
      throw new IllegalStateException(
          "The writers must have the parallelism of the operator before them");
    }
    if (batch.kind() == RoutedBatch.Kind.PROGRESS) {
      String json = new String(batch.body().readAllBytes(), UTF_8);
      progress = progress.merge(RouterProgress.fromJson(JsonTrees.parse(json)));
    } else {
      context.failJobOnFatalError(() -> apply(batch));
    }
  }

  @Override
  public void flush(boolean endOfInput) {
    ending = endOfInput;
  }

  @Override
  public Collection<Committable> prepareCommit() {
    MaintenanceSettings maintenance = context.settings().maintenance();
    Optional<CompactionSettings> compaction =
        maintenance.enabled() && !ending
            ? Optional.of(new CompactionSettings(maintenance.policy(Effort.ROUTINE), compactor))
            : Optional.empty();
    Queue<TablePart> parts = new ConcurrentLinkedQueue<>();
    Consumer<FencedBucketWriter> prepare =
        writer -> writer.parkOnMissingRow(() -> writer.prepare(compaction).ifPresent(parts::add));
    context.failJobOnFatalError(() -> ParallelTasks.forEach(writers.values(), 2, prepare));
    Committable committable = context.plan().committable(lastCheckpoint + 1, progress, parts);
    progress = RouterProgress.NONE;
    truncations.clear();
    return List.of(committable);
  }

  @Override
  public List<Committable> snapshotState(long checkpointId) {
    lastCheckpoint = checkpointId;
    return List.of();
  }

  @Override
  public void close() {
    try (context) {
      writers.values().forEach(FencedBucketWriter::close);
    } finally {
      compactor.shutdown();
    }
  }

  private void apply(RoutedBatch batch) throws IOException {
    FencedBucketWriter writer =
        writers.computeIfAbsent(
            batch.table(),
            name -> new FencedBucketWriter(context, name, subtask, () -> lastCheckpoint + 1));
    writer.parkOnMissingRow(() -> apply(batch, writer));
    while (writers.values().stream().mapToLong(MergeSinkWriter::bufferedBytes).sum()
        > maxBufferedBytes) {
      FencedBucketWriter largest =
          Collections.max(
              writers.values(), Comparator.comparingLong(MergeSinkWriter::bufferedBytes));
      largest.parkOnMissingRow(largest.writer()::spill);
    }
  }

  private void apply(RoutedBatch batch, FencedBucketWriter writer) throws IOException {
    writer.prepareFor(batch);
    if (batch.kind() == RoutedBatch.Kind.ROWS) {
      writer.writer().apply(batch.body());
    } else if (truncations.add(batch.body().readUTF())) {
      writer.writer().truncate(ChangeOrigin.readFrom(batch.body()));
    }
  }

  private static long bufferedBytes(FencedBucketWriter writer) {
    return writer.writer().bufferedBytes();
  }
}
