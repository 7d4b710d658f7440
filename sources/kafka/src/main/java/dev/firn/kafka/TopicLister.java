package dev.firn.kafka;

import dev.firn.events.log.TopicOffsets.Topic;
import java.util.Collection;
import java.util.HashMap;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.TreeSet;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Predicate;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.DescribeTopicsOptions;
import org.apache.kafka.clients.admin.TopicDescription;
import org.apache.kafka.common.KafkaFuture;
import org.apache.kafka.common.Uuid;
import org.apache.kafka.common.acl.AclOperation;
import org.apache.kafka.common.errors.TopicAuthorizationException;
import org.apache.kafka.common.errors.UnknownTopicOrPartitionException;
import org.jspecify.annotations.Nullable;

/**
 * Lists the wanted topics. Kafka's list leaves out those that the user may not see, just as if they
 * had been deleted, so a topic that was there before is asked for by its name. Thread-safe.
 */
final class TopicLister {
  /**
   * The wanted topics at one moment.
   *
   * @param readable each with its number of partitions
   * @param denied the names of those that the user may not read
   */
  record Listing(Map<Topic, Integer> readable, Set<String> denied) {}

  private final KafkaSettings settings;
  private final Admin admin;
  private final Predicate<String> wanted;
  private final Set<String> known = ConcurrentHashMap.newKeySet();

  TopicLister(KafkaSettings settings, Admin admin) {
    this.settings = settings;
    this.admin = admin;
    this.wanted = settings.wanted();
  }

  /** Takes the topics of a stored position. */
  void expect(Collection<Topic> topics) {
    topics.stream().map(Topic::name).filter(wanted).forEach(known::add);
  }

  Listing list() {
    Set<String> listed = settings.await(admin.listTopics().names());
    Set<String> names = new TreeSet<>(known);
    listed.stream().filter(wanted).forEach(names::add);
    Listing listing = new Listing(new HashMap<>(), new TreeSet<>());
    admin
        .describeTopics(names, new DescribeTopicsOptions().includeAuthorizedOperations(true))
        .topicNameValues()
        .forEach((name, answer) -> add(name, answer, listing));
    return listing;
  }

  private void add(String name, KafkaFuture<TopicDescription> answer, Listing listing) {
    Throwable failure =
        answer.toCompletionStage().toCompletableFuture().handle((topic, cause) -> cause).join();
    if (failure instanceof UnknownTopicOrPartitionException) {
      known.remove(name);
    } else if (failure instanceof TopicAuthorizationException) {
      listing.denied.add(name);
    } else {
      TopicDescription topic = settings.await(answer);
      if (lacksRead(topic.authorizedOperations())) {
        listing.denied.add(name);
        return;
      }
      known.add(name);
      String id =
          Integer.toHexString(
              Objects.requireNonNullElse(topic.topicId(), Uuid.ZERO_UUID).hashCode());
      listing.readable.put(new Topic(name, id), topic.partitions().size());
    }
  }

  /** A broker that does not even name the right by which it has answered names none. */
  private static boolean lacksRead(@Nullable Set<AclOperation> rights) {
    return rights != null
        && rights.contains(AclOperation.DESCRIBE)
        && !rights.contains(AclOperation.READ);
  }
}
