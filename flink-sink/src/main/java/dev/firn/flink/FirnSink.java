package dev.firn.flink;

import dev.firn.catalog.FirnException;
import dev.firn.flink.internal.MergeSink;
import dev.firn.flink.internal.job.JobPlan;
import dev.firn.flink.internal.job.SerializedPipeline;
import java.nio.file.Path;
import java.util.Map;
import org.apache.flink.api.common.functions.MapFunction;
import org.apache.flink.api.common.functions.RichFunction;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.datastream.DataStreamSink;

/**
 * Writes a job's own stream to the tables of a pipeline file whose source is {@code type: flink}.
 *
 * <pre>{@code
 * FirnSink.load(Path.of("firn.yaml"))
 *     .write(orders, order -> Change.upsert("shop.orders").key("id", order.id()).set("total", order.total()));
 * }</pre>
 *
 * <p>Each checkpoint commits every table that it has changed, exactly once. The changes to one key
 * must come in order, from one subtask.
 */
public final class FirnSink {
  private final SerializedPipeline pipeline;

  private FirnSink(SerializedPipeline pipeline) {
    if (!pipeline.hasSource("flink")) {
      throw new FirnException.BadSettings(
          "A FirnSink takes a pipeline whose source is type: flink. FirnJob runs one whose source"
              + " is Kafka.");
    }
    // Mistakes in the file show here, and not when the job is built.
    pipeline.settings();
    this.pipeline = pipeline;
  }

  /**
   * Reads and checks a pipeline file. Its variables come from the environment.
   *
   * @throws FirnException.BadSettings which names the line and the key
   */
  public static FirnSink load(Path file) {
    return new FirnSink(SerializedPipeline.load(file, System.getenv()));
  }

  /**
   * Checks the text of a pipeline file.
   *
   * @param folder where its relative paths start
   * @param variables the values of its {@code ${NAME}}s
   */
  public static FirnSink parse(String yaml, Path folder, Map<String, String> variables) {
    return new FirnSink(SerializedPipeline.of(yaml, folder.resolve("(pipeline text)"), variables));
  }

  /**
   * Adds the sink to a stream, and makes the lake if it is new. If the job has no checkpoints yet,
   * it gets one every {@code commit.interval}.
   *
   * @param toChange no rich function; it runs with the stream's parallelism
   * @return the sink, whose parallelism is the number of writers
   */
  public <T> DataStreamSink<?> write(DataStream<T> stream, MapFunction<T, Change> toChange) {
    if (toChange instanceof RichFunction) {
      throw new IllegalArgumentException(
          "toChange is never opened, so it cannot be a rich function. Map the stream first.");
    }
    MapFunction<T, Change> clean = stream.getExecutionEnvironment().clean(toChange);
    return MergeSink.attach(
        stream,
        JobPlan.begin(pipeline),
        router ->
            value -> {
              Change change = clean.map(value);
              router.accept(change.toEvent(router.now()), null, change.bytes());
            });
  }
}
