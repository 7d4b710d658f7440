package dev.firn.writer.maintenance;

import static dev.firn.writer.internal.files.ReferencedFiles.fileName;

import dev.firn.writer.internal.files.ReferencedFiles;
import dev.firn.writer.internal.files.UncommittedFiles;
import dev.firn.writer.internal.recordindex.RecordIndex;
import dev.firn.writer.internal.statistics.StatisticsEntries;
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
 * table, and that none of its snapshots has, retired or not. Another engine's files stay, and so do
 * those of a table that was renamed and still lies in the same folder.
 */
public final class OrphanFiles {
  private static final Logger LOG = LoggerFactory.getLogger(OrphanFiles.class);
  private static final String REMOVED_AT_PROPERTY = "firn.orphans-removed-at";
  private static final long REMOVAL_INTERVAL_MILLIS = Duration.ofDays(1).toMillis();

  private OrphanFiles() {}

  /**
   * Daily, for as long as the table's last commit may have left something that was too young to
   * remove.
   */
  static boolean areDue(TableMetadata table, Duration age, long now) {
    long removedAt = lastRemoval(table);
    return now - removedAt >= Math.min(REMOVAL_INTERVAL_MILLIS, age.toMillis())
        && removedAt - table.currentSnapshot().timestampMillis() < age.toMillis();
  }

  /**
   * The time of the last removal, for a commit that may be followed by one. It is stored even
   * without a removal, because its default is the oldest snapshot's time, which each expiry moves.
   */
  static Map<String, String> toProperties(TableMetadata table, boolean removes, long now) {
    return Map.of(REMOVED_AT_PROPERTY, Long.toString(removes ? now : lastRemoval(table)));
  }

  /**
   * Removes a table's orphans.
   *
   * @param before the time since which a file may belong to a commit that is still to come
   */
  public static void remove(TableMetadata table, String name, FileIO io, long before) {
    if (!(io instanceof SupportsPrefixOperations storage)) {
      return;
    }
    Map<String, String> unused = new HashMap<>();
    boolean dropsVersions =
        table.propertyAsBoolean(TableProperties.METADATA_DELETE_AFTER_COMMIT_ENABLED, false);
    for (String folder : List.of("/data/", "/metadata/")) {
      for (FileInfo file : storage.listPrefix(table.location() + folder)) {
        String found = fileName(file.location());
        if (file.createdAtMillis() < before
            && (found.startsWith(UncommittedFiles.prefix(table))
                || (dropsVersions && isMetadataFile(found)))) {
          unused.put(found, file.location());
        }
      }
    }
    unused.remove(fileName(table.metadataFileLocation()));
    table.previousFiles().forEach(version -> unused.remove(fileName(version.file())));
    RecordIndex.locations(table).forEach(location -> unused.remove(fileName(location)));
    StatisticsEntries.locations(table).forEach(location -> unused.remove(fileName(location)));
    if (!unused.isEmpty()) {
      unused.keySet().removeAll(new RetiredSnapshots(table, io).fileNames());
    }
    ReferencedFiles references = new ReferencedFiles(table, io);
    for (Snapshot snapshot : table.snapshots()) {
      if (!unused.isEmpty()) {
        references.add(snapshot).forEach(location -> unused.remove(fileName(location)));
      }
    }
    unused
        .values()
        .removeIf(location -> isMetadataFile(location) && !isMetadataFileOf(table, io, location));
    UncommittedFiles.delete(io, unused.values());
    if (!unused.isEmpty()) {
      LOG.info("Removed {} files of {} that no snapshot has.", unused.size(), name);
    }
  }

  static boolean wereRemovedBetween(TableMetadata earlier, TableMetadata later) {
    return later.propertyAsLong(REMOVED_AT_PROPERTY, 0)
        != earlier.propertyAsLong(REMOVED_AT_PROPERTY, 0);
  }

  private static long lastRemoval(TableMetadata table) {
    return table.propertyAsLong(REMOVED_AT_PROPERTY, table.snapshots().get(0).timestampMillis());
  }

  private static boolean isMetadataFile(String name) {
    return name.endsWith(".metadata.json");
  }

  private static boolean isMetadataFileOf(TableMetadata table, FileIO io, String location) {
    try {
      return table.uuid().equals(TableMetadataParser.read(io, location).uuid());
    } catch (RuntimeException unreadable) {
      return false;
    }
  }
}
