package dev.firn.flink.internal;

import dev.firn.catalog.FirnException;
import dev.firn.engine.config.PipelineSettings;
import dev.firn.flink.internal.commit.CommittableAggregator;
import dev.firn.flink.internal.commit.MergeSinkCommitter;
import dev.firn.flink.internal.job.JobPlan;
import dev.firn.flink.internal.route.RoutedBatch;
import dev.firn.flink.internal.route.RouterOperator;
import dev.firn.flink.internal.state.Committable;
import dev.firn.flink.internal.write.MergeSinkWriter;
import dev.firn.flink.internal.write.RestoreGate;
import java.util.Collection;
import org.apache.flink.api.common.typeinfo.PrimitiveArrayTypeInfo;
import org.apache.flink.api.connector.sink2.Committer;
import org.apache.flink.api.connector.sink2.CommitterInitContext;
import org.apache.flink.api.connector.sink2.Sink;
import org.apache.flink.api.connector.sink2.SupportsCommitter;
import org.apache.flink.api.connector.sink2.SupportsWriterState;
import org.apache.flink.api.connector.sink2.WriterInitContext;
import org.apache.flink.configuration.CheckpointingOptions;
import org.apache.flink.configuration.ReadableConfig;
import org.apache.flink.core.execution.CheckpointingMode;
import org.apache.flink.core.io.SimpleVersionedSerializer;
import org.apache.flink.streaming.api.connector.sink2.CommittableMessage;
import org.apache.flink.streaming.api.connector.sink2.CommittableMessageTypeInfo;
import org.apache.flink.streaming.api.connector.sink2.SupportsPreCommitTopology;
import org.apache.flink.streaming.api.connector.sink2.SupportsPreWriteTopology;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.datastream.DataStreamSink;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;

/**
 * The merge writer as a Flink sink.
 *
 * <pre>
 * events ─► Router ═══► Gate ─► MergeSinkWriter ═══► Gatherer ─► CutCommitter
 *           by table and bucket                 all to one
 * </pre>
 *
 * <p>Routers make Arrow rows of events, and grow a table's {@code TableDefinition} when an event
 * needs it. Each writer has a {@link Share} of each table, and at a checkpoint prepares its data
 * files and deletion vectors. The gatherer makes one {@link Committable} of them all, with the
 * offsets that the routers had reached, and Flink keeps that in the checkpoint. Once the checkpoint
 * is complete the cut is committed, and after a failure it is committed again, which the table's
 * {@code CommittedCheckpoints} make harmless.
 *
 * <p>A cut is exactly the events before a checkpoint's barrier only if barriers are aligned.
 */
public final class MergeSink
    implements Sink<byte[]>,
        SupportsPreWriteTopology<byte[]>,
        SupportsWriterState<byte[], Committable>,
        SupportsPreCommitTopology<Committable, Committable>,
        SupportsCommitter<Committable> {
  private static final long serialVersionUID = 1L;

  private final JobPlan plan;

  private MergeSink(JobPlan plan) {
    this.plan = plan;
  }

  public static <T> DataStreamSink<byte[]> attach(
      DataStream<T> stream, JobPlan plan, RouterOperator.ReaderFactory<T> input) {
    StreamExecutionEnvironment environment = stream.getExecutionEnvironment();
    PipelineSettings settings = plan.pipeline().settings();
    if (!environment.getCheckpointConfig().isCheckpointingEnabled()) {
      environment
          .getCheckpointConfig()
          .setCheckpointInterval(Math.max(10, settings.commit().interval().toMillis()));
    }
    requireAligned(environment.getCheckpointConfig().toConfiguration());
    String name = "firn-" + settings.name();
    return stream
        .transform(
            "Firn router",
            PrimitiveArrayTypeInfo.BYTE_PRIMITIVE_ARRAY_TYPE_INFO,
            new RouterOperator<>(plan, input))
        .setParallelism(stream.getParallelism())
        .uid(name + "-router")
        .sinkTo(new MergeSink(plan))
        .name("Firn")
        .uid(name);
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
  public DataStream<byte[]> addPreWriteTopology(DataStream<byte[]> parcels) {
    return parcels
        .partitionCustom((Integer slot, int writers) -> slot % writers, RoutedBatch::slotOf)
        .transform("Gate", parcels.getType(), new RestoreGate(plan))
        .uid("gate");
  }

  @Override
  public MergeSinkWriter createWriter(WriterInitContext context) {
    return new MergeSinkWriter(plan, context);
  }

  @Override
  public MergeSinkWriter restoreWriter(WriterInitContext context, Collection<Committable> none) {
    return createWriter(context);
  }

  @Override
  public DataStream<CommittableMessage<Committable>> addPreCommitTopology(
      DataStream<CommittableMessage<Committable>> cuts) {
    return cuts.global()
        .transform(
            "Gatherer",
            CommittableMessageTypeInfo.of(Committable.Serializer::new),
            new CommittableAggregator(plan))
        .uid("gatherer")
        .setParallelism(1)
        .setMaxParallelism(1)
        .global();
  }

  @Override
  public Committer<Committable> createCommitter(CommitterInitContext context) {
    return new MergeSinkCommitter(plan, context.getRestoredCheckpointId().orElse(0));
  }

  @Override
  public SimpleVersionedSerializer<Committable> getWriterStateSerializer() {
    return new Committable.Serializer();
  }

  @Override
  public SimpleVersionedSerializer<Committable> getWriteResultSerializer() {
    return new Committable.Serializer();
  }

  @Override
  public SimpleVersionedSerializer<Committable> getCommittableSerializer() {
    return new Committable.Serializer();
  }
}
