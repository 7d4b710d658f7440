package dev.firn.events.log;

import static java.util.stream.Collectors.joining;

import dev.firn.events.format.RawMessage;
import java.util.Arrays;
import java.util.Comparator;
import java.util.HashMap;
import java.util.Map;
import java.util.Set;
import java.util.StringJoiner;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * The next offset of each partition, written as {@code topic@id=12,0,40;other@id=7}. What is left
 * out is 0. Of two such positions, neither may cover the other.
 */
public final class TopicOffsets implements LogCursor {
  private static final long[] NONE = new long[0];

  /**
   * A topic, told from an earlier one of the same name.
   *
   * @param id a hash of Kafka's topic id
   */
  public record Topic(String name, String id) {}

  /**
   * A record. Without a message it only moves the position to {@code next}, past offsets that have
   * no record.
   */
  public record Entry(@Nullable RawMessage message, Topic topic, int partition, long next)
      implements LogRecord {
    @Override
    public String location() {
      return "topic " + topic.name + ", partition " + partition + ", offset " + (next - 1);
    }
  }

  private final Map<Topic, long[]> topics = new HashMap<>();

  public static TopicOffsets parse(String text) {
    TopicOffsets offsets = new TopicOffsets();
    for (String part : text.split(";", -1)) {
      String[] pieces = part.split("[@=,]", -1);
      for (int i = 2; i < pieces.length; i++) {
        offsets.set(new Topic(pieces[0], pieces[1]), i - 2, Long.parseLong(pieces[i]));
      }
    }
    return offsets;
  }

  public Set<Topic> topics() {
    return topics.keySet();
  }

  /** The offset in the partition of an entry. */
  public long get(Entry entry) {
    return get(entry.topic, entry.partition);
  }

  public long get(Topic topic, int partition) {
    long[] offsets = topics.getOrDefault(topic, NONE);
    return partition < offsets.length ? offsets[partition] : 0;
  }

  public void set(Topic topic, int partition, long offset) {
    long[] offsets = topics.getOrDefault(topic, NONE);
    if (partition >= offsets.length && offset > 0) {
      offsets = Arrays.copyOf(offsets, partition + 1);
      topics.put(topic, offsets);
    }
    if (partition < offsets.length) {
      offsets[partition] = offset;
    }
  }

  /** Each offset above 0, in order. */
  public Stream<Entry> entries() {
    return topics.keySet().stream()
        .sorted(Comparator.comparing(Topic::name).thenComparing(Topic::id))
        .flatMap(
            topic ->
                IntStream.range(0, topics.getOrDefault(topic, NONE).length)
                    .mapToObj(
                        partition -> new Entry(null, topic, partition, get(topic, partition))))
        .filter(entry -> entry.next > 0);
  }

  public boolean covers(TopicOffsets other) {
    return other.entries().allMatch(this::has);
  }

  /** Moves on to wherever another is further. */
  public TopicOffsets advanceTo(TopicOffsets other) {
    other.entries().forEach(this::advancePast);
    return this;
  }

  public TopicOffsets earliest(TopicOffsets other) {
    TopicOffsets both = new TopicOffsets();
    for (Entry entry : entries().toList()) {
      both.set(entry.topic, entry.partition, Math.min(entry.next, other.get(entry)));
    }
    return both;
  }

  @Override
  public boolean has(LogRecord record) {
    Entry entry = (Entry) record;
    return get(entry.topic, entry.partition) >= entry.next;
  }

  @Override
  public void advancePast(LogRecord record) {
    if (record instanceof Entry entry && !has(entry)) {
      set(entry.topic, entry.partition, entry.next);
    }
  }

  @Override
  public String toString() {
    StringJoiner text = new StringJoiner(";").setEmptyValue("start");
    for (Topic topic : entries().map(Entry::topic).distinct().toList()) {
      LongStream offsets = Arrays.stream(topics.getOrDefault(topic, NONE));
      text.add(
          topic.name
              + "@"
              + topic.id
              + "="
              + offsets.mapToObj(Long::toString).collect(joining(",")));
    }
    return text.toString();
  }
}
