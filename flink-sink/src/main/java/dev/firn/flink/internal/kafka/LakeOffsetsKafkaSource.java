package dev.firn.flink.internal.kafka;

import java.io.IOException;
import java.util.Collection;
import java.util.Map;
import java.util.stream.Collectors;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.api.connector.source.Boundedness;
import org.apache.flink.api.connector.source.Source;
import org.apache.flink.api.connector.source.SourceReader;
import org.apache.flink.api.connector.source.SourceReaderContext;
import org.apache.flink.api.connector.source.SplitEnumerator;
import org.apache.flink.api.connector.source.SplitEnumeratorContext;
import org.apache.flink.api.java.typeutils.ResultTypeQueryable;
import org.apache.flink.connector.kafka.source.KafkaSource;
import org.apache.flink.connector.kafka.source.KafkaSourceBuilder;
import org.apache.flink.connector.kafka.source.enumerator.KafkaSourceEnumState;
import org.apache.flink.connector.kafka.source.enumerator.initializer.OffsetsInitializer;
import org.apache.flink.connector.kafka.source.split.KafkaPartitionSplit;
import org.apache.flink.core.io.SimpleVersionedSerializer;
import org.apache.kafka.clients.consumer.OffsetResetStrategy;
import org.apache.kafka.common.TopicPartition;

/**
 * Flink's Kafka source, which starts at the lake's offsets. It does so even after a savepoint that
 * the lake has passed, since Kafka may no longer have the records in between.
 */
final class LakeOffsetsKafkaSource<T>
    implements Source<T, KafkaPartitionSplit, KafkaSourceEnumState>, ResultTypeQueryable<T> {
  private static final long serialVersionUID = 1L;

  private final LakeOffsetsInitializer start;
  private final KafkaSource<T> kafka;

  LakeOffsetsKafkaSource(KafkaSourceBuilder<T> builder, Map<TopicPartition, Long> offsets) {
    this.start = new LakeOffsetsInitializer(offsets);
    this.kafka = builder.setStartingOffsets(start).build();
  }

  @Override
  public SimpleVersionedSerializer<KafkaPartitionSplit> getSplitSerializer() {
    SimpleVersionedSerializer<KafkaPartitionSplit> plain = kafka.getSplitSerializer();
    return new SimpleVersionedSerializer<>() {
      @Override
      public int getVersion() {
        return plain.getVersion();
      }

      @Override
      public byte[] serialize(KafkaPartitionSplit split) throws IOException {
        return plain.serialize(split);
      }

      @Override
      public KafkaPartitionSplit deserialize(int version, byte[] bytes) throws IOException {
        KafkaPartitionSplit saved = plain.deserialize(version, bytes);
        TopicPartition partition = saved.getTopicPartition();
        return new KafkaPartitionSplit(
            partition, Math.max(saved.getStartingOffset(), start.of(partition)));
      }
    };
  }

  @Override
  public Boundedness getBoundedness() {
    return kafka.getBoundedness();
  }

  @Override
  public SourceReader<T, KafkaPartitionSplit> createReader(SourceReaderContext context)
      throws Exception {
    return kafka.createReader(context);
  }

  @Override
  public SplitEnumerator<KafkaPartitionSplit, KafkaSourceEnumState> createEnumerator(
      SplitEnumeratorContext<KafkaPartitionSplit> context) {
    return kafka.createEnumerator(context);
  }

  @Override
  public SplitEnumerator<KafkaPartitionSplit, KafkaSourceEnumState> restoreEnumerator(
      SplitEnumeratorContext<KafkaPartitionSplit> context, KafkaSourceEnumState saved)
      throws IOException {
    return kafka.restoreEnumerator(context, saved);
  }

  @Override
  public SimpleVersionedSerializer<KafkaSourceEnumState> getEnumeratorCheckpointSerializer() {
    return kafka.getEnumeratorCheckpointSerializer();
  }

  @Override
  public TypeInformation<T> getProducedType() {
    return kafka.getProducedType();
  }

  /** An offset that Kafka no longer has fails the job, as going on elsewhere would lose changes. */
  private record LakeOffsetsInitializer(Map<TopicPartition, Long> offsets)
      implements OffsetsInitializer {
    long of(TopicPartition partition) {
      return offsets.getOrDefault(partition, 0L);
    }

    @Override
    public Map<TopicPartition, Long> getPartitionOffsets(
        Collection<TopicPartition> partitions, PartitionOffsetsRetriever unused) {
      return partitions.stream().collect(Collectors.toMap(partition -> partition, this::of));
    }

    @Override
    @SuppressWarnings("deprecation") // the connector has no other type for it
    public OffsetResetStrategy getAutoOffsetResetStrategy() {
      return OffsetResetStrategy.NONE;
    }
  }
}
