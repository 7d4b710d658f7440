package dev.firn.engine.internal.events.log;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.firn.catalog.FirnException;
import java.time.Duration;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Predicate;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.Config;
import org.apache.kafka.clients.admin.ConfigEntry;
import org.apache.kafka.common.KafkaFuture;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.config.ConfigResource;
import org.apache.kafka.common.config.TopicConfig;

/**
 * Finds the gap that compaction leaves, which no earliest offset shows. There is one where a topic
 * is {@linkplain DeleteRetention overdue} and lacks offsets that the lake has not read: nothing
 * tells whether those were deletes. Its log calls it under one lock, apart from the reader's news.
 */
final class CompactedTopics {
  /** Kafka's default, for a topic whose settings this user may not see. */
  private static final long USUAL_RETENTION_MILLIS = Duration.ofDays(1).toMillis();

  /** A first reading may well outlast a shorter retention. */
  private static final long SHORT_RETENTION_MILLIS = Duration.ofHours(1).toMillis();

  /** Offsets that may have been deletes. */
  record Loss(Offsets.Topic topic, int partition, OffsetHoles.Hole hole) {}

  private final KafkaSettings settings;
  private final Admin admin;
  private final DeleteRetention deadline = new DeleteRetention();

  /** The end of each hole by its start. They were there before the first record was read. */
  private final Map<TopicPartition, NavigableMap<Long, Long>> oldHoles = new HashMap<>();

  /** How far the open reader is, and from where it has met no hole. */
  private final Map<TopicPartition, Long> readerAt = new ConcurrentHashMap<>();

  private final Map<TopicPartition, Long> readerUnbrokenFrom = new ConcurrentHashMap<>();
  private final Set<TopicPartition> everRead = ConcurrentHashMap.newKeySet();
  private long lookedAt;

  CompactedTopics(KafkaSettings settings, Admin admin) {
    this.settings = settings;
    this.admin = admin;
  }

  void restore(Offsets checkpoint, JsonNode note) {
    deadline.restore(checkpoint, note);
  }

  void addTo(ObjectNode note, Offsets checkpoint) {
    deadline.addTo(note, checkpoint);
  }

  /** Takes the topics as they are now. Takes a time from before their ends were asked for. */
  void restart(long millis, Collection<Offsets.Topic> topics, Offsets start, Offsets end) {
    Map<String, Long> retention = retention(topics);
    deadline.restart(millis, start, retention);
    oldHoles.clear();
    try (OffsetHoles holes = new OffsetHoles(settings)) {
      for (Offsets.Entry last : end.entries().toList()) {
        if (retention.getOrDefault(last.topic().name(), Long.MAX_VALUE) < SHORT_RETENTION_MILLIS) {
          noteOldHoles(holes, last, start.get(last.topic(), last.partition()));
        }
      }
    }
  }

  /** Whether a caller that asks very often has to look for a loss now. */
  boolean isLookDue(Offsets position, long millis) {
    return millis - lookedAt >= deadline.restMillis()
        || !deadline.overdue(position, millis, Map.of()).isEmpty();
  }

  /**
   * What a lake at a position may lack for good.
   *
   * @param millis a time from before the topics' ends were asked for
   * @param position at or after the topics' starts
   * @param untouched whether the lake has no record of a partition, and so no row to be deleted
   */
  Optional<Loss> loss(
      long millis,
      Collection<Offsets.Topic> topics,
      Offsets position,
      Offsets end,
      Predicate<Offsets.Entry> untouched) {
    Map<String, Long> retention = retention(topics);
    List<String> overdue = deadline.overdue(position, System.currentTimeMillis(), retention);
    Offsets checkedFrom = new Offsets();
    try (OffsetHoles holes = new OffsetHoles(settings)) {
      for (Offsets.Entry last : end.entries().toList()) {
        TopicPartition partition = partition(last);
        long from = last.next();
        if (overdue.contains(partition.topic())) {
          from = unreadFrom(partition, position.get(last.topic(), last.partition()));
          if (untouched.test(last) && !everRead.contains(partition)) {
            noteOldHoles(holes, last, from);
          }
          boolean marked = from < last.next() && hasTransactions(partition);
          OffsetHoles.Hole lost =
              holes.find(
                  partition, from, last.next(), hole -> mayHideDelete(partition, hole, marked));
          if (lost != null) {
            return Optional.of(new Loss(last.topic(), last.partition(), lost));
          }
        } else if (!retention.containsKey(partition.topic())) {
          from = 0;
        }
        checkedFrom.set(last.topic(), last.partition(), from);
      }
    }
    deadline.saw(millis, checkedFrom, retention);
    lookedAt = millis;
    return Optional.empty();
  }

  /** The {@code delete.retention.ms} of each topic that is compacted, or may be. */
  Map<String, Long> retention(Collection<Offsets.Topic> topics) {
    List<ConfigResource> resources =
        topics.stream()
            .map(topic -> new ConfigResource(ConfigResource.Type.TOPIC, topic.name()))
            .toList();
    Map<String, Long> retention = new HashMap<>();
    admin
        .describeConfigs(resources)
        .values()
        .forEach(
            (topic, answer) -> {
              Config config = orElse(answer, new Config(List.of()));
              String policy = value(config, TopicConfig.CLEANUP_POLICY_CONFIG).orElse("compact");
              if (policy.contains(TopicConfig.CLEANUP_POLICY_COMPACT)) {
                retention.put(
                    topic.name(),
                    value(config, TopicConfig.DELETE_RETENTION_MS_CONFIG)
                        .map(Long::parseLong)
                        .orElse(USUAL_RETENTION_MILLIS));
              }
            });
    return retention;
  }

  /** The open reader has started at an offset, or has met a hole that ends there. */
  void readerSkippedTo(TopicPartition partition, long offset) {
    readerUnbrokenFrom.put(partition, offset);
    everRead.add(partition);
  }

  void readerReached(TopicPartition partition, long offset) {
    readerAt.put(partition, offset);
  }

  void readerClosed() {
    readerAt.clear();
    readerUnbrokenFrom.clear();
  }

  private void noteOldHoles(OffsetHoles holes, Offsets.Entry last, long from) {
    NavigableMap<Long, Long> found = new TreeMap<>();
    oldHoles.put(partition(last), found);
    holes.find(
        partition(last),
        from,
        last.next(),
        hole -> {
          found.put(hole.from(), hole.to());
          return false;
        });
  }

  /** What the reader has got without a hole is on its way to the lake, whatever goes since. */
  private long unreadFrom(TopicPartition partition, long position) {
    long reached = readerAt.getOrDefault(partition, position);
    return readerUnbrokenFrom.getOrDefault(partition, Long.MAX_VALUE) <= position
        ? Math.max(position, reached)
        : position;
  }

  /** A transaction's marker is one offset. A lost delete is two: its event and its tombstone. */
  private boolean mayHideDelete(TopicPartition partition, OffsetHoles.Hole hole, boolean marked) {
    NavigableMap<Long, Long> known = oldHoles.get(partition);
    Map.Entry<Long, Long> old = known == null ? null : known.floorEntry(hole.from());
    return (old == null || old.getValue() < hole.to()) && !(marked && hole.to() - hole.from() == 1);
  }

  private boolean hasTransactions(TopicPartition partition) {
    return orElse(
        admin
            .describeProducers(List.of(partition))
            .partitionResult(partition)
            .thenApply(
                state ->
                    state.activeProducers().stream()
                        .anyMatch(producer -> producer.coordinatorEpoch().isPresent())),
        false);
  }

  /** Kafka's answer, or a stand-in if it does not give this user one. */
  private <T> T orElse(KafkaFuture<T> answer, T standIn) {
    try {
      return settings.await(answer);
    } catch (FirnException.BadSettings notAllowedToAsk) {
      return standIn;
    }
  }

  private static Optional<String> value(Config config, String name) {
    return Optional.ofNullable(config.get(name)).map(ConfigEntry::value);
  }

  private static TopicPartition partition(Offsets.Entry entry) {
    return new TopicPartition(entry.topic().name(), entry.partition());
  }
}
