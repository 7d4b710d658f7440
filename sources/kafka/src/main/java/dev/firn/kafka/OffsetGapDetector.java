package dev.firn.kafka;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.firn.events.log.RecordLog;
import dev.firn.events.log.TopicOffsets;
import dev.firn.events.log.TopicOffsets.Topic;
import dev.firn.source.support.JsonTrees;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeSet;
import java.util.stream.Stream;

/**
 * Finds the losses that offsets show: a topic that is gone, starts later or ends earlier than the
 * lake needs. It remembers which topics have had one. {@link KafkaLog} calls it under one lock.
 */
final class OffsetGapDetector {
  private final TopicCatalog catalog;

  /** Where the topics started when the pipeline began. */
  private TopicOffsets beginning = new TopicOffsets();

  /** How far any table had come when the lake was last read. */
  private TopicOffsets furthest = new TopicOffsets();

  /** The names of the topics that had lost records, other than by compaction, at a gap. */
  private Set<String> incomplete = Set.of();

  private boolean restored;
  private boolean lost;

  OffsetGapDetector(TopicCatalog catalog) {
    this.catalog = catalog;
  }

  void restore(TopicOffsets checkpoint, JsonNode note) {
    beginning = TopicOffsets.parse(note.path("beginning").asText());
    lost = note.path("lost").asBoolean();
    restored = true;
    addPosition(checkpoint);

    // An earlier note says only that some topic has lost records.
    incomplete =
        new TreeSet<>(
            lost && !note.has("incomplete")
                ? checkpoint.topics().stream().map(Topic::name).toList()
                : JsonTrees.list(note.path("incomplete"), JsonNode::asText));
  }

  void addTo(ObjectNode note) {
    note.put("beginning", beginning.toString()).put("lost", lost);
    if (lost) {
      incomplete.forEach(note.putArray("incomplete")::add);
    }
  }

  /** Takes a position that the lake has. */
  void addPosition(TopicOffsets position) {
    furthest.advanceTo(position);
    catalog.expect(position.topics());
  }

  /** How far the lake is in each partition, given its checkpoint. */
  TopicOffsets furthest(TopicOffsets checkpoint) {
    return new TopicOffsets().advanceTo(checkpoint).advanceTo(furthest);
  }

  /** Starts anew from the topics as they are now, and returns where they start. */
  TopicOffsets restart(Map<Topic, Integer> topics) {
    Set<String> lacking = restored ? incomplete(topics, furthest) : incomplete;
    TopicOffsets start = catalog.starts(topics, new TopicOffsets());

    // A new pipeline does not wait for a person, but going on after a gap needs every topic.
    for (RecordLog.Trouble trouble : catalog.unreadable().values()) {
      if (restored || trouble.temporary()) {
        throw trouble.stoppingAll();
      }
    }
    incomplete = lacking;
    furthest = new TopicOffsets();
    lost |= restored;
    beginning = start;
    return start;
  }

  /** Why the lake cannot go on from its checkpoint, given the topics' starts and ends. */
  Optional<String> find(
      Set<Topic> present, TopicOffsets checkpoint, TopicOffsets start, TopicOffsets end) {
    // Tables commit before the checkpoint does, so after a crash they have more than it says.
    TopicOffsets taken = furthest(checkpoint);
    for (Topic topic : taken.topics()) {
      if (catalog.isRead(topic) && !present.contains(topic)) {
        return Optional.of("the topic %s has been deleted, or made anew".formatted(topic.name()));
      }
    }

    for (TopicOffsets.Entry first : start.entries().toList()) {
      if (!checkpoint.has(first)) {
        return Optional.of(
            "Kafka no longer has the offsets %d to %d of the topic %s, partition %d"
                .formatted(
                    checkpoint.get(first),
                    first.next() - 1,
                    first.topic().name(),
                    first.partition()));
      }
    }

    return taken
        .entries()
        .filter(entry -> catalog.isRead(entry.topic()) && !end.has(entry))
        .findFirst()
        .map(entry -> "Kafka has lost records that were read, such as " + entry.location());
  }

  /**
   * Whether no topic has lost a record other than by compaction. One that cannot be read does not
   * count, as its tables are not replayed meanwhile.
   */
  boolean isWhole(Map<Topic, Integer> topics, TopicOffsets checkpoint) {
    Set<String> unreadable = catalog.unreadable().keySet();
    return !lost
        && checkpoint.topics().stream()
            .allMatch(topic -> topics.containsKey(topic) || unreadable.contains(topic.name()))
        && beginning.covers(catalog.starts(topics, new TopicOffsets()));
  }

  /** The names of the topics that have lost records other than by compaction. */
  Set<String> incomplete(Map<Topic, Integer> topics, TopicOffsets checkpoint) {
    Set<String> names = new TreeSet<>(incomplete);
    TopicOffsets start = catalog.starts(topics, new TopicOffsets());
    TopicOffsets end = catalog.ends(topics, new TopicOffsets());
    Stream.concat(
            furthest(checkpoint).entries().filter(entry -> !end.has(entry)),
            start.entries().filter(entry -> !beginning.has(entry)))
        .forEach(entry -> names.add(entry.topic().name()));
    return names;
  }
}
