package dev.firn.flink.internal;

import static java.util.Objects.requireNonNull;

import java.io.Serializable;
import org.apache.flink.streaming.api.operators.AbstractStreamOperator;
import org.apache.flink.streaming.api.operators.OneInputStreamOperator;
import org.apache.flink.streaming.runtime.streamrecord.StreamRecord;
import org.apache.flink.util.function.ThrowingConsumer;
import org.jspecify.annotations.Nullable;

/** Runs a {@link Router} on a stream. It holds nothing across a checkpoint, and so has no state. */
public final class RouterOperator<T> extends AbstractStreamOperator<byte[]>
    implements OneInputStreamOperator<T, byte[]> {
  private static final long serialVersionUID = 1L;

  /** Makes a stream's elements into events. */
  public interface Input<T> extends Serializable {
    ThrowingConsumer<T, Exception> open(Router router);
  }

  private record Running<T>(
      Workplace place, Router router, ThrowingConsumer<T, Exception> reader) {}

  private final JobPlan plan;
  private final Input<T> input;
  private transient @Nullable Running<T> running;

  RouterOperator(JobPlan plan, Input<T> input) {
    this.plan = plan;
    this.input = input;
  }

  @Override
  public void open() {
    Workplace place = new Workplace(plan);
    Router router = new Router(place, parcel -> output.collect(new StreamRecord<>(parcel)));
    running = new Running<>(place, router, input.open(router));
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
        running.router.close();
      }
    } finally {
      super.close();
    }
  }
}
