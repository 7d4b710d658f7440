package dev.firn.flink.internal.kafka;

import dev.firn.catalog.FirnException;
import dev.firn.engine.config.PipelineSettings;
import dev.firn.events.EventSettings;
import dev.firn.events.log.TopicOffsets;
import dev.firn.flink.internal.job.JobPlan;
import dev.firn.flink.internal.job.SerializedPipeline;
import dev.firn.kafka.KafkaSettings;
import java.util.HashMap;
import java.util.Map;
import java.util.Objects;
import java.util.Properties;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.connector.kafka.source.KafkaSource;
import org.apache.flink.connector.kafka.source.KafkaSourceBuilder;
import org.apache.flink.connector.kafka.source.reader.deserializer.KafkaRecordDeserializationSchema;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.util.Collector;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.common.TopicPartition;

/** A pipeline's topics, read by Flink's own source. */
public final class KafkaStream {
  private static final String DISCOVERY_MILLIS = "10000";

  private KafkaStream() {}

  /** Refuses any other kind of pipeline. */
  public static EventSettings require(SerializedPipeline pipeline) {
    if (!pipeline.hasSource("kafka")
        || !(pipeline.settings().source() instanceof EventSettings events)
        || events.lookup().isPresent()) {
      throw new FirnException.BadSettings(
          "The Flink job takes a pipeline whose source is type: kafka, in any format but intent."
              + " Run this one with the firn command, or if it is type: flink, with a FirnSink.");
    }
    return events;
  }

  public static DataStream<KafkaRecord> of(StreamExecutionEnvironment environment, JobPlan plan) {
    PipelineSettings settings = plan.pipeline().settings();
    KafkaSettings kafka = (KafkaSettings) require(plan.pipeline()).log();
    Properties properties = new Properties();
    properties.put("partition.discovery.interval.ms", DISCOVERY_MILLIS);
    properties.put("client.id.prefix", "firn-" + settings.name());
    properties.putAll(kafka.consumerProperties());
    // The connector sets it from LakeOffsetsKafkaSource, and warns if it is there already.
    properties.remove("auto.offset.reset");
    properties.put("commit.offsets.on.checkpoint", "false");
    properties.merge(
        "interceptor.classes",
        SkippedOffsetInterceptor.class.getName(),
        (theirs, ours) -> ours + "," + theirs);
    Map<TopicPartition, Long> start = new HashMap<>();
    for (TopicOffsets.Entry entry : plan.startOffsets().entries().toList()) {
      start.put(new TopicPartition(entry.topic().name(), entry.partition()), entry.next());
    }
    KafkaSourceBuilder<KafkaRecord> builder =
        KafkaSource.<KafkaRecord>builder()
            .setProperties(properties)
            .setTopicPattern(kafka.pattern())
            .setDeserializer(new RawRecordDeserializer());
    return environment
        .fromSource(
            new LakeOffsetsKafkaSource<>(builder, start), WatermarkStrategy.noWatermarks(), "Kafka")
        .uid("firn-" + settings.name() + "-kafka");
  }

  private record RawRecordDeserializer() implements KafkaRecordDeserializationSchema<KafkaRecord> {
    private static final byte[] NO_BYTES = new byte[0];

    @Override
    public void deserialize(ConsumerRecord<byte[], byte[]> record, Collector<KafkaRecord> out) {
      out.collect(
          new KafkaRecord(
              record.topic(),
              record.partition(),
              record.offset(),
              record.key(),
              Objects.requireNonNullElse(record.value(), NO_BYTES),
              SkippedOffsetInterceptor.isPlaceholder(record)));
    }

    @Override
    public TypeInformation<KafkaRecord> getProducedType() {
      return TypeInformation.of(KafkaRecord.class);
    }
  }
}
