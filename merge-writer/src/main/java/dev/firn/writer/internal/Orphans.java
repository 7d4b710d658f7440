package dev.firn.writer.internal;

import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.iceberg.Snapshot;
import org.apache.iceberg.TableMetadata;
import org.apache.iceberg.TableMetadataParser;
import org.apache.iceberg.TableProperties;
import org.apache.iceberg.io.FileIO;
import org.apache.iceberg.io.FileInfo;
import org.apache.iceberg.io.SupportsPrefixOperations;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Removes what killed runs have left in a table's folders: files that Firn wrote for this very
 * table, and that none of its snapshots has. Another engine's files stay, and so do those of a
 * table that was renamed and still lies in the same folder.
 */
final class Orphans {
  private static final Logger LOG = LoggerFactory.getLogger(Orphans.class);
  private static final String SWEPT_AT = "firn.orphans-removed-at";
  private static final long SWEEP_MILLIS = Duration.ofDays(1).toMillis();

  private Orphans() {}

  /**
   * Daily, for as long as the table's last commit may have left something that was too young to
   * remove.
   */
  static boolean areDue(TableMetadata table, Duration age, long now) {
    long swept = table.propertyAsLong(SWEPT_AT, table.snapshots().get(0).timestampMillis());
    return now - swept >= Math.min(SWEEP_MILLIS, age.toMillis())
        && swept - table.currentSnapshot().timestampMillis() < age.toMillis();
  }

  /**
   * The properties after a commit that is followed by a sweep, or by none. Without one, expiry
   * would keep moving the start.
   */
  static Map<String, String> toProperties(TableMetadata table, boolean sweeps, long now) {
    return Map.of(
        SWEPT_AT,
        Long.toString(
            sweeps
                ? now
                : table.propertyAsLong(SWEPT_AT, table.snapshots().get(0).timestampMillis())));
  }

  /**
   * @param before the time since which a file may belong to a commit that is still to come
   */
  static void remove(TableMetadata table, String name, FileIO io, long before) {
    if (!(io instanceof SupportsPrefixOperations storage)) {
      return;
    }
    Map<String, String> unused = new HashMap<>();
    boolean dropsVersions =
        table.propertyAsBoolean(TableProperties.METADATA_DELETE_AFTER_COMMIT_ENABLED, false);
    for (String folder : List.of("/data/", "/metadata/")) {
      for (FileInfo file : storage.listPrefix(table.location() + folder)) {
        String fileName = References.name(file.location());
        if (file.createdAtMillis() < before
            && (fileName.startsWith(NewFiles.prefix(table))
                || (dropsVersions && isVersion(fileName)))) {
          unused.put(fileName, file.location());
        }
      }
    }
    unused.remove(References.name(table.metadataFileLocation()));
    table.previousFiles().forEach(version -> unused.remove(References.name(version.file())));
    References references = new References(table, io);
    for (Snapshot snapshot : table.snapshots()) {
      if (!unused.isEmpty()) {
        references.add(snapshot).forEach(location -> unused.remove(References.name(location)));
      }
    }
    unused.values().removeIf(location -> isVersion(location) && !isVersionOf(table, io, location));
    NewFiles.delete(io, unused.values());
    if (!unused.isEmpty()) {
      LOG.info("Removed {} files of {} that no snapshot has.", unused.size(), name);
    }
  }

  private static boolean isVersion(String name) {
    return name.endsWith(".metadata.json");
  }

  private static boolean isVersionOf(TableMetadata table, FileIO io, String location) {
    try {
      return table.uuid().equals(TableMetadataParser.read(io, location).uuid());
    } catch (RuntimeException unreadable) {
      return false;
    }
  }
}
