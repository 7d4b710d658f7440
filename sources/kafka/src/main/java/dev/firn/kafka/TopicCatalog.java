package dev.firn.kafka;

import static java.util.Objects.requireNonNull;

import dev.firn.catalog.FirnException;
import dev.firn.events.log.RecordLog;
import dev.firn.events.log.RecordLog.Trouble;
import dev.firn.events.log.TopicOffsets;
import dev.firn.events.log.TopicOffsets.Topic;
import java.time.Duration;
import java.util.Collection;
import java.util.HashMap;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentSkipListMap;
import java.util.concurrent.TimeUnit;
import java.util.function.Predicate;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.DescribeTopicsOptions;
import org.apache.kafka.clients.admin.ListOffsetsOptions;
import org.apache.kafka.clients.admin.ListOffsetsResult;
import org.apache.kafka.clients.admin.OffsetSpec;
import org.apache.kafka.clients.admin.TopicDescription;
import org.apache.kafka.common.IsolationLevel;
import org.apache.kafka.common.KafkaFuture;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.TopicPartitionInfo;
import org.apache.kafka.common.Uuid;
import org.apache.kafka.common.acl.AclOperation;
import org.apache.kafka.common.errors.TopicAuthorizationException;
import org.apache.kafka.common.errors.UnknownTopicOrPartitionException;
import org.jspecify.annotations.Nullable;

/**
 * Asks Kafka for the wanted topics and their offsets, and knows which topics cannot be read.
 * Thread-safe.
 *
 * <p>Kafka's list leaves out the topics that the user may not see, just as if they had been
 * deleted, so a topic that was there before is asked for by its name. A topic with one partition
 * that has no leader is left out whole, since its partitions are read in the order of their
 * timestamps.
 */
final class TopicCatalog {

  /** While offsets take this long, their partition may have lost its leader. */
  private static final Duration LEADER_CHECK_INTERVAL = Duration.ofSeconds(2);

  private final KafkaSettings settings;
  private final Admin admin;
  private final Predicate<String> wanted;
  private final boolean skipsUnreadable;
  private final Set<String> known = ConcurrentHashMap.newKeySet();
  private final Map<String, Trouble> unreadable = new ConcurrentSkipListMap<>();

  private volatile boolean topicBack;

  /**
   * @param skipsUnreadable whether to go on without a topic that cannot be read, instead of failing
   */
  TopicCatalog(KafkaSettings settings, Admin admin, boolean skipsUnreadable) {
    this.settings = settings;
    this.admin = admin;
    this.wanted = settings.wanted();
    this.skipsUnreadable = skipsUnreadable;
  }

  /** Each partition of some topics, with its topic. */
  static Map<TopicPartition, Topic> partitions(Map<Topic, Integer> topics) {
    Map<TopicPartition, Topic> partitions = new HashMap<>();
    topics.forEach(
        (topic, count) -> {
          for (int partition = 0; partition < count; partition++) {
            partitions.put(new TopicPartition(topic.name(), partition), topic);
          }
        });
    return partitions;
  }

  /** Takes the topics of a stored position. */
  void expect(Collection<Topic> topics) {
    topics.stream().map(Topic::name).filter(wanted).forEach(known::add);
  }

  /** The wanted topics that are read, each with its number of partitions. */
  Map<Topic, Integer> list() {
    Set<String> listed = settings.await(admin.listTopics().names());
    Set<String> names = new TreeSet<>(known);
    names.addAll(unreadable.keySet());
    listed.stream().filter(wanted).forEach(names::add);

    Map<Topic, Integer> topics = new HashMap<>();
    admin
        .describeTopics(names, new DescribeTopicsOptions().includeAuthorizedOperations(true))
        .topicNameValues()
        .forEach((name, answer) -> add(name, answer, topics));
    return topics;
  }

  /** See {@link RecordLog#unreadableTopics}. */
  Map<String, Trouble> unreadable() {
    return new TreeMap<>(unreadable);
  }

  boolean isTopicBack() {
    return topicBack;
  }

  void retry() {
    unreadable.clear();
    topicBack = false;
  }

  /** The offsets of the other topics stay as they are. */
  boolean isRead(Topic topic) {
    return wanted.test(topic.name()) && !unreadable.containsKey(topic.name());
  }

  /** The earliest offsets. The topics that are not read keep those of the given position. */
  TopicOffsets starts(Map<Topic, Integer> topics, TopicOffsets position) {
    return offsets(topics, OffsetSpec.earliest(), position);
  }

  /** The same for the offsets after the last committed records. */
  TopicOffsets ends(Map<Topic, Integer> topics, TopicOffsets position) {
    return offsets(topics, OffsetSpec.latest(), position);
  }

  /** The offset of a partition's first record from a time on, or -1 if it has none. */
  long firstOffsetSince(TopicPartition partition, long millis) {
    ListOffsetsResult answer =
        admin.listOffsets(Map.of(partition, OffsetSpec.forTimestamp(millis)));
    return settings.await(answer.partitionResult(partition)).offset();
  }

  private TopicOffsets offsets(
      Map<Topic, Integer> topics, OffsetSpec which, TopicOffsets position) {
    Map<TopicPartition, Topic> partitions = partitions(topics);
    partitions.values().removeIf(topic -> !isRead(topic));
    TopicOffsets offsets = new TopicOffsets();
    if (!partitions.isEmpty()) {
      Map<TopicPartition, OffsetSpec> asked = new HashMap<>();
      partitions.keySet().forEach(partition -> asked.put(partition, which));
      ListOffsetsOptions committed = new ListOffsetsOptions(IsolationLevel.READ_COMMITTED);
      var pending = admin.listOffsets(asked, committed).all();
      while (skipsUnreadable && !isDoneSoon(pending)) {
        list();
        if (!partitions.values().stream().allMatch(this::isRead)) {
          return offsets(topics, which, position);
        }
      }
      var answers = settings.await(pending);
      partitions.forEach(
          (each, topic) ->
              offsets.set(topic, each.partition(), requireNonNull(answers.get(each)).offset()));
    }

    position.entries().filter(entry -> !isRead(entry.topic())).forEach(offsets::advancePast);
    return offsets;
  }

  private static boolean isDoneSoon(KafkaFuture<?> answer) {
    // Kafka's own futures refuse to be completed by a timeout.
    return CompletableFuture.allOf(answer.toCompletionStage().toCompletableFuture())
        .handle((result, failure) -> true)
        .completeOnTimeout(false, LEADER_CHECK_INTERVAL.toMillis(), TimeUnit.MILLISECONDS)
        .join();
  }

  private void add(String name, KafkaFuture<TopicDescription> answer, Map<Topic, Integer> topics) {
    Throwable failure =
        answer.toCompletionStage().toCompletableFuture().handle((topic, cause) -> cause).join();
    if (failure instanceof UnknownTopicOrPartitionException) {
      known.remove(name);
      if (unreadable.containsKey(name)) {
        topicBack = true;
      }
      return;
    }

    TopicDescription topic =
        failure instanceof TopicAuthorizationException ? null : settings.await(answer);
    if (topic == null || lacksRead(topic.authorizedOperations())) {
      String text =
          "Kafka at %s does not let this user read the topic %s. Allow it Read and Describe there, or leave the topic out of source.topics."
              .formatted(settings.brokers(), name);
      if (!skipsUnreadable) {
        throw new FirnException.BadSettings(text);
      }
      unreadable.put(name, new Trouble(text, false));
      return;
    }

    known.add(name);
    Optional<TopicPartitionInfo> leaderless =
        topic.partitions().stream().filter(TopicCatalog::isLeaderless).findFirst();
    if (leaderless.isPresent() && skipsUnreadable) {
      String text =
          "Partition %d of the topic %s has no leader. Start a broker that has one of its replicas, and Firn goes on by itself."
              .formatted(leaderless.get().partition(), name);
      unreadable.put(name, new Trouble(text, true));
    } else if (unreadable.containsKey(name)) {
      topicBack = true;
    } else {
      int id = Objects.requireNonNullElse(topic.topicId(), Uuid.ZERO_UUID).hashCode();
      topics.put(new Topic(name, Integer.toHexString(id)), topic.partitions().size());
    }
  }

  private static boolean isLeaderless(TopicPartitionInfo partition) {
    return partition.leader() == null || partition.leader().isEmpty();
  }

  /** A broker that does not even name the right by which it has answered names none. */
  private static boolean lacksRead(@Nullable Set<AclOperation> rights) {
    return rights != null
        && rights.contains(AclOperation.DESCRIBE)
        && !rights.contains(AclOperation.READ);
  }
}
