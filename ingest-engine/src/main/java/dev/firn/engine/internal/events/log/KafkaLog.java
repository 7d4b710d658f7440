package dev.firn.engine.internal.events.log;

import static java.util.Objects.requireNonNull;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.firn.engine.internal.source.Json;
import dev.firn.engine.internal.source.TableName;
import java.io.Reader;
import java.time.Duration;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.TreeSet;
import java.util.function.Predicate;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.ListOffsetsOptions;
import org.apache.kafka.clients.admin.ListOffsetsResult;
import org.apache.kafka.clients.admin.OffsetSpec;
import org.apache.kafka.clients.admin.TopicDescription;
import org.apache.kafka.common.IsolationLevel;
import org.apache.kafka.common.KafkaException;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.Uuid;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Some topics of a Kafka cluster, read without a consumer group. Firn stores nothing there. */
public final class KafkaLog implements RecordLog {
  private static final Logger LOG = LoggerFactory.getLogger(KafkaLog.class);

  private static final long USUAL_RECORD_BYTES = 1024;

  private final KafkaSettings settings;
  private final Predicate<String> wanted;
  private final Admin admin;
  private final CompactedTopics compacted;

  /** Where the topics started when the pipeline began. */
  private Offsets beginning = new Offsets();

  /** How far any table had come when the lake was read. */
  private Offsets furthest = new Offsets();

  /** The names of the topics that had lost records, other than by compaction, at a gap. */
  private Set<String> incomplete = Set.of();

  private boolean used;
  private boolean lost;
  private volatile long recordBytes = USUAL_RECORD_BYTES;

  public KafkaLog(KafkaSettings settings) {
    this.settings = settings;
    this.wanted = settings.wanted();
    try {
      this.admin = Admin.create(settings.ofAdmin());
    } catch (KafkaException e) {
      throw settings.explain(e);
    }
    this.compacted = new CompactedTopics(settings, admin);
    try {
      Set<String> present =
          topics().keySet().stream().map(Offsets.Topic::name).collect(Collectors.toSet());
      settings.topics().stream()
          .filter(topic -> present.stream().noneMatch(KafkaSettings.matcher(topic)))
          .forEach(
              topic ->
                  LOG.warn(
                      "Kafka has no topic {}, or does not show it to this user. It is read once it"
                          + " is there.",
                      topic));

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
  public Cursor cursor(String position) {
    return Offsets.parse(position);
  }

  @Override
  public boolean covers(String position, String other) {
    return Offsets.parse(position).covers(Offsets.parse(other));
  }

  @Override
  public String earliest(String left, String right) {
    return Offsets.parse(left).earliest(Offsets.parse(right)).toString();
  }

  @Override
  public synchronized void restore(String checkpoint, JsonNode note) {
    beginning = Offsets.parse(note.path("beginning").asText());
    lost = note.path("lost").asBoolean();
    used = true;
    Offsets position = Offsets.parse(checkpoint);
    furthest.passAll(position);
    // An earlier note says only that some topic has lost records.
    incomplete =
        new TreeSet<>(
            lost && !note.has("incomplete")
                ? position.topics().stream().map(Offsets.Topic::name).toList()
                : Json.list(note.path("incomplete"), JsonNode::asText));
    compacted.restore(position, note);
  }

  @Override
  public synchronized void notice(String position) {
    furthest.passAll(Offsets.parse(position));
  }

  @Override
  public synchronized String restart() {
    long millis = System.currentTimeMillis();
    Map<Offsets.Topic, Integer> topics = topics();
    incomplete = used ? incomplete(topics, furthest) : incomplete;
    furthest = new Offsets();
    lost |= used;
    beginning = offsets(topics, OffsetSpec.earliest(), new Offsets());
    compacted.restart(
        millis, topics.keySet(), beginning, offsets(topics, OffsetSpec.latest(), new Offsets()));
    return beginning.toString();
  }

  @Override
  public synchronized JsonNode note(String checkpoint) {
    ObjectNode note = Json.object().put("beginning", beginning.toString()).put("lost", lost);
    if (lost) {
      incomplete.forEach(note.putArray("incomplete")::add);
    }
    compacted.addTo(note, Offsets.parse(checkpoint));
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
    Offsets position = Offsets.parse(checkpoint);
    if (!compacted.isLookDue(position, millis)) {
      return Optional.empty();
    }
    Map<Offsets.Topic, Integer> topics = topics();
    return compactedAway(
        millis,
        topics,
        position,
        offsets(topics, OffsetSpec.earliest(), position),
        offsets(topics, OffsetSpec.latest(), position),
        // The caller may hold records that no table has yet.
        partition -> false);
  }

  private RecordLog.State state(String checkpoint, boolean withCompaction) {
    long millis = System.currentTimeMillis();
    Offsets position = Offsets.parse(checkpoint);
    Map<Offsets.Topic, Integer> topics = topics();
    Offsets start = offsets(topics, OffsetSpec.earliest(), position);
    Offsets end = offsets(topics, OffsetSpec.latest(), position);
    Optional<String> broken =
        Stream.of(
                Stream.concat(position.topics().stream(), furthest.topics().stream())
                    .filter(topic -> wanted.test(topic.name()) && !topics.containsKey(topic))
                    .map(
                        topic ->
                            "the topic %s has been deleted, or made anew".formatted(topic.name())),
                start
                    .entries()
                    .filter(entry -> !position.has(entry))
                    .map(
                        entry ->
                            "Kafka no longer has the offsets %d to %d of the topic %s, partition %d"
                                .formatted(
                                    position.get(entry.topic(), entry.partition()),
                                    entry.next() - 1,
                                    entry.topic().name(),
                                    entry.partition())),
                position
                    .entries()
                    .filter(entry -> !end.has(entry))
                    .map(
                        entry -> "Kafka has lost records that were read, such as " + entry.place()))
            .flatMap(reasons -> reasons)
            .findFirst();
    if (broken.isEmpty() && withCompaction) {
      Offsets taken = new Offsets().passAll(position).passAll(furthest);
      broken =
          compactedAway(
              millis,
              topics,
              position,
              start,
              end,
              last -> taken.get(last.topic(), last.partition()) == 0);
    }
    long records =
        end.entries()
            .mapToLong(
                entry -> Math.max(0, entry.next() - position.get(entry.topic(), entry.partition())))
            .sum();
    return new RecordLog.State(start.toString(), end.toString(), records * recordBytes, broken);
  }

  @Override
  public String end(String checkpoint) {
    return offsets(topics(), OffsetSpec.latest(), Offsets.parse(checkpoint)).toString();
  }

  @Override
  public synchronized boolean isWhole(String checkpoint) {
    Map<Offsets.Topic, Integer> topics = topics();
    return !lost
        && topics.keySet().containsAll(Offsets.parse(checkpoint).topics())
        && beginning.covers(offsets(topics, OffsetSpec.earliest(), new Offsets()))
        && compacted.retention(topics.keySet()).isEmpty();
  }

  /** A table's topics are those whose names end in its own. If it has none, any may be. */
  @Override
  public synchronized boolean hasEveryKey(TableName table, String checkpoint) {
    Map<Offsets.Topic, Integer> topics = topics();
    Set<String> lacking = incomplete(topics, Offsets.parse(checkpoint));
    Set<String> names = new TreeSet<>(lacking);
    topics.keySet().forEach(topic -> names.add(topic.name()));
    Predicate<String> own = name -> ("." + name).endsWith("." + table);
    if (names.stream().anyMatch(own)) {
      names.removeIf(own.negate());
    }
    return Collections.disjoint(names, lacking)
        && !Collections.disjoint(names, compacted.retention(topics.keySet()).keySet());
  }

  /** Each partition goes on where it was, if Kafka still has that. */
  @Override
  public String resume(String position, String checkpoint) {
    Map<Offsets.Topic, Integer> topics = topics();
    Offsets resumed = offsets(topics, OffsetSpec.earliest(), Offsets.parse(checkpoint));
    Offsets end = offsets(topics, OffsetSpec.latest(), new Offsets());
    Offsets.parse(position).entries().filter(end::has).forEach(resumed::pass);
    return resumed.toString();
  }

  @Override
  public Reader read(String from, @Nullable String until) {
    return new KafkaReading(
        this,
        compacted,
        settings,
        Offsets.parse(from),
        until == null ? null : Offsets.parse(until));
  }

  @Override
  public void close() {
    admin.close(Duration.ZERO);
  }

  /** Notes the size of some records, from which that of the unread ones is estimated. */
  void measured(long bytes, int records) {
    recordBytes = Math.max(1, bytes / records);
  }

  /** The wanted topics that there are now, each with its number of partitions. */
  public Map<Offsets.Topic, Integer> topics() {
    List<String> names =
        settings.await(admin.listTopics().names()).stream().filter(wanted).toList();
    Map<Offsets.Topic, Integer> topics = new HashMap<>();
    for (TopicDescription topic :
        settings.await(admin.describeTopics(names).allTopicNames()).values()) {
      String id =
          Integer.toHexString(
              Objects.requireNonNullElse(topic.topicId(), Uuid.ZERO_UUID).hashCode());
      topics.put(new Offsets.Topic(topic.name(), id), topic.partitions().size());
    }
    return topics;
  }

  /** Topics that the pipeline file no longer names stay as a position has them. */
  private Offsets offsets(Map<Offsets.Topic, Integer> topics, OffsetSpec which, Offsets position) {
    Map<TopicPartition, OffsetSpec> asked = new HashMap<>();
    topics.forEach(
        (topic, count) ->
            IntStream.range(0, count)
                .forEach(
                    partition -> asked.put(new TopicPartition(topic.name(), partition), which)));
    Map<TopicPartition, ListOffsetsResult.ListOffsetsResultInfo> answers =
        asked.isEmpty()
            ? Map.of()
            : settings.await(
                admin
                    .listOffsets(asked, new ListOffsetsOptions(IsolationLevel.READ_COMMITTED))
                    .all());
    Offsets offsets = new Offsets();
    topics.forEach(
        (topic, count) ->
            IntStream.range(0, count)
                .forEach(
                    partition ->
                        offsets.set(
                            topic,
                            partition,
                            requireNonNull(answers.get(new TopicPartition(topic.name(), partition)))
                                .offset())));
    position.entries().filter(entry -> !wanted.test(entry.topic().name())).forEach(offsets::pass);
    return offsets;
  }

  /** Compaction removes records without moving a topic's start. */
  private Optional<String> compactedAway(
      long millis,
      Map<Offsets.Topic, Integer> topics,
      Offsets position,
      Offsets start,
      Offsets end,
      Predicate<Offsets.Entry> untouched) {
    Offsets from = new Offsets().passAll(position).passAll(start);
    Offsets to = new Offsets();
    end.entries().filter(entry -> topics.containsKey(entry.topic())).forEach(to::pass);
    return compacted
        .loss(millis, topics.keySet(), from, to, untouched)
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
  private Set<String> incomplete(Map<Offsets.Topic, Integer> topics, Offsets position) {
    Set<String> names = new TreeSet<>(incomplete);
    Offsets end = offsets(topics, OffsetSpec.latest(), new Offsets());
    Stream.concat(
            Stream.concat(position.entries(), furthest.entries()).filter(entry -> !end.has(entry)),
            offsets(topics, OffsetSpec.earliest(), new Offsets())
                .entries()
                .filter(entry -> !beginning.has(entry)))
        .forEach(entry -> names.add(entry.topic().name()));
    return names;
  }
}
