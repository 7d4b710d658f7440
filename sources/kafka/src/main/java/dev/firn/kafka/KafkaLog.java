package dev.firn.kafka;

import static java.util.Objects.requireNonNull;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.firn.events.log.LogCursor;
import dev.firn.events.log.RecordLog;
import dev.firn.events.log.RecordLog.Trouble;
import dev.firn.events.log.TopicOffsets;
import dev.firn.events.log.TopicOffsets.Topic;
import dev.firn.source.support.JsonTrees;
import dev.firn.source.table.TableName;
import java.time.Duration;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeSet;
import java.util.function.Predicate;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.common.KafkaException;
import org.apache.kafka.common.TopicPartition;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Some topics of a Kafka cluster, read without a consumer group. Firn stores nothing there. */
public final class KafkaLog implements RecordLog {
  private static final Logger LOG = LoggerFactory.getLogger(KafkaLog.class);

  private static final long DEFAULT_RECORD_BYTES = 1024;

  private final KafkaSettings settings;

  private final Admin admin;
  private final TopicCatalog catalog;
  private final OffsetGapDetector gaps;
  private final CompactionGapDetector compacted;

  private TopicOffsets lastCheckpoint = new TopicOffsets();
  private volatile long recordBytes = DEFAULT_RECORD_BYTES;

  /** A log that fails as a whole while one of its topics cannot be read. */
  public KafkaLog(KafkaSettings settings) {
    this(settings, false);
  }

  /**
   * @param skipsUnreadable whether to read on without such topics, for a caller that reports {@link
   *     #unreadableTopics}
   */
  KafkaLog(KafkaSettings settings, boolean skipsUnreadable) {
    this.settings = settings;
    try {
      this.admin = Admin.create(settings.adminProperties());
    } catch (KafkaException e) {
      throw settings.explain(e);
    }
    this.catalog = new TopicCatalog(settings, admin, skipsUnreadable);
    this.gaps = new OffsetGapDetector(catalog);
    this.compacted = new CompactionGapDetector(settings, admin);
    try {
      Set<String> present = topics().keySet().stream().map(Topic::name).collect(Collectors.toSet());
      for (String topic : settings.topics()) {
        if (Stream.concat(present.stream(), unreadableTopics().keySet().stream())
            .noneMatch(KafkaSettings.matcher(topic))) {
          LOG.warn(
              "Kafka has no topic {}, or does not show it to this user. It is read once it is"
                  + " there.",
              topic);
        }
      }

    } catch (RuntimeException e) {
      close();
      throw e;
    }
  }

  @Override
  public String kind() {
    return "Kafka";
  }

  @Override
  public List<String> identities() {
    String cluster = settings.await(admin.describeCluster().clusterId());
    return List.of(cluster + " " + new TreeSet<>(settings.topics()));
  }

  @Override
  public LogCursor cursor(String position) {
    return TopicOffsets.parse(position);
  }

  @Override
  public boolean covers(String position, String other) {
    return TopicOffsets.parse(position).covers(TopicOffsets.parse(other));
  }

  @Override
  public String earliest(String left, String right) {
    return TopicOffsets.parse(left).earliest(TopicOffsets.parse(right)).toString();
  }

  @Override
  public synchronized void restore(String checkpoint, JsonNode note) {
    TopicOffsets position = TopicOffsets.parse(checkpoint);
    gaps.restore(position, note);
    compacted.restore(position, note);
  }

  @Override
  public synchronized void addTablePosition(String position) {
    gaps.addPosition(TopicOffsets.parse(position));
  }

  @Override
  public synchronized String restart() {
    long millis = System.currentTimeMillis();
    Map<Topic, Integer> topics = topics();
    TopicOffsets start = gaps.restart(topics);
    lastCheckpoint = new TopicOffsets();
    compacted.restart(millis, topics.keySet(), start, catalog.ends(topics, new TopicOffsets()));
    return start.toString();
  }

  @Override
  public synchronized JsonNode note(String checkpoint) {
    ObjectNode note = JsonTrees.object();
    gaps.addTo(note);
    compacted.addTo(note, TopicOffsets.parse(checkpoint));
    return note;
  }

  /** Kafka tells no sizes by offset, so those of what lies ahead are an estimate. */
  @Override
  public synchronized RecordLog.State state(String checkpoint) {
    return state(checkpoint, true);
  }

  /** Why Kafka no longer has a position's offsets, if it has not. Compaction does not count. */
  public synchronized Optional<String> lostOffsets(String position) {
    return state(position, false).broken();
  }

  /**
   * Why compaction may have removed deletes after a checkpoint, if it may. It asks Kafka only now
   * and then while that cannot be.
   */
  public synchronized Optional<String> lostDeletes(String checkpoint) {
    long millis = System.currentTimeMillis();
    TopicOffsets position = TopicOffsets.parse(checkpoint);
    if (!compacted.isCheckDue(position, millis)) {
      return Optional.empty();
    }
    Map<Topic, Integer> topics = topics();
    return compactedAway(
        millis,
        topics,
        position,
        catalog.starts(topics, position),
        catalog.ends(topics, position),
        // The caller may hold records that no table has yet.
        partition -> false);
  }

  /**
   * How far the lake is in the topics that are not read. A reader that starts earlier has to skip
   * there, or it would never reach the other tables.
   */
  synchronized List<TopicOffsets.Entry> offsetsOfUnreadTopics() {
    return gaps.furthest(lastCheckpoint)
        .entries()
        .filter(entry -> !catalog.isRead(entry.topic()))
        .toList();
  }

  private RecordLog.State state(String checkpoint, boolean withCompaction) {
    long millis = System.currentTimeMillis();
    TopicOffsets position = TopicOffsets.parse(checkpoint);
    lastCheckpoint = position;
    Map<Topic, Integer> topics = topics();
    TopicOffsets start = catalog.starts(topics, position);
    TopicOffsets end = catalog.ends(topics, position);
    Optional<String> broken = gaps.find(topics.keySet(), position, start, end);
    if (broken.isEmpty() && withCompaction) {
      TopicOffsets taken = gaps.furthest(position);
      broken = compactedAway(millis, topics, position, start, end, last -> taken.get(last) == 0);
    }
    long records =
        end.entries().mapToLong(entry -> Math.max(0, entry.next() - position.get(entry))).sum();
    // A table that was parked is behind the checkpoint, also in the topics that are not read.
    TopicOffsets kept = new TopicOffsets();
    start.entries().filter(entry -> catalog.isRead(entry.topic())).forEach(kept::advancePast);
    return new RecordLog.State(kept.toString(), end.toString(), records * recordBytes, broken);
  }

  @Override
  public String end(String checkpoint) {
    return catalog.ends(topics(), TopicOffsets.parse(checkpoint)).toString();
  }

  @Override
  public synchronized boolean isWhole(String checkpoint) {
    Map<Topic, Integer> topics = topics();
    return gaps.isWhole(topics, TopicOffsets.parse(checkpoint))
        && compacted.retention(topics.keySet()).isEmpty();
  }

  @Override
  public synchronized boolean hasEveryKey(TableName table, String checkpoint) {
    Map<Topic, Integer> topics = topics();
    Set<String> lacking = gaps.incomplete(topics, TopicOffsets.parse(checkpoint));
    Set<String> names = new TreeSet<>(lacking);
    topics.keySet().forEach(topic -> names.add(topic.name()));
    retainTopicsOf(table, names);
    return Collections.disjoint(names, lacking)
        && !Collections.disjoint(names, compacted.retention(topics.keySet()).keySet());
  }

  /** Kafka keeps a tombstone for a time, so the first record that is younger than that decides. */
  @Override
  public synchronized Optional<String> lostDeletes(
      TableName table, String position, String checkpoint) {
    Map<Topic, Integer> topics = topics();
    Set<String> own =
        topics.keySet().stream().map(Topic::name).collect(Collectors.toCollection(TreeSet::new));
    retainTopicsOf(table, own);
    Map<String, Long> retention = compacted.retention(topics.keySet());
    TopicOffsets from = TopicOffsets.parse(position);
    for (TopicOffsets.Entry reached : TopicOffsets.parse(checkpoint).entries().toList()) {
      String name = reached.topic().name();
      if (own.contains(name) && retention.containsKey(name) && !from.has(reached)) {
        long keptSince =
            Math.max(0, System.currentTimeMillis() - requireNonNull(retention.get(name)));
        TopicPartition partition = new TopicPartition(name, reached.partition());
        long first = catalog.firstOffsetSince(partition, keptSince);
        if (first < 0 || first > from.get(reached)) {
          return Optional.of(
              "it has been behind for longer than the delete.retention.ms of the topic %s, so compaction may have removed deletes that it lacks"
                  .formatted(name));
        }
      }
    }
    return Optional.empty();
  }

  /** Each partition goes on where it was, if Kafka still has that. */
  @Override
  public String resume(String position, String checkpoint) {
    Map<Topic, Integer> topics = topics();
    TopicOffsets resumed = catalog.starts(topics, TopicOffsets.parse(checkpoint));
    TopicOffsets end = catalog.ends(topics, new TopicOffsets());
    TopicOffsets.parse(position).entries().filter(end::has).forEach(resumed::advancePast);
    return resumed.toString();
  }

  @Override
  public Reader read(String from, @Nullable String until) {
    return new KafkaLogReader(
        this,
        catalog,
        compacted,
        settings,
        TopicOffsets.parse(from),
        until == null ? null : TopicOffsets.parse(until));
  }

  @Override
  public void close() {
    admin.close(Duration.ZERO);
  }

  /** Records the size of some records, from which that of the unread ones is estimated. */
  void recordSizes(long bytes, int records) {
    recordBytes = Math.max(1, bytes / records);
  }

  /** The wanted topics that can be read now, each with its number of partitions. */
  public Map<Topic, Integer> topics() {
    return catalog.list();
  }

  @Override
  public Map<String, Trouble> unreadableTopics() {
    return catalog.unreadable();
  }

  @Override
  public boolean isTopicBack() {
    return catalog.isTopicBack();
  }

  @Override
  public void retryTopics() {
    catalog.retry();
  }

  /** A table's topics are those whose names end in its own. If it has none, any may be. */
  private static void retainTopicsOf(TableName table, Set<String> names) {
    Predicate<String> own = name -> ("." + name).endsWith("." + table);
    if (names.stream().anyMatch(own)) {
      names.removeIf(own.negate());
    }
  }

  /** Compaction removes records without moving a topic's start. */
  private Optional<String> compactedAway(
      long millis,
      Map<Topic, Integer> topics,
      TopicOffsets position,
      TopicOffsets start,
      TopicOffsets end,
      Predicate<TopicOffsets.Entry> untouched) {
    TopicOffsets from = new TopicOffsets().advanceTo(position).advanceTo(start);
    TopicOffsets to = new TopicOffsets();
    end.entries().filter(entry -> topics.containsKey(entry.topic())).forEach(to::advancePast);
    return compacted
        .findLoss(millis, topics.keySet(), from, to, untouched, unreadableTopics().isEmpty())
        .map(
            loss ->
                "the offsets %d to %d of the topic %s, partition %d, were not read within its delete.retention.ms, and compaction has removed them with any deletes among them%s"
                    .formatted(
                        loss.hole().from(),
                        loss.hole().to() - 1,
                        loss.topic().name(),
                        loss.partition(),
                        gaps.incomplete(topics, position).contains(loss.topic().name())
                            ? ". The topic has lost other records too, so only a new snapshot from"
                                + " its producer removes those rows"
                            : ""));
  }
}
