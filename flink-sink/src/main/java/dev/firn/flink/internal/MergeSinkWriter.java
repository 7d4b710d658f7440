package dev.firn.flink.internal;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.firn.catalog.internal.Concurrently;
import dev.firn.engine.internal.run.Resources;
import dev.firn.engine.internal.settings.MaintenanceSettings;
import dev.firn.engine.internal.source.Json;
import dev.firn.engine.internal.source.TableName;
import dev.firn.writer.internal.Origin;
import dev.firn.writer.internal.Share;
import dev.firn.writer.internal.ShareWriter;
import dev.firn.writer.internal.Upkeep;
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
final class MergeSinkWriter
    implements CommittingSinkWriter<byte[], Cut>, StatefulSinkWriter<byte[], Cut> {
  private final Workplace place;
  private final Share.Seat seat;
  private final long mostBytes;
  private final ExecutorService compactor =
      Executors.newSingleThreadExecutor(task -> new Thread(task, "firn-compaction"));
  private final Map<TableName, ClaimedShare> shares = new HashMap<>();
  private final Set<String> truncations = new HashSet<>();
  private Progress progress = Progress.NONE;
  private volatile long lastCheckpoint;
  private boolean ending;

  MergeSinkWriter(JobPlan plan, WriterInitContext context) {
    this.place = new Workplace(plan);
    this.seat =
        new Share.Seat(
            context.getTaskInfo().getIndexOfThisSubtask(),
            context.getTaskInfo().getNumberOfParallelSubtasks());
    this.mostBytes = Resources.writing(place.settings()).bufferBytes();
    this.lastCheckpoint = context.getRestoredCheckpointId().orElse(0);
  }

  @Override
  public void write(byte[] bytes, Context context) throws IOException {
    Parcel parcel = Parcel.decode(bytes);
    if (!seat.has(parcel.slot())) {
      throw new IllegalStateException(
          "The writers must have the parallelism of the operator before them");
    }
    if (parcel.kind() == Parcel.Kind.PROGRESS) {
      progress =
          progress.and(
              Progress.fromJson(Json.parse(new String(parcel.body().readAllBytes(), UTF_8))));
    } else {
      place.failing(() -> apply(parcel));
    }
  }

  @Override
  public void flush(boolean endOfInput) {
    ending = endOfInput;
  }

  @Override
  public Collection<Cut> prepareCommit() {
    MaintenanceSettings maintenance = place.settings().maintenance();
    Optional<ShareWriter.Compacting> compacting =
        Optional.of(
                new ShareWriter.Compacting(maintenance.policy(Upkeep.Effort.ROUTINE), compactor))
            .filter(unused -> maintenance.enabled() && !ending);
    Queue<Cut.Part> parts = new ConcurrentLinkedQueue<>();
    place.failing(
        () ->
            Concurrently.forEach(
                shares.values(),
                2,
                share -> share.guard(() -> share.prepare(compacting).ifPresent(parts::add))));
    Cut cut =
        new Cut(
            place.plan().job(),
            place.plan().history(),
            lastCheckpoint + 1,
            progress,
            List.copyOf(parts));
    progress = Progress.NONE;
    truncations.clear();
    return List.of(cut);
  }

  @Override
  public List<Cut> snapshotState(long checkpointId) {
    lastCheckpoint = checkpointId;
    return List.of();
  }

  @Override
  public void close() {
    try (place) {
      shares.values().forEach(ClaimedShare::close);
    } finally {
      compactor.shutdown();
    }
  }

  private void apply(Parcel parcel) throws IOException {
    ClaimedShare share =
        shares.computeIfAbsent(
            parcel.table(), name -> new ClaimedShare(place, name, seat, () -> lastCheckpoint + 1));
    share.guard(() -> apply(parcel, share));
    while (shares.values().stream().mapToLong(MergeSinkWriter::bufferedBytes).sum() > mostBytes) {
      ClaimedShare largest =
          Collections.max(
              shares.values(), Comparator.comparingLong(MergeSinkWriter::bufferedBytes));
      largest.guard(largest.writer()::spill);
    }
  }

  private void apply(Parcel parcel, ClaimedShare share) throws IOException {
    share.admit(parcel);
    if (parcel.kind() == Parcel.Kind.ROWS) {
      share.writer().apply(parcel.body());
    } else if (truncations.add(parcel.body().readUTF())) {
      share.writer().truncate(Origin.readFrom(parcel.body()));
    }
  }

  private static long bufferedBytes(ClaimedShare share) {
    return share.writer().bufferedBytes();
  }
}
