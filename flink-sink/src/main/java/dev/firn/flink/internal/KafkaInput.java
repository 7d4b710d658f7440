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
import java.time.Duration;
import java.util.HashMap;
import java.util.Map;
import java.util.Optional;
import java.util.function.Predicate;

/** Decodes one subtask's records for its router, for as long as they go on from the last ones. */
public final class KafkaInput implements RouterOperator.Reader<KafkaRecord> {
  private static final Duration LOOK = Duration.ofSeconds(10);

  private final Router router;
  private final Predicate<String> wanted;
  private final EventFormat format;
  private final KafkaLog log;
  private final Map<String, Offsets.Topic> topics = new HashMap<>();
  private long nextLook = System.nanoTime();

  /** Flink restarts a job whose offsets Kafka has lost, and here it then ends. */
  public KafkaInput(Router router) {
    EventSettings events = KafkaStream.require(router.place().plan().pipeline());
    KafkaSettings kafka = events.kafka().orElseThrow();
    this.router = router;
    this.wanted = kafka.wanted();
    this.format = events.newFormat();
    this.log = new KafkaLog(kafka);
    try {
      Optional<String> broken = log.lostOffsets(router.seen().toString());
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
    if (System.nanoTime() - nextLook >= 0) {
      look();
    }
    Offsets.Topic topic = topics.get(element.topic());
    if (topic == null) {
      if (!wanted.test(element.topic())) {
        return; // only a savepoint still names it
      }
      look();
      topic = topics.get(element.topic());
      if (topic == null) {
        throw new FirnException.OutsideFailure(
            "The topic " + element.topic() + " was deleted while it was being read.");
      }
    }
    if (element.standIn()) {
      router.seen().pass(new Offsets.Entry(null, topic, element.partition(), element.offset() + 1));
      return;
    }
    Message message =
        new Message(
            element.value(),
            0,
            element.value().length,
            element.key(),
            element.topic(),
            element.offset() > router.seen().get(topic, element.partition()));
    Offsets.Entry record =
        new Offsets.Entry(message, topic, element.partition(), element.offset() + 1);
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
  }

  @Override
  public void close() {
    log.close();
  }

  /** A consumer takes a new topic for the old one of that name. */
  private void look() {
    log.topics().keySet().forEach(topic -> topics.put(topic.name(), topic));
    Optional<Offsets.Topic> replaced =
        router
            .seen()
            .entries()
            .map(Offsets.Entry::topic)
            .filter(read -> !read.equals(topics.getOrDefault(read.name(), read)))
            .findAny();
    if (replaced.isPresent()) {
      throw gap("the topic " + replaced.get().name() + " has been made anew");
    }
    nextLook = System.nanoTime() + LOOK.toNanos();
  }

  private static FirnException gap(String reason) {
    return new FirnException.NeedsDecision(
        "There is a gap in the log: %s. Submit the job again without a savepoint, which says how to go on."
            .formatted(reason));
  }
}
