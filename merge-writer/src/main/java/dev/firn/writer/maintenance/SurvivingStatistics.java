package dev.firn.writer.maintenance;

import dev.firn.catalog.table.ThinnedHistory;
import dev.firn.writer.internal.statistics.SketchFile;
import dev.firn.writer.internal.statistics.StatisticsEntries;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.iceberg.Snapshot;
import org.apache.iceberg.StatisticsFile;
import org.apache.iceberg.TableMetadata;
import org.jspecify.annotations.Nullable;

/**
 * The statistics that a table has after an expiry. A reader finds them through a snapshot's
 * parents, so each unbroken line of kept snapshots needs an entry at its oldest one, for the file
 * that it had so far. The lines with the current snapshot or a checkpoint's always get that, and
 * those with a tag as far as there is room, the newest first.
 */
final class SurvivingStatistics {
  /** The entries for tags take at most one in so many bytes of the metadata's limit. */
  private static final int SHARE_FOR_TAGS = 20;

  private final TableMetadata table;
  private final MainHistory main;
  private final Map<Long, StatisticsFile> before;
  private final List<StatisticsFile> added = new ArrayList<>();
  private final List<StatisticsFile> dropped = new ArrayList<>();
  private final Set<String> locations = new HashSet<>();

  SurvivingStatistics(
      TableMetadata table,
      MainHistory main,
      Set<Snapshot> kept,
      Set<Long> pinned,
      Set<Long> tagged,
      SnapshotLimit limit) {
    this.table = table;
    this.main = main;
    this.before = StatisticsEntries.bySnapshot(table);
    long room = limit.metadataBytes() / SHARE_FOR_TAGS;
    List<Long> line = new ArrayList<>();
    for (int i = 0; i < main.size() && !before.isEmpty(); i++) {
      if (!kept.contains(main.get(i))) {
        continue;
      }
      line.add(main.get(i).snapshotId());
      if (i + 1 < main.size()
          && kept.contains(main.get(i + 1))
          && ThinnedHistory.isParent(main.get(i + 1), main.get(i))) {
        continue;
      }
      StatisticsFile inherited = inheritedBy(i);
      long bytes = inherited == null ? 0 : MetadataSize.of(inherited);
      if (main.indexOf(line.get(0)) == 0 || line.stream().anyMatch(pinned::contains)) {
        keep(i, inherited);
      } else if (bytes <= room && line.stream().anyMatch(tagged::contains)) {
        room -= bytes;
        keep(i, inherited);
      } else {
        line.forEach(this::dropIfFirns);
      }
      line.clear();
    }
    table.statisticsFiles().stream()
        .filter(entry -> kept.contains(table.snapshot(entry.snapshotId())))
        .filter(entry -> !dropped.contains(entry))
        .forEach(entry -> locations.add(entry.path()));
    added.forEach(entry -> locations.add(entry.path()));
  }

  void applyTo(TableMetadata.Builder builder) {
    dropped.forEach(entry -> builder.removeStatistics(entry.snapshotId()));
    added.forEach(builder::setStatistics);
  }

  /** The batches without the files that stay. The last also takes those of the dropped entries. */
  List<SnapshotBatch> applyTo(List<SnapshotBatch> batches) {
    List<SnapshotBatch> adjusted = new ArrayList<>();
    for (SnapshotBatch batch : batches) {
      Stream<String> more =
          adjusted.size() == batches.size() - 1
              ? dropped.stream().map(StatisticsFile::path)
              : Stream.empty();
      Set<String> unused =
          Stream.concat(batch.statistics().stream(), more)
              .filter(location -> !locations.contains(location))
              .collect(Collectors.toSet());
      adjusted.add(new SnapshotBatch(batch.removed(), batch.neighbours(), List.copyOf(unused)));
    }
    return adjusted;
  }

  private @Nullable StatisticsFile inheritedBy(int index) {
    StatisticsFile entry = null;
    for (int i = index; entry == null && i < main.size(); i++) {
      entry = before.get(main.get(i).snapshotId());
    }
    return entry;
  }

  private void keep(int oldest, @Nullable StatisticsFile inherited) {
    long id = main.get(oldest).snapshotId();
    if (inherited != null && inherited.snapshotId() != id) {
      added.add(StatisticsEntries.copyFor(id, inherited));
    }
  }

  /** What another engine has written for a snapshot stays for as long as that does. */
  private void dropIfFirns(long snapshotId) {
    StatisticsFile entry = before.get(snapshotId);
    if (entry != null
        && (SketchFile.isOwn(entry.path(), table) || StatisticsEntries.isCopy(entry))) {
      dropped.add(entry);
    }
  }
}
