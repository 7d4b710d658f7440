package dev.firn.writer.maintenance;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.iceberg.Schema;
import org.apache.iceberg.SchemaParser;
import org.apache.iceberg.Snapshot;
import org.apache.iceberg.StatisticsFile;
import org.apache.iceberg.TableMetadata;

/**
 * Estimates the size of one table's metadata file, a little too high. That is asked after every
 * commit, and writing the JSON would cost as much as the commit.
 */
final class MetadataSize {
  /** A snapshot's fixed fields, and its entry in the snapshot log. */
  private static final int SNAPSHOT_BYTES = 340;

  /** The table's fixed fields, with its partition specs and sort orders. */
  private static final int TABLE_BYTES = 4000;

  /** An entry of the refs, the metadata log or the statistics, without its name or path. */
  private static final int ENTRY_BYTES = 80;

  private static final int BLOB_BYTES = 180;

  /** Below this, a limit in bytes would cost more history than it saves space. */
  private static final int MIN_SNAPSHOTS = 10;

  private final Map<Integer, Integer> schemaBytes = new HashMap<>();
  private boolean keepsSchemas;

  /** From now on unused schemas count for good: not every REST catalog can remove them. */
  void keepSchemas() {
    keepsSchemas = true;
  }

  boolean keepsSchemas() {
    return keepsSchemas;
  }

  /**
   * How many snapshots of the table's average size are within the limit.
   *
   * @param leaving schemas that are about to be removed
   */
  int maxSnapshots(TableMetadata table, SnapshotLimit limit, List<Schema> leaving) {
    List<Snapshot> snapshots = table.snapshots();
    long average = 1 + snapshotBytes(snapshots) / Math.max(1, snapshots.size());
    long fitting = (limit.metadataBytes() - otherBytes(table) + of(leaving)) / average;
    return (int) Math.min(limit.snapshots(), Math.max(MIN_SNAPSHOTS, fitting));
  }

  long of(Collection<Schema> schemas) {
    long bytes = 0;
    for (Schema schema : schemas) {
      bytes +=
          schemaBytes.computeIfAbsent(
              schema.schemaId(), unused -> SchemaParser.toJson(schema).getBytes(UTF_8).length);
    }
    return bytes;
  }

  static long of(StatisticsFile entry) {
    return ENTRY_BYTES + entry.path().length() + BLOB_BYTES * (1L + entry.blobMetadata().size());
  }

  private static long snapshotBytes(List<Snapshot> snapshots) {
    long bytes = 0;
    for (Snapshot snapshot : snapshots) {
      bytes += SNAPSHOT_BYTES + String.valueOf(snapshot.manifestListLocation()).length();
      if (snapshot.summary() != null) {
        for (Map.Entry<String, String> entry : snapshot.summary().entrySet()) {
          bytes += entry.getKey().length() + entry.getValue().length() + "'':'',".length();
        }
      }
    }
    return bytes;
  }

  private long otherBytes(TableMetadata table) {
    long bytes = TABLE_BYTES + of(table.schemas());
    for (Map.Entry<String, String> property : table.properties().entrySet()) {
      // Some are JSON themselves, whose quotes are escaped.
      bytes += property.getKey().length() + property.getValue().getBytes(UTF_8).length * 5L / 4;
    }
    return bytes
        + table.refs().keySet().stream().mapToLong(name -> ENTRY_BYTES + name.length()).sum()
        + table.previousFiles().stream().mapToLong(old -> ENTRY_BYTES + old.file().length()).sum()
        + table.statisticsFiles().stream().mapToLong(MetadataSize::of).sum();
  }
}
