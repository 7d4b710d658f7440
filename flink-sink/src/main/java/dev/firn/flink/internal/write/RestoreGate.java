package dev.firn.flink.internal.write;

import static java.util.Objects.requireNonNull;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.firn.catalog.FirnException;
import dev.firn.engine.plan.TableState;
import dev.firn.engine.plan.TableState.Status;
import dev.firn.flink.internal.job.JobPlan;
import dev.firn.flink.internal.job.SubtaskContext;
import dev.firn.flink.internal.route.RoutedBatch;
import dev.firn.flink.internal.state.CommittedCheckpoints;
import dev.firn.source.support.JsonTrees;
import dev.firn.source.table.TableName;
import java.io.IOException;
import java.time.Duration;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.BinaryOperator;
import org.apache.flink.api.common.state.ListState;
import org.apache.flink.api.common.state.ListStateDescriptor;
import org.apache.flink.configuration.CheckpointingOptions;
import org.apache.flink.configuration.ReadableConfig;
import org.apache.flink.core.execution.CheckpointingMode;
import org.apache.flink.runtime.state.StateInitializationContext;
import org.apache.flink.runtime.state.StateSnapshotContext;
import org.apache.flink.streaming.api.operators.AbstractStreamOperator;
import org.apache.flink.streaming.api.operators.OneInputStreamOperator;
import org.apache.flink.streaming.runtime.streamrecord.StreamRecord;
import org.apache.iceberg.Table;
import org.jspecify.annotations.Nullable;

/**
 * Holds a table's first batch after a restore until the committer has committed what the restored
 * checkpoint holds for that table. Each writer then starts from the lake alone, however the buckets
 * are now divided.
 *
 * <p>Its state says which tables it has let batches through for, and when. On restore, each subtask
 * gets the state of all subtasks. No later checkpoint needs what was restored, since none completes
 * before the committer is done with it.
 */
public final class RestoreGate extends AbstractStreamOperator<byte[]>
    implements OneInputStreamOperator<byte[], byte[]> {
  private static final long serialVersionUID = 1L;
  private static final int FORMAT = 1;
  private static final Duration POLL_INTERVAL = Duration.ofMillis(200);
  private static final Duration TIMEOUT = Duration.ofMinutes(10);

  /** A table must have this checkpoint of the job, or a later one. */
  private record RequiredCheckpoint(String job, long checkpoint) {}

  private final JobPlan plan;
  private final Map<TableName, RequiredCheckpoint> restored = new HashMap<>();
  private final Map<TableName, Long> lastBatchCheckpoints = new HashMap<>();
  private transient @Nullable ListState<String> state;
  private long lastCheckpoint;

  public RestoreGate(JobPlan plan) {
    this.plan = plan;
  }

  public static void requireAligned(ReadableConfig job) {
    if (job.get(CheckpointingOptions.ENABLE_UNALIGNED)
        || job.get(CheckpointingOptions.CHECKPOINTING_CONSISTENCY_MODE)
            != CheckpointingMode.EXACTLY_ONCE) {
      throw new FirnException.BadSettings(
          "Firn's sink needs aligned checkpoints in the mode EXACTLY_ONCE. Unset"
              + " execution.checkpointing.mode and execution.checkpointing.unaligned.enabled.");
    }
  }

  @Override
  public void initializeState(StateInitializationContext context) throws Exception {
    requireAligned(getContainingTask().getJobConfiguration());
    lastCheckpoint = context.getRestoredCheckpointId().orElse(0);
    state =
        context
            .getOperatorStateStore()
            .getUnionListState(new ListStateDescriptor<>("passed", String.class));
    for (String text : state.get()) {
      JsonNode json = JsonTrees.versioned(text, FORMAT, "job");
      for (JsonNode table : json.path("tables")) {
        restored.merge(
            new TableName(table.path(0).asText(), table.path(1).asText()),
            new RequiredCheckpoint(json.path("job").asText(), table.path(2).asLong()),
            BinaryOperator.maxBy(Comparator.comparingLong(RequiredCheckpoint::checkpoint)));
      }
    }
  }

  @Override
  public void processElement(StreamRecord<byte[]> element)
      throws IOException, InterruptedException {
    RoutedBatch batch = RoutedBatch.decode(element.getValue());
    if (batch.kind() != RoutedBatch.Kind.PROGRESS) {
      RequiredCheckpoint due = restored.remove(batch.table());
      if (due != null) {
        await(batch.table(), due);
      }
      lastBatchCheckpoints.put(batch.table(), lastCheckpoint + 1);
    }
    output.collect(element);
  }

  @Override
  public void snapshotState(StateSnapshotContext context) throws Exception {
    lastCheckpoint = context.getCheckpointId();
    ObjectNode json = JsonTrees.versioned(FORMAT).put("job", plan.jobId());
    ArrayNode tables = json.putArray("tables");
    lastBatchCheckpoints.forEach(
        (table, checkpoint) ->
            tables.addArray().add(table.schema()).add(table.table()).add(checkpoint));
    requireNonNull(state).update(List.of(json.toString()));
  }

  private void await(TableName name, RequiredCheckpoint due) throws InterruptedException {
    long deadline = System.nanoTime() + TIMEOUT.toNanos();
    try (SubtaskContext context = new SubtaskContext(plan)) {
      Table table = context.findTable(name).orElseThrow().table();
      while (CommittedCheckpoints.lastOf(table.properties(), context.pipeline(), due.job)
              < due.checkpoint
          && TableState.of(table, context.pipeline()).status() != Status.PARKED) {
        if (System.nanoTime() - deadline > 0) {
          throw new FirnException.OutsideFailure(
              "%s still lacks checkpoint %d, which the job was restored with. If its committer has no state, start the job without the savepoint."
                  .formatted(name, due.checkpoint));
        }
        Thread.sleep(POLL_INTERVAL.toMillis());
        table.refresh();
      }
    }
  }
}
