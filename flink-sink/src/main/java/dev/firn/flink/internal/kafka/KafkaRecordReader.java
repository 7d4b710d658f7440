package dev.firn.flink.internal.kafka;

import dev.firn.catalog.FirnException;
import dev.firn.events.EventSettings;
import dev.firn.events.format.BadEventException;
import dev.firn.events.format.ChangeEvent;
import dev.firn.events.format.EventFormat;
import dev.firn.events.format.EventOutline;
import dev.firn.events.format.RawMessage;
import dev.firn.events.log.TopicOffsets;
import dev.firn.events.log.TopicOffsets.Topic;
import dev.firn.flink.internal.route.EventRouter;
import dev.firn.flink.internal.route.RouterOperator;
import dev.firn.kafka.KafkaLog;
import dev.firn.kafka.KafkaSettings;
import dev.firn.source.table.TableName;
import java.time.Duration;
import java.util.HashMap;
import java.util.Map;
import java.util.Optional;
import java.util.function.Predicate;

/** Decodes one subtask's records for its router, and fails at a gap in their offsets. */
public final class KafkaRecordReader implements RouterOperator.Reader<KafkaRecord> {
  private static final Duration TOPIC_CHECK_INTERVAL = Duration.ofSeconds(10);

  private final EventRouter router;
  private final Predicate<String> wanted;
  private final EventFormat format;
  private final KafkaLog log;
  private final Map<String, Topic> topics = new HashMap<>();
  private long nextTopicCheck = System.nanoTime();

  /**
   * Flink's source fails at offsets that Kafka has lost, and the job restarts. The check here then
   * ends it.
   */
  public KafkaRecordReader(EventRouter router) {
    EventSettings events = KafkaStream.require(router.context().plan().pipeline());
    KafkaSettings kafka = (KafkaSettings) events.log();
    this.router = router;
    this.wanted = kafka.wanted();
    this.format = events.newFormat();
    this.log = new KafkaLog(kafka);
    try {
      Optional<String> broken = log.lostOffsets(router.seenOffsets().toString());
      if (broken.isPresent()) {
        throw gap(broken.get());
      }
    } catch (RuntimeException e) {
      log.close();
      throw e;
    }
  }

  @Override
  public void accept(KafkaRecord element) {
    if (System.nanoTime() - nextTopicCheck >= 0) {
      checkTopics();
    }
    Topic topic = topics.get(element.topic());
    if (topic == null) {
      if (!wanted.test(element.topic())) {
        return; // only a savepoint still names it
      }
      checkTopics();
      topic = topics.get(element.topic());
      if (topic == null) {
        throw new FirnException.OutsideFailure(
            "The topic " + element.topic() + " was deleted while it was being read.");
      }
    }
    TopicOffsets seen = router.seenOffsets();
    if (element.placeholder()) {
      seen.advancePast(
          new TopicOffsets.Entry(null, topic, element.partition(), element.offset() + 1));
      return;
    }
    byte[] value = element.value();
    boolean afterSkip = element.offset() > seen.get(topic, element.partition());
    RawMessage message =
        new RawMessage(value, 0, value.length, element.key(), element.topic(), afterSkip);
    TopicOffsets.Entry record =
        new TopicOffsets.Entry(message, topic, element.partition(), element.offset() + 1);
    seen.advancePast(record);
    ChangeEvent event;
    try {
      event = format.decode(message);
    } catch (BadEventException bad) {
      TableName table = bad.table().or(() -> EventOutline.tableOf(message, format)).orElse(null);
      router.reject(new BadEventException(table, bad.reason()), record);
      return;
    }
    if (event != null) {
      router.accept(event, record, message.length());
    }
  }

  @Override
  public void close() {
    log.close();
  }

  /** A Kafka consumer does not notice when a topic is deleted and created again, so compare ids. */
  private void checkTopics() {
    log.topics().keySet().forEach(topic -> topics.put(topic.name(), topic));
    for (TopicOffsets.Entry entry : router.seenOffsets().entries().toList()) {
      Topic read = entry.topic();
      if (!read.equals(topics.getOrDefault(read.name(), read))) {
        throw gap("the topic " + read.name() + " has been made anew");
      }
    }
    nextTopicCheck = System.nanoTime() + TOPIC_CHECK_INTERVAL.toNanos();
  }

  private static FirnException gap(String reason) {
    return new FirnException.NeedsDecision(
        "There is a gap in the log: %s. Submit the job again without a savepoint, which says how to go on."
            .formatted(reason));
  }
}
