package dev.firn.flink.internal;

import dev.firn.catalog.FirnException;
import dev.firn.engine.internal.events.EventSettings;
import dev.firn.engine.internal.events.format.BadEvent;
import dev.firn.engine.internal.events.format.ChangeEvent;
import dev.firn.engine.internal.events.format.EventFormat;
import dev.firn.engine.internal.events.format.Message;
import dev.firn.engine.internal.events.log.KafkaLog;
import dev.firn.engine.internal.events.log.KafkaSettings;
import dev.firn.engine.internal.events.log.Offsets;
import dev.firn.engine.internal.settings.PipelineSettings;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Properties;
import java.util.stream.Collectors;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.typeinfo.TypeHint;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.api.java.tuple.Tuple5;
import org.apache.flink.connector.kafka.source.KafkaSource;
import org.apache.flink.connector.kafka.source.enumerator.initializer.OffsetsInitializer;
import org.apache.flink.connector.kafka.source.reader.deserializer.KafkaRecordDeserializationSchema;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.util.Collector;
import org.apache.flink.util.function.ThrowingConsumer;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.OffsetResetStrategy;
import org.apache.kafka.common.TopicPartition;

/**
 * A pipeline's topics, read by Flink's own source. An element is a record's topic, partition,
 * offset, key and value.
 */
public final class KafkaInput
    implements RouterOperator.Input<Tuple5<String, Integer, Long, byte[], byte[]>> {
  private static final long serialVersionUID = 1L;
  private static final String DISCOVERY_MILLIS = "10000";

  /** Refuses any other kind of pipeline. */
  public static EventSettings require(PipelineText pipeline) {
    if (!pipeline.hasSource("kafka")
        || !(pipeline.settings().source() instanceof EventSettings events)
        || events.lookup().isPresent()) {
      throw new FirnException.BadSettings(
          "The Flink job takes a pipeline whose source is type: kafka, in any format but intent."
              + " Run this one with the firn command, or if it is type: flink, with a FirnSink.");
    }
    return events;
  }

  public static DataStream<Tuple5<String, Integer, Long, byte[], byte[]>> stream(
      StreamExecutionEnvironment environment, JobPlan plan) {
    PipelineSettings settings = plan.pipeline().settings();
    KafkaSettings kafka = require(plan.pipeline()).kafka().orElseThrow();
    Properties properties = new Properties();
    properties.put("partition.discovery.interval.ms", DISCOVERY_MILLIS);
    properties.put("client.id.prefix", "firn-" + settings.name());
    properties.putAll(kafka.ofConsumer());
    // The connector sets it from FromLake, and warns if it is there already.
    properties.remove("auto.offset.reset");
    properties.put("commit.offsets.on.checkpoint", "false");
    Map<TopicPartition, Long> start = new HashMap<>();
    plan.offsetsOf(plan.start())
        .entries()
        .forEach(
            entry ->
                start.put(
                    new TopicPartition(entry.topic().name(), entry.partition()), entry.next()));
    return environment
        .fromSource(
            KafkaSource.<Tuple5<String, Integer, Long, byte[], byte[]>>builder()
                .setProperties(properties)
                .setTopicPattern(kafka.pattern())
                .setStartingOffsets(new FromLake(start))
                .setDeserializer(new AsTheyAre())
                .build(),
            WatermarkStrategy.noWatermarks(),
            "Kafka")
        .uid("firn-" + settings.name() + "-kafka");
  }

  @Override
  public ThrowingConsumer<Tuple5<String, Integer, Long, byte[], byte[]>, Exception> open(
      Router router) {
    JobPlan plan = router.place().plan();
    EventSettings events = require(plan.pipeline());
    KafkaSettings kafka = events.kafka().orElseThrow();
    EventFormat format = events.newFormat();
    Offsets start = plan.offsetsOf(plan.start());
    Map<String, Optional<Offsets.Topic>> topics = new HashMap<>();
    return element -> {
      Offsets.Topic topic =
          topics.computeIfAbsent(element.f0, name -> identify(kafka, name)).orElse(null);
      if (topic == null) {
        return;
      }
      // After a restore a first record may only seem to follow a hole, and its tombstone then
      // repeats a delete.
      boolean afterHole =
          element.f2 > Math.max(start.get(topic, element.f1), router.seen().get(topic, element.f1));
      Message message =
          new Message(
              element.f4,
              0,
              element.f4.length,
              element.f3.length == 0 ? null : element.f3,
              element.f0,
              afterHole);
      Offsets.Entry record = new Offsets.Entry(message, topic, element.f1, element.f2 + 1);
      router.seen().pass(record);
      ChangeEvent event;
      try {
        event = format.decode(message);
      } catch (BadEvent bad) {
        router.reject(bad, record);
        return;
      }
      if (event != null) {
        router.accept(event, record, message.length());
      }
    };
  }

  /** Empty for a topic that only a savepoint still names. */
  private static Optional<Offsets.Topic> identify(KafkaSettings kafka, String name) {
    if (!kafka.wanted().test(name)) {
      return Optional.empty();
    }
    try (KafkaLog log =
        new KafkaLog(new KafkaSettings(kafka.brokers(), List.of(name), kafka.properties()))) {
      return Optional.of(
          log.topics().keySet().stream()
              .findAny()
              .orElseThrow(
                  () ->
                      new FirnException.OutsideFailure(
                          "The topic " + name + " was deleted while it was being read.")));
    }
  }

  /** An offset that Kafka no longer has fails the job, as going on elsewhere would lose changes. */
  private record FromLake(Map<TopicPartition, Long> offsets) implements OffsetsInitializer {
    @Override
    public Map<TopicPartition, Long> getPartitionOffsets(
        Collection<TopicPartition> partitions, PartitionOffsetsRetriever unused) {
      return partitions.stream()
          .collect(
              Collectors.toMap(
                  partition -> partition, partition -> offsets.getOrDefault(partition, 0L)));
    }

    @Override
    @SuppressWarnings("deprecation") // the connector has no other type for it
    public OffsetResetStrategy getAutoOffsetResetStrategy() {
      return OffsetResetStrategy.NONE;
    }
  }

  private record AsTheyAre()
      implements KafkaRecordDeserializationSchema<Tuple5<String, Integer, Long, byte[], byte[]>> {
    private static final byte[] NO_BYTES = new byte[0];

    @Override
    public void deserialize(
        ConsumerRecord<byte[], byte[]> record,
        Collector<Tuple5<String, Integer, Long, byte[], byte[]>> out) {
      out.collect(
          Tuple5.of(
              record.topic(),
              record.partition(),
              record.offset(),
              Objects.requireNonNullElse(record.key(), NO_BYTES),
              Objects.requireNonNullElse(record.value(), NO_BYTES)));
    }

    @Override
    public TypeInformation<Tuple5<String, Integer, Long, byte[], byte[]>> getProducedType() {
      return TypeInformation.of(new TypeHint<>() {});
    }
  }
}
