package dev.firn.flink.internal.write;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.firn.catalog.concurrent.ParallelTasks;
import dev.firn.columnar.batch.ChangeOrigin;
import dev.firn.engine.config.MaintenanceSettings;
import dev.firn.flink.internal.job.JobPlan;
import dev.firn.flink.internal.job.SubtaskContext;
import dev.firn.flink.internal.route.RoutedBatch;
import dev.firn.flink.internal.state.Committable;
import dev.firn.flink.internal.state.RouterProgress;
import dev.firn.source.support.JsonTrees;
import dev.firn.source.table.TableName;
import dev.firn.writer.distributed.BucketAssignment;
import dev.firn.writer.distributed.BucketWriter;
import dev.firn.writer.maintenance.TableMaintenance;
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
import org.apache.flink.api.connector.sink2.CommittingSinkWriter;
import org.apache.flink.api.connector.sink2.StatefulSinkWriter;
import org.apache.flink.api.connector.sink2.WriterInitContext;

/** One subtask's shares of all tables. It starts from the lake, so its state is empty. */
public final class MergeSinkWriter
    implements CommittingSinkWriter<byte[], Committable>, StatefulSinkWriter<byte[], Committable> {
  private final SubtaskContext subtaskContext;
  private final BucketAssignment.Subtask subtask;
  private final long maxBufferedBytes;
  private final ExecutorService compactor =
      Executors.newSingleThreadExecutor(task -> new Thread(task, "firn-compaction"));
  private final Map<TableName, FencedBucketWriter> writers = new HashMap<>();
  private final Set<String> truncations = new HashSet<>();
  private RouterProgress progress = RouterProgress.NONE;
  private volatile long lastCheckpoint;
  private boolean ending;

  public MergeSinkWriter(JobPlan plan, WriterInitContext context) {
    this.subtaskContext = new SubtaskContext(plan);
    this.subtask =
        new BucketAssignment.Subtask(
            context.getTaskInfo().getIndexOfThisSubtask(),
            context.getTaskInfo().getNumberOfParallelSubtasks());
    this.maxBufferedBytes = subtaskContext.settings().writerSettings().bufferBytes();
    this.lastCheckpoint = context.getRestoredCheckpointId().orElse(0);
  }

  @Override
  public void write(byte[] bytes, Context context) throws IOException {
    RoutedBatch parcel = RoutedBatch.decode(bytes);
    if (!subtask.ownsSlot(parcel.slot())) {
      throw new IllegalStateException(
          "The writers must have the parallelism of the operator before them");
    }
    if (parcel.kind() == RoutedBatch.Kind.PROGRESS) {
      progress =
          progress.merge(
              RouterProgress.fromJson(
                  JsonTrees.parse(new String(parcel.body().readAllBytes(), UTF_8))));
    } else {
      subtaskContext.failJobOnFatalError(() -> apply(parcel));
    }
  }

  @Override
  public void flush(boolean endOfInput) {
    ending = endOfInput;
  }

  @Override
  public Collection<Committable> prepareCommit() {
    MaintenanceSettings maintenance = subtaskContext.settings().maintenance();
    Optional<BucketWriter.CompactionSettings> compacting =
        Optional.of(
                new BucketWriter.CompactionSettings(
                    maintenance.policy(TableMaintenance.Effort.ROUTINE), compactor))
            .filter(unused -> maintenance.enabled() && !ending);
    Queue<Committable.TablePart> parts = new ConcurrentLinkedQueue<>();
    subtaskContext.failJobOnFatalError(
        () ->
            ParallelTasks.forEach(
                writers.values(),
                2,
                share ->
                    share.parkOnMissingRow(() -> share.prepare(compacting).ifPresent(parts::add))));
    Committable cut =
        new Committable(
            subtaskContext.plan().jobId(),
            subtaskContext.plan().historyId(),
            lastCheckpoint + 1,
            progress,
            List.copyOf(parts));
    progress = RouterProgress.NONE;
    truncations.clear();
    return List.of(cut);
  }

  @Override
  public List<Committable> snapshotState(long checkpointId) {
    lastCheckpoint = checkpointId;
    return List.of();
  }

  @Override
  public void close() {
    try (subtaskContext) {
      writers.values().forEach(FencedBucketWriter::close);
    } finally {
      compactor.shutdown();
    }
  }

  private void apply(RoutedBatch parcel) throws IOException {
    FencedBucketWriter share =
        writers.computeIfAbsent(
            parcel.table(),
            name ->
                new FencedBucketWriter(subtaskContext, name, subtask, () -> lastCheckpoint + 1));
    share.parkOnMissingRow(() -> apply(parcel, share));
    while (writers.values().stream().mapToLong(MergeSinkWriter::bufferedBytes).sum()
        > maxBufferedBytes) {
      FencedBucketWriter largest =
          Collections.max(
              writers.values(), Comparator.comparingLong(MergeSinkWriter::bufferedBytes));
      largest.parkOnMissingRow(largest.writer()::spill);
    }
  }

  private void apply(RoutedBatch parcel, FencedBucketWriter share) throws IOException {
    share.prepareFor(parcel);
    if (parcel.kind() == RoutedBatch.Kind.ROWS) {
      share.writer().apply(parcel.body());
    } else if (truncations.add(parcel.body().readUTF())) {
      share.writer().truncate(ChangeOrigin.readFrom(parcel.body()));
    }
  }

  private static long bufferedBytes(FencedBucketWriter share) {
    return share.writer().bufferedBytes();
  }
}
