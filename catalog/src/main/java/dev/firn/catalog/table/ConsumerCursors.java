package dev.firn.catalog.table;

import java.util.Map;
import java.util.OptionalLong;
import java.util.Set;
import java.util.TreeMap;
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

  private static final String PROPERTY_PREFIX = "firn.consumer.";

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
            .build();
  }

  public static TableMetadata remove(TableMetadata table, String consumer) {
    return TableMetadata.buildFrom(table)
        .removeRef(TAG_PREFIX + consumer)
        .removeProperties(Set.of(PROPERTY_PREFIX + consumer))
        .build();
  }
}
