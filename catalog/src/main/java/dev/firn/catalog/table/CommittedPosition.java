package dev.firn.catalog.table;

import dev.firn.catalog.FirnException;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Collectors;
import org.apache.iceberg.Snapshot;
import org.apache.iceberg.TableMetadata;

/**
 * How far a pipeline has brought a table. It is written to the snapshot's summary and, in the same
 * commit, to the table's properties, where another engine's snapshot expiry cannot remove it.
 *
 * @param position the source position, which only the source can interpret
 * @param snapshotId the snapshot that carried the position
 * @param sequenceNumber that snapshot's sequence number, which outlives the snapshot
 * @param state whatever else the pipeline needs in order to resume
 */
public record CommittedPosition(
    String position, long snapshotId, long sequenceNumber, String state) {
  /** Snapshot summary: the pipeline that made the snapshot. */
  public static final String PIPELINE = "firn.pipeline";

  /** Snapshot summary: the source position that the snapshot reflects. */
  public static final String POSITION = "firn.position";

  /** Snapshot summary: {@code copy}, {@code changes} or {@code compact}. */
  public static final String KIND = "firn.kind";

  /**
   * Snapshot summary: when the source committed the last of the snapshot's changes, in ISO 8601.
   */
  public static final String SOURCE_TIME = "firn.source-time";

  /** Snapshot summary: about when the source was as a copy or a reread found it, in ISO 8601. */
  public static final String COPY_TIME = "firn.copy-time";

  private static final String FORMAT = "firn.format-version";
  private static final String CURRENT_FORMAT = "1";
  private static final String PREFIX = "firn.pipeline.";
  private static final String POSITION_SUFFIX = ".position";
  private static final String SNAPSHOT_SUFFIX = ".snapshot-id";
  private static final String TAGGED_SUFFIX = ".tagged-snapshot-id";

  public static Optional<CommittedPosition> read(Map<String, String> properties, String pipeline) {
    String format = properties.getOrDefault(FORMAT, CURRENT_FORMAT);
    if (!format.equals(CURRENT_FORMAT)) {
      throw new FirnException.NeedsDecision(
          "The lake holds Firn state of format %s, and this release reads format %s. Nothing was changed. Upgrade Firn."
              .formatted(format, CURRENT_FORMAT));
    }
    String position = properties.get(PREFIX + pipeline + POSITION_SUFFIX);
    if (position == null) {
      return Optional.empty();
    }
    return Optional.of(
        new CommittedPosition(
            position,
            Long.parseLong(required(properties, PREFIX + pipeline + SNAPSHOT_SUFFIX)),
            Long.parseLong(required(properties, PREFIX + pipeline + ".sequence-number")),
            required(properties, PREFIX + pipeline + ".state")));
  }

  /** The pipelines that have committed to a table with these properties. */
  public static List<String> pipelines(Map<String, String> properties) {
    return properties.keySet().stream()
        .filter(key -> key.startsWith(PREFIX) && key.endsWith(POSITION_SUFFIX))
        .map(key -> key.substring(PREFIX.length(), key.length() - POSITION_SUFFIX.length()))
        .sorted()
        .toList();
  }

  public Map<String, String> toProperties(String pipeline) {
    return Map.of(
        FORMAT,
        CURRENT_FORMAT,
        PREFIX + pipeline + POSITION_SUFFIX,
        position,
        PREFIX + pipeline + SNAPSHOT_SUFFIX,
        Long.toString(snapshotId),
        PREFIX + pipeline + ".sequence-number",
        Long.toString(sequenceNumber),
        PREFIX + pipeline + ".state",
        state);
  }

  /**
   * Whether the main branch was rolled back to before this position's snapshot. A rollback leaves
   * table properties alone, so the position would otherwise claim changes that are gone.
   */
  public boolean isRolledBack(TableMetadata table) {
    ThinnedHistory history = ThinnedHistory.of(table);
    Snapshot snapshot = table.currentSnapshot();
    while (snapshot != null && snapshot.sequenceNumber() > sequenceNumber) {
      Long parent = snapshot.parentId();
      if (parent == null) {
        return true;
      }
      Snapshot previous = history.previous(snapshot);
      if (previous == null
          || (previous.snapshotId() != parent && previous.sequenceNumber() < sequenceNumber)) {
        // The older history has expired, so the ancestry cannot be followed. The snapshot is no
        // ancestor if no sequence number is left for a snapshot in between, or if it still exists,
        // without a tag, although newer ones have expired.
        boolean adjacent = snapshot.sequenceNumber() == sequenceNumber + 1;
        boolean outlived = table.snapshot(snapshotId) != null && !wasTagged(table);
        return parent != snapshotId && (adjacent || outlived);
      }
      snapshot = previous;
    }
    return snapshot == null || snapshot.snapshotId() != snapshotId;
  }

  /**
   * The properties which record that a position's snapshot was tagged. A tag can make it outlive
   * newer snapshots, which {@link #isRolledBack} must not take for a rollback.
   */
  static Map<String, String> taggedProperties(Map<String, String> properties, long snapshotId) {
    String id = Long.toString(snapshotId);
    return pipelines(properties).stream()
        .filter(pipeline -> id.equals(properties.get(PREFIX + pipeline + SNAPSHOT_SUFFIX)))
        .collect(Collectors.toMap(pipeline -> PREFIX + pipeline + TAGGED_SUFFIX, pipeline -> id));
  }

  private boolean wasTagged(TableMetadata table) {
    return table.refs().values().stream().anyMatch(ref -> ref.snapshotId() == snapshotId)
        || taggedProperties(table.properties(), snapshotId).entrySet().stream()
            .anyMatch(table.properties().entrySet()::contains);
  }

  private static String required(Map<String, String> properties, String key) {
    String value = properties.get(key);
    if (value == null) {
      throw new FirnException.NeedsDecision(
          "The table property %s has been removed. Restore it from the table's metadata log."
              .formatted(key));
    }
    return value;
  }
}
