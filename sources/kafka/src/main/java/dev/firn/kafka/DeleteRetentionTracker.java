package dev.firn.kafka;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.firn.events.log.TopicOffsets;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;

/**
 * Tells whether compaction can have removed a delete that the lake lacks.
 *
 * <p>Kafka keeps a tombstone for at least {@code delete.retention.ms} after it was written. So once
 * the lake has all that a topic had at some time, nothing that it lacks can go until that much
 * later. From then on the topic is <i>overdue</i>, and only its offsets can show that nothing went.
 * All times are this machine's.
 */
final class DeleteRetentionTracker {
  private static final int MAX_OBSERVATIONS = 256;
  private static final long MAX_CHECK_INTERVAL_MILLIS = Duration.ofMinutes(10).toMillis();

  /**
   * No delete beyond some offsets can have been removed before a time, plus its topic's retention.
   *
   * @param retention in milliseconds, by the name of each topic that was compacted then
   */
  private record Observation(long millis, TopicOffsets offsets, Map<String, Long> retention) {}

  private final List<Observation> ahead = new ArrayList<>();

  /** The latest observation whose offsets the lake has reached. */
  private Observation reached = new Observation(0, new TopicOffsets(), Map.of());

  private Observation stored = reached;

  void restore(TopicOffsets checkpoint, JsonNode note) {
    Map<String, Long> retention = new HashMap<>();
    note.path("delete-retention")
        .properties()
        .forEach(topic -> retention.put(topic.getKey(), topic.getValue().asLong()));
    reached = new Observation(note.path("caught-up-at").asLong(), checkpoint, retention);
    stored = reached;
  }

  /** Starts anew, with a lake that needs only what the topics have now. */
  void restart(long millis, TopicOffsets start, Map<String, Long> retention) {
    ahead.clear();
    reached = new Observation(millis, start, retention);
    stored = reached;
  }

  /** Records that at a time, every delete beyond some offsets was still there or yet to come. */
  void observe(long millis, TopicOffsets offsets, Map<String, Long> retention) {
    if (ahead.size() == MAX_OBSERVATIONS) {
      ahead.remove(MAX_OBSERVATIONS / 2);
    }
    ahead.add(new Observation(millis, offsets, retention));
  }

  /** The names of the topics that are overdue for a lake at a position. */
  List<String> overdue(TopicOffsets position, long millis, Map<String, Long> retention) {
    reach(position);
    // A retention that was raised since has brought nothing back.
    Map<String, Long> shortest = new TreeMap<>(retention);
    reached.retention.forEach((topic, then) -> shortest.merge(topic, then, Math::min));
    shortest.values().removeIf(kept -> millis - reached.millis < kept);
    return List.copyOf(shortest.keySet());
  }

  /** How long the topics may go unchecked without using up much of their retention. */
  long checkIntervalMillis() {
    return reached.retention.values().stream()
        .map(kept -> kept / 10)
        .reduce(MAX_CHECK_INTERVAL_MILLIS, Math::min);
  }

  /**
   * A changed note causes a checkpoint, so while the lake is idle the stored time advances only now
   * and then.
   */
  void addTo(ObjectNode note, TopicOffsets checkpoint) {
    reach(checkpoint);
    if (!stored.offsets.covers(checkpoint)
        || !stored.retention.equals(reached.retention)
        || reached.millis - stored.millis >= checkIntervalMillis()) {
      stored = new Observation(reached.millis, checkpoint, reached.retention);
    }
    if (!stored.retention.isEmpty()) {
      ObjectNode topics = note.put("caught-up-at", stored.millis).putObject("delete-retention");
      new TreeMap<>(stored.retention).forEach(topics::put);
    }
  }

  private void reach(TopicOffsets position) {
    for (Observation sighting : ahead) {
      if (sighting.millis >= reached.millis && position.covers(sighting.offsets)) {
        reached = sighting;
      }
    }
    ahead.removeIf(sighting -> sighting.millis < reached.millis || sighting.equals(reached));
  }
}
