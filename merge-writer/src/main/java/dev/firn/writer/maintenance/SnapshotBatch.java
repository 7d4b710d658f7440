package dev.firn.writer.maintenance;

import dev.firn.writer.internal.files.ReferencedFiles;
import dev.firn.writer.spec.TableSpec;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashSet;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import java.util.function.LongPredicate;
import java.util.stream.Stream;
import org.apache.iceberg.PartitionStatisticsFile;
import org.apache.iceberg.Snapshot;
import org.apache.iceberg.SnapshotRef;
import org.apache.iceberg.StatisticsFile;
import org.apache.iceberg.TableMetadata;
import org.apache.iceberg.exceptions.NotFoundException;
import org.apache.iceberg.io.FileIO;

/**
 * Some removed snapshots, with all that it takes to find the files that only they have. Batches are
 * cleaned up in the order of their removal, and a file goes with the last one that has it.
 *
 * @param neighbours between them, these have every file of the batch that the table or a later
 *     batch has. Along one line of history a file never comes back, so few are needed
 * @param statistics the statistics files that only the removed snapshots had
 */
record SnapshotBatch(List<Snapshot> removed, List<Snapshot> neighbours, List<String> statistics) {
  /** A short run can finish one batch, and so get on with a history of any length. */
  private static final int MAX_SNAPSHOTS = 500;

  /** The batches of all of a table's snapshots but these, in order. */
  static List<SnapshotBatch> split(TableMetadata table, MainHistory main, Set<Snapshot> kept) {
    SnapshotRef deletedKeys = table.ref(TableSpec.Versioning.BRANCH);
    List<Snapshot> offMain =
        table.snapshots().stream()
            .filter(snapshot -> !main.contains(snapshot))
            .filter(each -> deletedKeys == null || each.snapshotId() != deletedKeys.snapshotId())
            .toList();
    List<SnapshotBatch> batches = new ArrayList<>();
    List<Snapshot> removed = new ArrayList<>();
    Set<Snapshot> neighbours = new LinkedHashSet<>(offMain);
    Snapshot older = null;
    for (int i = main.size() - 1; i > 0; i--) {
      if (kept.contains(main.get(i))) {
        older = main.get(i);
        continue;
      }
      removed.add(main.get(i));
      Stream.ofNullable(older).forEach(neighbours::add);
      if (removed.size() == MAX_SNAPSHOTS || kept.contains(main.get(i - 1))) {
        neighbours.add(main.get(i - 1));
      }
      if (removed.size() == MAX_SNAPSHOTS) {
        batches.add(of(table, removed, neighbours, kept));
        removed = new ArrayList<>();
        neighbours = new LinkedHashSet<>(offMain);
      }
    }
    if (!removed.isEmpty()) {
      batches.add(of(table, removed, neighbours, kept));
    }
    List<Snapshot> others = offMain.stream().filter(each -> !kept.contains(each)).toList();
    if (!others.isEmpty()) {
      batches.add(of(table, others, kept, kept));
    }
    return batches;
  }

  /**
   * The files that only this batch has.
   *
   * @param latest the table at some time after the removal
   */
  Set<String> unusedFiles(TableMetadata latest, FileIO io) {
    ReferencedFiles used = new ReferencedFiles(latest, io);
    try {
      used.addAll(neighbours);
      // A REST catalog lets an expiry commit beside a new branch, which may stem from what it
      // removes. And another engine can add a file again.
      MainHistory main = new MainHistory(latest);
      latest.snapshots().stream()
          .filter(snapshot -> main.indexOf(snapshot.snapshotId()) <= 0)
          .forEach(used::add);
    } catch (NotFoundException expiredByAnotherEngine) {
      used = new ReferencedFiles(latest, io);
      used.addAll(latest.snapshots());
    }
    Set<String> unused = new LinkedHashSet<>(statistics);
    unused.addAll(used.addWhatIsLeft(removed));
    return unused;
  }

  private static SnapshotBatch of(
      TableMetadata table,
      List<Snapshot> removed,
      Collection<Snapshot> neighbours,
      Set<Snapshot> kept) {
    Set<Long> ids = new HashSet<>(removed.stream().map(Snapshot::snapshotId).toList());
    List<String> inUse = statistics(table, id -> kept.contains(table.snapshot(id))).toList();
    return new SnapshotBatch(
        removed,
        List.copyOf(neighbours),
        statistics(table, ids::contains).filter(file -> !inUse.contains(file)).toList());
  }

  private static Stream<String> statistics(TableMetadata table, LongPredicate snapshots) {
    return Stream.concat(
        table.statisticsFiles().stream()
            .filter(file -> snapshots.test(file.snapshotId()))
            .map(StatisticsFile::path),
        table.partitionStatisticsFiles().stream()
            .filter(file -> snapshots.test(file.snapshotId()))
            .map(PartitionStatisticsFile::path));
  }
}
