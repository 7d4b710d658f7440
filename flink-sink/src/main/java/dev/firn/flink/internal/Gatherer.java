package dev.firn.flink.internal;

import static java.util.Objects.requireNonNull;

import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.firn.engine.internal.source.Json;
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
 * Makes one {@link Cut} of all writers' at each checkpoint. Its state is the progress so far, as
 * routers tell only their own.
 */
final class Gatherer extends AbstractStreamOperator<CommittableMessage<Cut>>
    implements OneInputStreamOperator<CommittableMessage<Cut>, CommittableMessage<Cut>> {
  private static final long serialVersionUID = 1L;
  private static final int FORMAT = 1;

  private final JobPlan plan;
  private final List<Cut.Part> parts = new ArrayList<>();
  private transient @Nullable ListState<String> state;
  private transient @Nullable Progress progress;
  private long nextCheckpoint;
  private boolean finished;

  Gatherer(JobPlan plan) {
    this.plan = plan;
  }

  @Override
  public void initializeState(StateInitializationContext context) throws Exception {
    nextCheckpoint = context.getRestoredCheckpointId().orElse(0) + 1;
    state =
        context
            .getOperatorStateStore()
            .getListState(new ListStateDescriptor<>("progress", String.class));
    progress = new Progress(plan.start().toString(), Set.of(), Set.of());
    for (String text : state.get()) {
      progress = progress.and(Progress.fromJson(Json.stamped(text, FORMAT, "offsets")));
    }
  }

  @Override
  public void processElement(StreamRecord<CommittableMessage<Cut>> element) {
    if (element.getValue() instanceof CommittableWithLineage<Cut> message) {
      Cut cut = message.getCommittable();
      parts.addAll(cut.parts());
      progress = requireNonNull(progress).and(cut.progress());
      nextCheckpoint = Math.max(nextCheckpoint, cut.checkpoint());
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
    ObjectNode json = Json.stamped(FORMAT).setAll(requireNonNull(progress).toJson());
    requireNonNull(state).update(List.of(json.toString()));
  }

  private void emit(long checkpoint) {
    Cut cut =
        new Cut(
            plan.job(), plan.history(), checkpoint, requireNonNull(progress), List.copyOf(parts));
    output.collect(new StreamRecord<>(new CommittableSummary<>(0, 1, checkpoint, 1, 0)));
    output.collect(new StreamRecord<>(new CommittableWithLineage<>(cut, checkpoint, 0)));
    parts.clear();
    nextCheckpoint = checkpoint + 1;
  }
}
