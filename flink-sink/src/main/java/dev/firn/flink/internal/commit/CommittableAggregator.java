package dev.firn.flink.internal.commit;

import static java.util.Objects.requireNonNull;

import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.firn.flink.internal.job.JobPlan;
import dev.firn.flink.internal.state.Committable;
import dev.firn.flink.internal.state.Committable.TablePart;
import dev.firn.flink.internal.state.RouterProgress;
import dev.firn.source.support.JsonTrees;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import org.apache.flink.api.common.state.ListState;
import org.apache.flink.api.common.state.ListStateDescriptor;
import org.apache.flink.runtime.state.StateInitializationContext;
import org.apache.flink.runtime.state.StateSnapshotContext;
import org.apache.flink.streaming.api.connector.sink2.CommittableMessage;
import org.apache.flink.streaming.api.connector.sink2.CommittableSummary;
import org.apache.flink.streaming.api.connector.sink2.CommittableWithLineage;
import org.apache.flink.streaming.api.operators.AbstractStreamOperator;
import org.apache.flink.streaming.api.operators.OneInputStreamOperator;
import org.apache.flink.streaming.runtime.streamrecord.StreamRecord;
import org.jspecify.annotations.Nullable;

/**
 * Combines the writers' {@link Committable}s into one at each checkpoint. Its state is the progress
 * of all routers so far, because each router reports only its own.
 */
public final class CommittableAggregator
    extends AbstractStreamOperator<CommittableMessage<Committable>>
    implements OneInputStreamOperator<
        CommittableMessage<Committable>, CommittableMessage<Committable>> {
  private static final long serialVersionUID = 1L;
  private static final int FORMAT = 1;

  private final JobPlan plan;
  private final List<TablePart> parts = new ArrayList<>();
  private transient @Nullable ListState<String> state;
  private transient @Nullable RouterProgress progress;
  private long nextCheckpoint;
  private boolean finished;

  public CommittableAggregator(JobPlan plan) {
    this.plan = plan;
  }

  @Override
  public void initializeState(StateInitializationContext context) throws Exception {
    nextCheckpoint = context.getRestoredCheckpointId().orElse(0) + 1;
    state =
        context
            .getOperatorStateStore()
            .getListState(new ListStateDescriptor<>("progress", String.class));
    progress = new RouterProgress(plan.startOffsets().toString(), Set.of(), Set.of());
    for (String text : state.get()) {
      progress =
          progress.merge(RouterProgress.fromJson(JsonTrees.versioned(text, FORMAT, "offsets")));
    }
  }

  @Override
  public void processElement(StreamRecord<CommittableMessage<Committable>> element) {
    if (element.getValue() instanceof CommittableWithLineage<Committable> message) {
      Committable committable = message.getCommittable();
      parts.addAll(committable.parts());
      progress = requireNonNull(progress).merge(committable.progress());
      nextCheckpoint = Math.max(nextCheckpoint, committable.checkpoint());
    }
  }

  @Override
  public void prepareSnapshotPreBarrier(long checkpointId) {
    if (!finished) {
      emit(checkpointId);
    }
  }

  @Override
  public void finish() {
    emit(nextCheckpoint);
    finished = true;
  }

  @Override
  public void snapshotState(StateSnapshotContext context) throws Exception {
    ObjectNode json = JsonTrees.versioned(FORMAT).setAll(requireNonNull(progress).toJson());
    requireNonNull(state).update(List.of(json.toString()));
  }

  private void emit(long checkpoint) {
    Committable committable = plan.committable(checkpoint, requireNonNull(progress), parts);
    output.collect(new StreamRecord<>(new CommittableSummary<>(0, 1, checkpoint, 1, 0)));
    output.collect(new StreamRecord<>(new CommittableWithLineage<>(committable, checkpoint, 0)));
    parts.clear();
    nextCheckpoint = checkpoint + 1;
  }
}
