package dev.firn.kafka;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.firn.catalog.FirnException;
import dev.firn.events.log.TopicOffsets;
import dev.firn.events.log.TopicOffsets.Topic;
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
 * Finds the gap that compaction leaves, which the earliest offset does not show. There is one where
 * a topic is {@linkplain DeleteRetentionTracker overdue} and lacks offsets that the lake has not
 * read, as those may have been deletes. {@link KafkaLog} calls it under one lock; only the {@code
 * reader} methods are called from another thread.
 */
final class CompactionGapDetector {
  /** Kafka's default, for a topic whose settings this user may not see. */
  private static final long DEFAULT_RETENTION_MILLIS = Duration.ofDays(1).toMillis();

  /** A first reading may well outlast a shorter retention. */
  private static final long SHORT_RETENTION_MILLIS = Duration.ofHours(1).toMillis();

  /** Offsets that may have been deletes. */
  record Loss(Topic topic, int partition, OffsetHoleScanner.Hole hole) {}

  private final KafkaSettings settings;
  private final Admin admin;
  private final DeleteRetentionTracker deleteRetention = new DeleteRetentionTracker();

  /** The end of each hole by its start. They were there before the first record was read. */
  private final Map<TopicPartition, NavigableMap<Long, Long>> oldHoles = new HashMap<>();

  /** How far the open reader is, and from where it has met no hole. */
  private final Map<TopicPartition, Long> readerAt = new ConcurrentHashMap<>();

  private final Map<TopicPartition, Long> readerUnbrokenFrom = new ConcurrentHashMap<>();
  private final Set<TopicPartition> everRead = ConcurrentHashMap.newKeySet();
  private long checkedAt;

  CompactionGapDetector(KafkaSettings settings, Admin admin) {
    this.settings = settings;
    this.admin = admin;
  }

  void restore(TopicOffsets checkpoint, JsonNode note) {
    deleteRetention.restore(checkpoint, note);
  }

  void addTo(ObjectNode note, TopicOffsets checkpoint) {
    deleteRetention.addTo(note, checkpoint);
  }

  /**
   * Starts anew from the topics as they are now.
   *
   * @param millis a time from before their ends were asked for
   */
  void restart(long millis, Collection<Topic> topics, TopicOffsets start, TopicOffsets end) {
    Map<String, Long> retention = retention(topics);
    deleteRetention.restart(millis, start, retention);
    oldHoles.clear();
    try (OffsetHoleScanner holes = new OffsetHoleScanner(settings)) {
      for (TopicOffsets.Entry last : end.entries().toList()) {
        if (retention.getOrDefault(last.topic().name(), Long.MAX_VALUE) < SHORT_RETENTION_MILLIS) {
          recordOldHoles(holes, last, start.get(last));
        }
      }
    }
  }

  /** Whether a caller that asks very often has to look for a loss now. */
  boolean isCheckDue(TopicOffsets position, long millis) {
    return millis - checkedAt >= deleteRetention.checkIntervalMillis()
        || !deleteRetention.overdue(position, millis, Map.of()).isEmpty();
  }

  /**
   * What a lake at a position may lack for good.
   *
   * @param millis a time from before the topics' ends were asked for
   * @param position at or after the topics' starts
   * @param untouched whether the lake has no record of a partition, and so no row to be deleted
   * @param allTopics false while some cannot be read, so that the lake does not count as caught up
   */
  Optional<Loss> findLoss(
      long millis,
      Collection<Topic> topics,
      TopicOffsets position,
      TopicOffsets end,
      Predicate<TopicOffsets.Entry> untouched,
      boolean allTopics) {
    Map<String, Long> retention = retention(topics);
    List<String> overdue = deleteRetention.overdue(position, System.currentTimeMillis(), retention);
    TopicOffsets checkedFrom = new TopicOffsets();
    try (OffsetHoleScanner holes = new OffsetHoleScanner(settings)) {
      for (TopicOffsets.Entry last : end.entries().toList()) {
        TopicPartition partition = partition(last);
        long from = last.next();
        if (overdue.contains(partition.topic())) {
          from = unreadFrom(partition, position.get(last));
          if (untouched.test(last) && !everRead.contains(partition)) {
            recordOldHoles(holes, last, from);
          }
          boolean marked = from < last.next() && hasTransactions(partition);
          OffsetHoleScanner.Hole lost =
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
    if (allTopics) {
      deleteRetention.observe(millis, checkedFrom, retention);
    }
    checkedAt = millis;
    return Optional.empty();
  }

  /** The {@code delete.retention.ms} of each topic that is compacted, or may be. */
  Map<String, Long> retention(Collection<Topic> topics) {
    List<ConfigResource> resources =
        topics.stream()
            .map(topic -> new ConfigResource(ConfigResource.Type.TOPIC, topic.name()))
            .toList();
    Map<String, Long> retention = new HashMap<>();
    for (var answer : admin.describeConfigs(resources).values().entrySet()) {
      Config config = orElse(answer.getValue(), new Config(List.of()));
      String policy = value(config, TopicConfig.CLEANUP_POLICY_CONFIG).orElse("compact");
      if (policy.contains(TopicConfig.CLEANUP_POLICY_COMPACT)) {
        Optional<String> millis = value(config, TopicConfig.DELETE_RETENTION_MS_CONFIG);
        retention.put(
            answer.getKey().name(), millis.map(Long::parseLong).orElse(DEFAULT_RETENTION_MILLIS));
      }
    }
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

  private void recordOldHoles(OffsetHoleScanner holes, TopicOffsets.Entry last, long from) {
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

  /**
   * Records that the reader has fetched without a hole will reach the lake, even if compaction has
   * removed them since.
   */
  private long unreadFrom(TopicPartition partition, long position) {
    long reached = readerAt.getOrDefault(partition, position);
    return readerUnbrokenFrom.getOrDefault(partition, Long.MAX_VALUE) <= position
        ? Math.max(position, reached)
        : position;
  }

  /** A transaction's marker is one offset. A lost delete is two: its event and its tombstone. */
  private boolean mayHideDelete(
      TopicPartition partition, OffsetHoleScanner.Hole hole, boolean marked) {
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

  /** Kafka's answer, or a default if this user is not allowed to ask. */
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

  private static TopicPartition partition(TopicOffsets.Entry entry) {
    return new TopicPartition(entry.topic().name(), entry.partition());
  }
}
