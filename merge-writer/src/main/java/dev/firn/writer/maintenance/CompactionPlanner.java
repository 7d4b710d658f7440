package dev.firn.writer.maintenance;

import static java.util.Objects.requireNonNull;

import dev.firn.catalog.table.CommittedPosition;
import dev.firn.writer.internal.files.LiveDataFile;
import dev.firn.writer.internal.files.PartitionedFileWriter;
import dev.firn.writer.internal.files.RewriteGroups;
import dev.firn.writer.internal.files.UncommittedFiles;
import dev.firn.writer.internal.files.UuidBounds;
import dev.firn.writer.internal.files.WriteLayout;
import dev.firn.writer.maintenance.TableMaintenance.CompactionPolicy;
import dev.firn.writer.maintenance.TableMaintenance.Effort;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.iceberg.SnapshotSummary;
import org.apache.iceberg.TableMetadata;
import org.apache.iceberg.util.PropertyUtil;

/**
 * Chooses the files to rewrite together.
 *
 * <p>A file with too many deleted rows is rewritten on its own, which needs no sorting. Small files
 * are merged only with files of similar size: none may be more than a third of the result, so a row
 * is rewritten a few times on its way to a large file, and not at every merge. A partition that has
 * had no new file for a while will not get enough similar files, so its small files are merged as
 * they are.
 */
final class CompactionPlanner {
  /** Fewer deleted bytes than this cost a reader less than the commit that would remove them. */
  private static final long MIN_DELETED_BYTES = 256 << 10;

  /** Files with fewer rows all count as this size, since opening them is most of their cost. */
  private static final long MIN_ROWS = 1024;

  private static final int COLD_AFTER_COMMITS = 100;

  /** What opening a file counts as, in bytes. */
  private static final long COST_OF_OPENING = 32 << 10;

  /** Bounds the work that waits for one commit, and that a killed process loses. */
  private static final long MAX_COMMIT_COST = 256L << 20;

  /** Less than this is not worth a commit of its own. */
  private static final long MIN_COMMIT_COST = 16L << 20;

  /** A commit's tasks run on one core, so it leaves the other cores their share of what is due. */
  private static final int SHARES = Math.max(2, Runtime.getRuntime().availableProcessors());

  private final CompactionPolicy policy;
  private final TableMetadata table;
  private final long targetBytes;
  private final boolean mayShowUuidBounds;

  CompactionPlanner(CompactionPolicy policy, TableMetadata table, WriteLayout layout) {
    this.policy = policy;
    this.table = table;
    this.targetBytes = layout.targetFileBytes();
    this.mayShowUuidBounds = UuidBounds.mayBeExposedIn(table);
  }

  /** Whether to read the table's manifests at all, judged by its snapshot's summary. */
  boolean mayHaveWork() {
    Map<String, String> summary = table.currentSnapshot().summary();
    long files =
        PropertyUtil.propertyAsLong(summary, SnapshotSummary.TOTAL_DATA_FILES_PROP, Long.MAX_VALUE);
    long bytes =
        PropertyUtil.propertyAsLong(summary, SnapshotSummary.TOTAL_FILE_SIZE_PROP, Long.MAX_VALUE);
    boolean hasDead =
        !"0".equals(summary.get(SnapshotSummary.TOTAL_POS_DELETES_PROP))
            && bytes >= MIN_DELETED_BYTES;
    // A copy is in key order already. Merging its ranges would double its cost, and gain little.
    boolean freshCopy =
        "copy".equals(summary.get(CommittedPosition.KIND)) && bytes >= files * (targetBytes / 32);
    return policy.effort() != Effort.ROUTINE
        || hasDead
        || mayShowUuidBounds
        || (files >= policy.minFiles() && !freshCopy);
  }

  /**
   * The rewrites that are due, as many as one commit should take. Those with the oldest files come
   * first, so that each gets its turn, however little a sync's budget allows.
   */
  List<List<LiveDataFile>> tasksOfOneCommit(List<LiveDataFile> files, long maxCost) {
    List<List<LiveDataFile>> due =
        RewriteGroups.byPartition(files, table)
            .flatMap(this::tasksOfPartition)
            .sorted(Comparator.comparingLong(CompactionPlanner::oldestSequence))
            .toList();
    long share = due.stream().mapToLong(CompactionPlanner::cost).sum() / SHARES;
    long maxTotal = Math.min(MAX_COMMIT_COST, Math.max(MIN_COMMIT_COST, share));
    List<List<LiveDataFile>> chosen = new ArrayList<>();
    long total = 0;
    long rows = 0;
    for (List<LiveDataFile> task : due) {
      long cost = cost(task);
      long taskRows = task.stream().mapToLong(LiveDataFile::liveRowCount).sum();
      boolean fits =
          chosen.isEmpty()
              || (total + cost / 2 <= maxTotal
                  && rows + taskRows <= 2L * PartitionedFileWriter.MAX_FILE_ROWS);
      if (fits && total + cost <= maxCost) {
        chosen.add(task);
        total += cost;
        rows += taskRows;
      }
    }
    return chosen;
  }

  static long cost(List<LiveDataFile> files) {
    return files.stream().mapToLong(file -> COST_OF_OPENING + file.liveBytes()).sum();
  }

  private static long oldestSequence(List<LiveDataFile> files) {
    return files.stream().mapToLong(LiveDataFile::sequence).min().orElseThrow();
  }

  private Stream<List<LiveDataFile>> tasksOfPartition(List<LiveDataFile> files) {
    if (policy.effort() == Effort.EVERYTHING) {
      return RewriteGroups.bins(files, targetBytes).stream();
    }
    long newest = files.stream().mapToLong(LiveDataFile::sequence).max().orElseThrow();
    if (policy.effort() == Effort.THOROUGH
        || table.lastSequenceNumber() - newest >= COLD_AFTER_COMMITS) {
      List<LiveDataFile> wanted =
          files.stream().filter(file -> needsRewrite(file) || fitsTimes(file, 2)).toList();
      return RewriteGroups.bins(wanted, targetBytes).stream()
          .filter(bin -> bin.size() > 1 || needsRewrite(bin.get(0)));
    }
    Map<Boolean, List<LiveDataFile>> byNeed =
        files.stream().collect(Collectors.partitioningBy(this::needsRewrite));
    List<LiveDataFile> small =
        requireNonNull(byNeed.get(false)).stream()
            .filter(file -> fitsTimes(file, 16))
            .sorted(Comparator.comparingLong(LiveDataFile::liveRowCount))
            .toList();
    return Stream.concat(
        requireNonNull(byNeed.get(true)).stream().map(List::of),
        similarFilesToMerge(small).stream());
  }

  private boolean needsRewrite(LiveDataFile file) {
    // These have bounds that Spark misreads: see UuidBounds.
    if (mayShowUuidBounds && UncommittedFiles.isFromFirstRelease(file.location())) {
      return true;
    }
    long dead = file.file().recordCount() - file.liveRowCount();
    return dead > 0
        && 100 * dead >= policy.deletedPercent() * file.file().recordCount()
        && (policy.effort() != Effort.ROUTINE
            || file.file().fileSizeInBytes() - file.liveBytes() >= MIN_DELETED_BYTES);
  }

  /** Whether so many files like this one fit into one. */
  private boolean fitsTimes(LiveDataFile file, int times) {
    return file.liveBytes() * times < targetBytes
        && file.liveRowCount() * times < PartitionedFileWriter.MAX_FILE_ROWS;
  }

  /** The longest run of the smallest files that is worth merging. */
  private Optional<List<LiveDataFile>> similarFilesToMerge(List<LiveDataFile> ascending) {
    List<LiveDataFile> fitting =
        RewriteGroups.bins(ascending, targetBytes).stream().findFirst().orElse(List.of());
    int count = 0;
    long total = 0;
    for (int i = 0; i < fitting.size(); i++) {
      long rows = Math.max(MIN_ROWS, fitting.get(i).liveRowCount());
      total += rows;
      if (i + 1
              >= Math.min(
                  policy.minFiles(),
                  fitting.size() < ascending.size() ? fitting.size() : Integer.MAX_VALUE)
          && rows * Math.min(3, policy.minFiles()) <= total) {
        count = i + 1;
      }
    }
    return count < 2 ? Optional.empty() : Optional.of(fitting.subList(0, count));
  }
}
