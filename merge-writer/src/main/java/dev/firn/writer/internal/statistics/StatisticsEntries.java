package dev.firn.writer.internal.statistics;

import dev.firn.catalog.table.ThinnedHistory;
import dev.firn.writer.internal.files.UncommittedFiles;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.iceberg.GenericStatisticsFile;
import org.apache.iceberg.Snapshot;
import org.apache.iceberg.StatisticsFile;
import org.apache.iceberg.TableMetadata;
import org.apache.iceberg.TableProperties;
import org.apache.iceberg.io.FileIO;

/**
 * The entries of a table's {@code statistics} list, each of which gives a snapshot a file.
 *
 * <p>For a snapshot without an entry, Trino takes that of its closest ancestor, but it stops at a
 * parent that has expired. So a commit needs no entry of its own, while the oldest snapshot of an
 * unbroken line does. Entries may share a file, whose blobs say which snapshot they were made of.
 */
public final class StatisticsEntries {
  private StatisticsEntries() {}

  public static Map<Long, StatisticsFile> bySnapshot(TableMetadata table) {
    Map<Long, StatisticsFile> entries = new HashMap<>();
    table.statisticsFiles().forEach(entry -> entries.put(entry.snapshotId(), entry));
    return entries;
  }

  /**
   * The main branch's newest entry, even beyond a gap. Iceberg forgets the ancestors that another
   * engine's expiry cuts off, so Firn's last count stands in for those.
   */
  public static Optional<StatisticsFile> newest(TableMetadata table) {
    return first(table, ThinnedHistory.of(table).ancestors(table.currentSnapshot()))
        .or(() -> CountState.read(table, CountState.FINISHED).flatMap(last -> find(table, last)));
  }

  /** Whether a reader of the current snapshot would come to a snapshot's entry. */
  static boolean isReached(TableMetadata table, long snapshotId) {
    return unbrokenLine(table).stream().anyMatch(each -> each.snapshotId() == snapshotId);
  }

  /** Whether a reader of the current snapshot finds an entry. */
  public static boolean areFound(TableMetadata table) {
    return first(table, unbrokenLine(table)).isPresent();
  }

  /** Whether another engine has analyzed the current snapshot. Firn does not replace that. */
  public static boolean isAnalyzed(TableMetadata table) {
    StatisticsFile entry = bySnapshot(table).get(table.currentSnapshot().snapshotId());
    return entry != null && !SketchFile.isOwn(entry.path(), table) && !isCopy(entry);
  }

  /** Whether the entry has the file of another snapshot. */
  public static boolean isCopy(StatisticsFile entry) {
    return entry.blobMetadata().stream()
        .noneMatch(blob -> blob.sourceSnapshotId() == entry.snapshotId());
  }

  /** The ids of the fields that have a sketch. */
  public static Set<Integer> countedIds(StatisticsFile entry) {
    return entry.blobMetadata().stream()
        .filter(blob -> SketchFile.isSketch(blob.type(), blob.fields()))
        .map(blob -> blob.fields().get(0))
        .collect(Collectors.toSet());
  }

  /** An entry that gives the same file to another snapshot. */
  public static StatisticsFile copyFor(long snapshotId, StatisticsFile entry) {
    return new GenericStatisticsFile(
        snapshotId,
        entry.path(),
        entry.fileSizeInBytes(),
        entry.fileFooterSizeInBytes(),
        entry.blobMetadata());
  }

  /**
   * Gives the current snapshot new counts. Its ancestors, one of which the last checkpoint may
   * name, share the counts before those, so that Firn has two entries among them at most.
   */
  public static TableMetadata withCounts(
      TableMetadata table, StatisticsFile counts, CountState state) {
    Map<Long, StatisticsFile> entries = bySnapshot(table);
    List<Snapshot> line = unbrokenLine(table);
    TableMetadata.Builder next = TableMetadata.buildFrom(table);
    long head = line.get(0).snapshotId();
    long oldest = line.get(line.size() - 1).snapshotId();
    StatisticsFile previous = null;
    for (Snapshot snapshot : line) {
      long id = snapshot.snapshotId();
      StatisticsFile entry = entries.get(id);
      if (entry != null && SketchFile.isOwn(entry.path(), table)) {
        previous = previous == null ? entry : previous;
        entries.remove(id);
        if (id != head && id != oldest) {
          next.removeStatistics(id);
        }
      }
    }
    if (oldest != head && !entries.containsKey(oldest)) {
      next.setStatistics(copyFor(oldest, previous == null ? counts : previous));
    }
    if (table.properties().containsKey(CountState.UNFINISHED)) {
      next.removeProperties(Set.of(CountState.UNFINISHED));
    }
    return next.setStatistics(copyFor(head, counts))
        .setProperties(Map.of(CountState.FINISHED, state.toJson()))
        .build();
  }

  /**
   * The files of the entries and of Firn's counts. An ANALYZE may have replaced the entry of those.
   */
  public static Set<String> locations(TableMetadata table) {
    Set<String> locations = new HashSet<>();
    table.statisticsFiles().forEach(entry -> locations.add(entry.path()));
    Stream.of(CountState.FINISHED, CountState.UNFINISHED)
        .flatMap(property -> CountState.read(table, property).stream())
        .map(CountState::location)
        .filter(location -> SketchFile.isOwn(location, table))
        .forEach(locations::add);
    return locations;
  }

  /** The files that a commit takes from a table, if they may be deleted. */
  public static Set<String> replaced(TableMetadata before, TableMetadata after) {
    Set<String> replaced = locations(before);
    replaced.removeAll(locations(after));
    return after.propertyAsBoolean(TableProperties.GC_ENABLED, true) ? replaced : Set.of();
  }

  /**
   * Deletes the replaced files that the table no longer lists. A catalog may have taken a commit
   * without its entries, and so kept the old ones. This never fails.
   *
   * @param stored loads the table from the catalog
   */
  public static void deleteUnlisted(
      Set<String> replaced, Supplier<TableMetadata> stored, FileIO io) {
    if (replaced.isEmpty()) {
      return;
    }
    Set<String> unlisted = new HashSet<>(replaced);
    try {
      unlisted.removeAll(locations(stored.get()));
    } catch (RuntimeException leftToTheRemovalOfOrphans) {
      return;
    }
    UncommittedFiles.delete(io, unlisted);
  }

  private static Optional<StatisticsFile> find(TableMetadata table, CountState count) {
    return table.statisticsFiles().stream()
        .filter(entry -> entry.path().equals(count.location()))
        .findAny();
  }

  private static Optional<StatisticsFile> first(TableMetadata table, List<Snapshot> snapshots) {
    Map<Long, StatisticsFile> entries = bySnapshot(table);
    return snapshots.stream()
        .map(snapshot -> entries.get(snapshot.snapshotId()))
        .filter(Objects::nonNull)
        .findFirst();
  }

  /** The current snapshot, and its ancestors up to the first that has expired. */
  private static List<Snapshot> unbrokenLine(TableMetadata table) {
    List<Snapshot> line = new ArrayList<>();
    Snapshot snapshot = table.currentSnapshot();
    while (snapshot != null) {
      line.add(snapshot);
      snapshot = snapshot.parentId() == null ? null : table.snapshot(snapshot.parentId());
    }
    return line;
  }
}
