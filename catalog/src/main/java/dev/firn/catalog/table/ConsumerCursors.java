package dev.firn.catalog.table;

import java.util.Arrays;
import java.util.Map;
import java.util.OptionalLong;
import java.util.Set;
import java.util.TreeMap;
import java.util.function.Predicate;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.iceberg.Snapshot;
import org.apache.iceberg.SnapshotRef;
import org.apache.iceberg.TableMetadata;

/**
 * Stores how far the named consumers of a change feed have read. A cursor is stored twice: as a
 * tag, so that no engine expires its snapshot, and as a table property, which remains if Firn has
 * to expire it after all.
 */
public final class ConsumerCursors {
  /** Starts the name of every cursor's tag. */
  public static final String TAG_PREFIX = "firn-consumer-";

  /** Starts the name of the consumers that publish to Kafka. */
  public static final String PUBLISHER_PREFIX = "publish-";

  /** The most commits that a publisher sends before it moves its cursor. */
  public static final int MAX_PUBLISHED_COMMITS = 50;

  private static final String PROPERTY_PREFIX = "firn.consumer.";
  private static final String READING_PREFIX = "firn.consumer-reading.";

  private ConsumerCursors() {}

  /** The snapshot that a consumer has last acknowledged, which the table may no longer have. */
  public static OptionalLong read(Map<String, String> properties, String consumer) {
    String id = properties.get(PROPERTY_PREFIX + consumer);
    return id == null ? OptionalLong.empty() : OptionalLong.of(Long.parseLong(id));
  }

  /** The snapshots that are kept for consumers, by consumer. */
  public static Map<String, Snapshot> retainedSnapshots(TableMetadata table) {
    Map<String, Snapshot> retained = new TreeMap<>();
    for (Map.Entry<String, SnapshotRef> ref : table.refs().entrySet()) {
      if (ref.getKey().startsWith(TAG_PREFIX) && ref.getValue().isTag()) {
        retained.put(
            ref.getKey().substring(TAG_PREFIX.length()),
            table.snapshot(ref.getValue().snapshotId()));
      }
    }
    return retained;
  }

  public static TableMetadata move(TableMetadata table, String consumer, long snapshotId) {
    Snapshot retained = retainedSnapshots(table).get(consumer);
    return retained != null && retained.snapshotId() == snapshotId
        ? table
        : SnapshotTags.withTag(table, TAG_PREFIX + consumer, snapshotId)
            .setProperties(Map.of(PROPERTY_PREFIX + consumer, Long.toString(snapshotId)))
            .removeProperties(finishedRead(table, consumer, snapshotId))
            .build();
  }

  public static TableMetadata remove(TableMetadata table, String consumer) {
    return TableMetadata.buildFrom(table)
        .removeRef(TAG_PREFIX + consumer)
        .removeProperties(Set.of(PROPERTY_PREFIX + consumer, READING_PREFIX + consumer))
        .build();
  }

  /**
   * How many commits after its cursor a consumer may have passed on in part. Thinning spares them,
   * as only the same commits again can undo that: their net change lacks a row that came and went.
   */
  public static int maxResentCommits(String consumer) {
    return consumer.startsWith(PUBLISHER_PREFIX) ? MAX_PUBLISHED_COMMITS : 0;
  }

  /** Records the snapshots that a consumer may acknowledge next, in place of earlier ones. */
  public static TableMetadata startRead(TableMetadata table, String consumer, Set<Long> ids) {
    String key = READING_PREFIX + consumer;
    String value = ids.stream().sorted().map(String::valueOf).collect(Collectors.joining(","));
    return value.equals(table.properties().get(key))
        ? table
        : TableMetadata.buildFrom(table).setProperties(Map.of(key, value)).build();
  }

  /** The snapshots that any consumer may acknowledge next. */
  public static Set<Long> snapshotsBeingRead(TableMetadata table) {
    return readProperties(table).flatMap(key -> idsIn(table, key)).collect(Collectors.toSet());
  }

  /** The properties of the reads of which no snapshot stays. */
  public static Set<String> staleReadProperties(TableMetadata table, Predicate<Snapshot> stays) {
    return readProperties(table)
        .filter(key -> snapshotsIn(table, key).noneMatch(stays))
        .collect(Collectors.toSet());
  }

  private static Set<String> finishedRead(TableMetadata table, String consumer, long snapshotId) {
    String key = READING_PREFIX + consumer;
    long sequence = table.snapshot(snapshotId).sequenceNumber();
    return table.properties().containsKey(key)
            && snapshotsIn(table, key).noneMatch(read -> read.sequenceNumber() > sequence)
        ? Set.of(key)
        : Set.of();
  }

  private static Stream<String> readProperties(TableMetadata table) {
    return table.properties().keySet().stream().filter(key -> key.startsWith(READING_PREFIX));
  }

  private static Stream<Snapshot> snapshotsIn(TableMetadata table, String key) {
    return idsIn(table, key).flatMap(id -> Stream.ofNullable(table.snapshot(id)));
  }

  private static Stream<Long> idsIn(TableMetadata table, String key) {
    return Arrays.stream(table.property(key, "").split(",", -1)).map(Long::valueOf);
  }
}
