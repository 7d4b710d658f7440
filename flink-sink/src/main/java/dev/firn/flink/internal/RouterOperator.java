package dev.firn.flink.internal;

import static java.util.Objects.requireNonNull;

import dev.firn.engine.internal.events.log.Offsets;
import dev.firn.engine.internal.source.Json;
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
 * Runs a {@link Router} on a stream. It holds no event across a checkpoint. Its state is the
 * offsets that it has passed, and every subtask is restored with those of all.
 */
public final class RouterOperator<T> extends AbstractStreamOperator<byte[]>
    implements OneInputStreamOperator<T, byte[]> {
  private static final long serialVersionUID = 1L;
  private static final int FORMAT = 1;

  /** Opens a reader in each subtask. */
  public interface Input<T> extends Serializable {
    Reader<T> open(Router router);
  }

  /** Makes a stream's elements into events. */
  public interface Reader<T> {
    void accept(T element) throws Exception;

    default void close() {}
  }

  private record Running<T>(Workplace place, Router router, Reader<T> reader) {}

  private final JobPlan plan;
  private final Input<T> input;
  private transient @Nullable ListState<String> state;
  private transient @Nullable Running<T> running;

  RouterOperator(JobPlan plan, Input<T> input) {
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
    Offsets seen = plan.start();
    for (String text : requireNonNull(state).get()) {
      seen.passAll(Offsets.parse(Json.stamped(text, FORMAT, "offsets").path("offsets").asText()));
    }
    Workplace place = new Workplace(plan);
    Router router = new Router(place, seen, parcel -> output.collect(new StreamRecord<>(parcel)));
    try {
      place.failing(() -> running = new Running<>(place, router, input.open(router)));
    } catch (RuntimeException e) {
      place.close();
      throw e;
    }
  }

  @Override
  public void snapshotState(StateSnapshotContext context) throws Exception {
    String seen = requireNonNull(running).router.seen().toString();
    requireNonNull(state).update(List.of(Json.stamped(FORMAT).put("offsets", seen).toString()));
  }

  @Override
  public void processElement(StreamRecord<T> element) throws Exception {
    Running<T> now = requireNonNull(running);
    now.place.failing(() -> now.reader.accept(element.getValue()));
  }

  @Override
  public void prepareSnapshotPreBarrier(long checkpointId) {
    finish();
  }

  @Override
  public void finish() {
    Running<T> now = requireNonNull(running);
    now.place.failing(now.router::endCheckpoint);
  }

  @Override
  public void close() throws Exception {
    try (Workplace unused = running == null ? null : running.place) {
      if (running != null) {
        running.reader.close();
        running.router.close();
      }
    } finally {
      super.close();
    }
  }
}
