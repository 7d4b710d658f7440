package dev.firn.flink.internal;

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
 * events ─► EventRouter ═══► RestoreGate ─► MergeSinkWriter ═══► CommittableAggregator
 *               by table and bucket                    all to one         ─► MergeSinkCommitter
 * </pre>
 *
 * <p>Routers turn events into Arrow rows, and add to a table's {@code TableDefinition} when an
 * event needs a new column. Each writer owns some buckets of each table, and at a checkpoint writes
 * their data files and deletion vectors. The aggregator combines all writers' results into one
 * {@link Committable}, with the offsets that the routers had reached, and Flink stores that in the
 * checkpoint. It is committed once the checkpoint is complete. After a failure it is committed
 * again, which is harmless, because each table records its {@code CommittedCheckpoints}.
 *
 * <p>A committable has exactly the events before a checkpoint's barrier only if barriers are
 * aligned.
 *
 * <p>The operators' uids and the names of their states identify them in savepoints, so they must
 * never change.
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
    RestoreGate.requireAligned(environment.getCheckpointConfig().toConfiguration());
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

  @Override
  public DataStream<byte[]> addPreWriteTopology(DataStream<byte[]> batches) {
    return batches
        .partitionCustom((Integer slot, int writers) -> slot % writers, RoutedBatch::slotOf)
        .transform("Gate", batches.getType(), new RestoreGate(plan))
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
      DataStream<CommittableMessage<Committable>> committables) {
    return committables
        .global()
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
    MergeSinkCommitter committer =
        new MergeSinkCommitter(plan, context.getRestoredCheckpointId().orElse(0));
    context.metricGroup().gauge("firnParkedTables", committer::parkedTableCount);
    return committer;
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
