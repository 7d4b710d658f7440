package dev.firn.kafka;

import static java.util.Objects.requireNonNull;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.firn.catalog.FirnException;
import dev.firn.events.log.LogCursor;
import dev.firn.events.log.RecordLog;
import dev.firn.events.log.TopicOffsets;
import dev.firn.events.log.TopicOffsets.Topic;
import dev.firn.source.support.JsonTrees;
import dev.firn.source.table.TableName;
import java.io.Reader;
import java.time.Duration;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeSet;
import java.util.function.Predicate;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.ListOffsetsOptions;
import org.apache.kafka.clients.admin.ListOffsetsResult;
import org.apache.kafka.clients.admin.OffsetSpec;
import org.apache.kafka.common.IsolationLevel;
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
  private final Predicate<String> wanted;
  private final Admin admin;
  private final TopicLister lister;
  private final boolean skipsDenied;
  private final CompactionGapDetector compacted;

  /** Where the topics started when the pipeline began. */
  private TopicOffsets beginning = new TopicOffsets();

  /** How far any table had come when the lake was read. */
  private TopicOffsets furthest = new TopicOffsets();

  /** The names of the topics that had lost records, other than by compaction, at a gap. */
  private Set<String> incomplete = Set.of();

  private TopicOffsets lastCheckpoint = new TopicOffsets();
  private volatile Set<String> denied = Set.of();
  private boolean restored;
  private boolean lost;
  private volatile long recordBytes = DEFAULT_RECORD_BYTES;

  /** A log that fails as a whole while one of its topics may not be read. */
  public KafkaLog(KafkaSettings settings) {
    this(settings, false);
  }

  /**
   * @param skipsDenied whether to read on without such topics, for a caller that reports {@link
   *     #deniedTopics}
   */
  KafkaLog(KafkaSettings settings, boolean skipsDenied) {
    this.skipsDenied = skipsDenied;
    this.settings = settings;
    this.wanted = settings.wanted();
    try {
      this.admin = Admin.create(settings.adminProperties());
    } catch (KafkaException e) {
      throw settings.explain(e);
    }
    this.lister = new TopicLister(settings, admin);
    this.compacted = new CompactionGapDetector(settings, admin);
    try {
      Set<String> present = topics().keySet().stream().map(Topic::name).collect(Collectors.toSet());
      for (String topic : settings.topics()) {
        if (Stream.concat(present.stream(), denied.stream())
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
    beginning = TopicOffsets.parse(note.path("beginning").asText());
    lost = note.path("lost").asBoolean();
    restored = true;
    TopicOffsets position = TopicOffsets.parse(checkpoint);
    furthest.advanceTo(position);
    lister.expect(position.topics());
    // An earlier note says only that some topic has lost records.
    incomplete =
        new TreeSet<>(
            lost && !note.has("incomplete")
                ? position.topics().stream().map(Topic::name).toList()
                : JsonTrees.list(note.path("incomplete"), JsonNode::asText));
    compacted.restore(position, note);
  }

  @Override
  public synchronized void addTablePosition(String position) {
    furthest.advanceTo(TopicOffsets.parse(position));
    lister.expect(furthest.topics());
  }

  @Override
  public synchronized String restart() {
    long millis = System.currentTimeMillis();
    Map<Topic, Integer> topics = topics();
    if (restored) {
      // Going on after a gap needs the offsets of every topic.
      requireNoneDenied();
    }
    incomplete = restored ? incomplete(topics, furthest) : incomplete;
    furthest = new TopicOffsets();
    lastCheckpoint = new TopicOffsets();
    lost |= restored;
    beginning = offsets(topics, OffsetSpec.earliest(), new TopicOffsets());
    compacted.restart(
        millis,
        topics.keySet(),
        beginning,
        offsets(topics, OffsetSpec.latest(), new TopicOffsets()));
    return beginning.toString();
  }

  @Override
  public synchronized JsonNode note(String checkpoint) {
    ObjectNode note = JsonTrees.object().put("beginning", beginning.toString()).put("lost", lost);
    if (lost) {
      incomplete.forEach(note.putArray("incomplete")::add);
    }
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
        offsets(topics, OffsetSpec.earliest(), position),
        offsets(topics, OffsetSpec.latest(), position),
        // The caller may hold records that no table has yet.
        partition -> false);
  }

  /**
   * How far the lake is in the topics that are not read. A reader that starts earlier has to skip
   * there, or it would never reach the other tables.
   */
  synchronized List<TopicOffsets.Entry> offsetsOfUnreadTopics() {
    return new TopicOffsets()
        .advanceTo(lastCheckpoint)
        .advanceTo(furthest)
        .entries()
        .filter(entry -> !isRead(entry.topic()))
        .toList();
  }

  private RecordLog.State state(String checkpoint, boolean withCompaction) {
    long millis = System.currentTimeMillis();
    TopicOffsets position = TopicOffsets.parse(checkpoint);
    lastCheckpoint = position;
    Map<Topic, Integer> topics = topics();
    TopicOffsets start = offsets(topics, OffsetSpec.earliest(), position);
    TopicOffsets end = offsets(topics, OffsetSpec.latest(), position);
    Optional<String> broken = findLostOffsets(topics.keySet(), position, start, end);
    if (broken.isEmpty() && withCompaction) {
      TopicOffsets taken = new TopicOffsets().advanceTo(position).advanceTo(furthest);
      broken = compactedAway(millis, topics, position, start, end, last -> taken.get(last) == 0);
    }
    long records =
        end.entries().mapToLong(entry -> Math.max(0, entry.next() - position.get(entry))).sum();
    // A table that was parked is behind the checkpoint, also in the topics that are not read.
    TopicOffsets kept = new TopicOffsets();
    start.entries().filter(entry -> isRead(entry.topic())).forEach(kept::advancePast);
    return new RecordLog.State(kept.toString(), end.toString(), records * recordBytes, broken);
  }

  private Optional<String> findLostOffsets(
      Set<Topic> present, TopicOffsets position, TopicOffsets start, TopicOffsets end) {
    for (Topic topic :
        Stream.concat(position.topics().stream(), furthest.topics().stream()).toList()) {
      if (isRead(topic) && !present.contains(topic)) {
        return Optional.of("the topic %s has been deleted, or made anew".formatted(topic.name()));
      }
    }
    for (TopicOffsets.Entry first : start.entries().toList()) {
      if (!position.has(first)) {
        return Optional.of(
            "Kafka no longer has the offsets %d to %d of the topic %s, partition %d"
                .formatted(
                    position.get(first),
                    first.next() - 1,
                    first.topic().name(),
                    first.partition()));
      }
    }
    return position
        .entries()
        .filter(entry -> !end.has(entry))
        .findFirst()
        .map(entry -> "Kafka has lost records that were read, such as " + entry.location());
  }

  @Override
  public String end(String checkpoint) {
    return offsets(topics(), OffsetSpec.latest(), TopicOffsets.parse(checkpoint)).toString();
  }

  @Override
  public synchronized boolean isWhole(String checkpoint) {
    Map<Topic, Integer> topics = topics();
    return !lost
        && topics.keySet().containsAll(TopicOffsets.parse(checkpoint).topics())
        && beginning.covers(offsets(topics, OffsetSpec.earliest(), new TopicOffsets()))
        && compacted.retention(topics.keySet()).isEmpty();
  }

  @Override
  public synchronized boolean hasEveryKey(TableName table, String checkpoint) {
    Map<Topic, Integer> topics = topics();
    Set<String> lacking = incomplete(topics, TopicOffsets.parse(checkpoint));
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
        ListOffsetsResult young =
            admin.listOffsets(Map.of(partition, OffsetSpec.forTimestamp(keptSince)));
        long first = settings.await(young.partitionResult(partition)).offset();
        if (first < 0 || first > from.get(reached)) {
          return Optional.of(
              "it has been parked for longer than the delete.retention.ms of the topic %s, so compaction may have removed deletes that it lacks"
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
    TopicOffsets resumed = offsets(topics, OffsetSpec.earliest(), TopicOffsets.parse(checkpoint));
    TopicOffsets end = offsets(topics, OffsetSpec.latest(), new TopicOffsets());
    TopicOffsets.parse(position).entries().filter(end::has).forEach(resumed::advancePast);
    return resumed.toString();
  }

  @Override
  public Reader read(String from, @Nullable String until) {
    return new KafkaLogReader(
        this,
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
    TopicLister.Listing listing = lister.list();
    denied = listing.denied();
    if (!skipsDenied) {
      requireNoneDenied();
    }
    return listing.readable();
  }

  /** As of the last look at the topics, which the engine takes before each commit. */
  @Override
  public Set<String> deniedTopics() {
    return denied;
  }

  private void requireNoneDenied() {
    if (!denied.isEmpty()) {
      throw new FirnException.BadSettings(
          "Kafka at %s does not let this user read %s. Allow it Read and Describe there, or leave that out of source.topics."
              .formatted(settings.brokers(), String.join(", ", denied)));
    }
  }

  /** The offsets of the others stay as they are. */
  boolean isRead(Topic topic) {
    return wanted.test(topic.name()) && !denied.contains(topic.name());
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

  /**
   * The earliest or latest offsets. Topics that the pipeline file no longer names keep those of the
   * given position.
   */
  private TopicOffsets offsets(
      Map<Topic, Integer> topics, OffsetSpec which, TopicOffsets position) {
    Map<TopicPartition, Topic> partitions = partitions(topics);
    TopicOffsets offsets = new TopicOffsets();
    if (!partitions.isEmpty()) {
      Map<TopicPartition, OffsetSpec> asked = new HashMap<>();
      partitions.keySet().forEach(partition -> asked.put(partition, which));
      ListOffsetsOptions committed = new ListOffsetsOptions(IsolationLevel.READ_COMMITTED);
      var answers = settings.await(admin.listOffsets(asked, committed).all());
      partitions.forEach(
          (each, topic) ->
              offsets.set(topic, each.partition(), requireNonNull(answers.get(each)).offset()));
    }
    position.entries().filter(entry -> !isRead(entry.topic())).forEach(offsets::advancePast);
    return offsets;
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
        .findLoss(millis, topics.keySet(), from, to, untouched, denied.isEmpty())
        .map(
            loss ->
                "the offsets %d to %d of the topic %s, partition %d, were not read within its delete.retention.ms, and compaction has removed them with any deletes among them%s"
                    .formatted(
                        loss.hole().from(),
                        loss.hole().to() - 1,
                        loss.topic().name(),
                        loss.partition(),
                        incomplete(topics, position).contains(loss.topic().name())
                            ? ". The topic has lost other records too, so only a new snapshot from"
                                + " its producer removes those rows"
                            : ""));
  }

  /** The names of the topics that have lost records other than by compaction. */
  private Set<String> incomplete(Map<Topic, Integer> topics, TopicOffsets position) {
    Set<String> names = new TreeSet<>(incomplete);
    TopicOffsets end = offsets(topics, OffsetSpec.latest(), new TopicOffsets());
    Stream.concat(
            Stream.concat(position.entries(), furthest.entries()).filter(entry -> !end.has(entry)),
            offsets(topics, OffsetSpec.earliest(), new TopicOffsets())
                .entries()
                .filter(entry -> !beginning.has(entry)))
        .forEach(entry -> names.add(entry.topic().name()));
    return names;
  }
}
