package dev.firn.flink.internal.route;

import static java.util.Objects.requireNonNull;

import dev.firn.events.log.TopicOffsets;
import dev.firn.flink.internal.job.JobPlan;
import dev.firn.flink.internal.job.SubtaskContext;
import dev.firn.source.support.JsonTrees;
import java.io.Serializable;
import java.util.List;
import org.apache.flink.api.common.state.ListState;
import org.apache.flink.api.common.state.ListStateDescriptor;
import org.apache.flink.runtime.state.StateInitializationContext;
import org.apache.flink.runtime.state.StateSnapshotContext;
import org.apache.flink.streaming.api.operators.AbstractStreamOperator;
import org.apache.flink.streaming.api.operators.OneInputStreamOperator;
import org.apache.flink.streaming.runtime.streamrecord.StreamRecord;
import org.jspecify.annotations.Nullable;

/**
 * Runs an {@link EventRouter} on a stream. It holds no event across a checkpoint. Its state is the
 * offsets that it has read, and every subtask is restored with those of all.
 */
public final class RouterOperator<T> extends AbstractStreamOperator<byte[]>
    implements OneInputStreamOperator<T, byte[]> {
  private static final long serialVersionUID = 1L;
  private static final int FORMAT = 1;

  /** Opens a reader in each subtask. */
  public interface ReaderFactory<T> extends Serializable {
    Reader<T> open(EventRouter router);
  }

  /** Makes a stream's elements into events. */
  public interface Reader<T> {
    void accept(T element) throws Exception;

    default void close() {}
  }

  private record Running<T>(SubtaskContext context, EventRouter router, Reader<T> reader) {}

  private final JobPlan plan;
  private final ReaderFactory<T> input;
  private transient @Nullable ListState<String> state;
  private transient @Nullable Running<T> running;

  public RouterOperator(JobPlan plan, ReaderFactory<T> input) {
    this.plan = plan;
    this.input = input;
  }

  @Override
  public void initializeState(StateInitializationContext context) throws Exception {
    state =
        context
            .getOperatorStateStore()
            .getUnionListState(new ListStateDescriptor<>("seen", String.class));
  }

  @Override
  public void open() throws Exception {
    TopicOffsets seen = plan.startOffsets();
    for (String text : requireNonNull(state).get()) {
      seen.advanceTo(
          TopicOffsets.parse(
              JsonTrees.versioned(text, FORMAT, "offsets").path("offsets").asText()));
    }
    SubtaskContext context = new SubtaskContext(plan);
    EventRouter router =
        new EventRouter(context, seen, batch -> output.collect(new StreamRecord<>(batch)));
    try {
      context.failJobOnFatalError(
          () -> running = new Running<>(context, router, input.open(router)));
    } catch (RuntimeException e) {
      context.close();
      throw e;
    }
  }

  @Override
  public void snapshotState(StateSnapshotContext context) throws Exception {
    String seen = requireNonNull(running).router.seenOffsets().toString();
    requireNonNull(state)
        .update(List.of(JsonTrees.versioned(FORMAT).put("offsets", seen).toString()));
  }

  @Override
  public void processElement(StreamRecord<T> element) throws Exception {
    Running<T> now = requireNonNull(running);
    now.context.failJobOnFatalError(() -> now.reader.accept(element.getValue()));
  }

  @Override
  public void prepareSnapshotPreBarrier(long checkpointId) {
    finish();
  }

  @Override
  public void finish() {
    Running<T> now = requireNonNull(running);
    now.context.failJobOnFatalError(now.router::endCheckpoint);
  }

  @Override
  public void close() throws Exception {
    try (SubtaskContext unused = running == null ? null : running.context) {
      if (running != null) {
        running.reader.close();
        running.router.close();
      }
    } finally {
      super.close();
    }
  }
}
