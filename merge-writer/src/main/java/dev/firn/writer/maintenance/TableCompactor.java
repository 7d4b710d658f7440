package dev.firn.writer.maintenance;

import dev.firn.catalog.concurrent.Overlap;
import dev.firn.catalog.storage.MetadataCache;
import dev.firn.catalog.table.CommittedPosition;
import dev.firn.writer.internal.commit.CommitTarget;
import dev.firn.writer.internal.commit.PendingCommit;
import dev.firn.writer.internal.commit.TableCommitter;
import dev.firn.writer.internal.files.FileRewrite;
import dev.firn.writer.internal.files.LiveDataFile;
import dev.firn.writer.internal.files.MergeContext;
import dev.firn.writer.maintenance.TableMaintenance.CompactionPolicy;
import dev.firn.writer.maintenance.TableMaintenance.Effort;
import dev.firn.writer.spec.TableSpec;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Locale;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Collectors;
import org.apache.iceberg.DataFile;
import org.apache.iceberg.Snapshot;
import org.apache.iceberg.TableMetadata;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Plans and commits the compactions of one writer's table, for {@link TableMaintenance}. */
final class TableCompactor {
  private static final Logger LOG = LoggerFactory.getLogger(TableCompactor.class);

  /**
   * @param foundCompact whether all of the table's files were read, and none needs a rewrite
   */
  record Plan(Optional<Compaction> compaction, boolean foundCompact) {
    static final Plan NONE = new Plan(Optional.empty(), false);
  }

  private final CommitTarget target;
  private final TableCommitter committer;
  private final PendingCommit pending;
  private final Path spillFolder;
  private final long firstSequence;
  private final List<Compaction> underWay = new ArrayList<>();

  TableCompactor(
      CommitTarget target, TableCommitter committer, PendingCommit pending, Path spillFolder) {
    TableMetadata table = committer.base();
    this.target = target;
    this.committer = committer;
    this.pending = pending;
    this.spillFolder = spillFolder;
    this.firstSequence = table.propertyAsLong(TableSpec.PURGE_PENDING, table.lastSequenceNumber());
  }

  Plan plan(CompactionPolicy policy, long maxCost, Set<String> leftOut) {
    if (pending.hasFiles() || !isSettled()) {
      return Plan.NONE;
    }
    CompactionPlanner planner = new CompactionPlanner(policy, target.base(), pending.layout());
    if (!planner.mayHaveWork()) {
      return Plan.NONE;
    }
    long newest = policy.effort() == Effort.EVERYTHING ? firstSequence : Long.MAX_VALUE;
    Set<String> taken = new HashSet<>(leftOut);
    taken.addAll(filesUnderWay());
    return pending.withFiles(
        work -> {
          work.files().loadLineage(target.base(), work.io());
          List<LiveDataFile> free =
              work.files().live().stream()
                  .filter(file -> file.lineage() != null || !work.layout().keepsLineage())
                  .filter(file -> !taken.contains(file.location()))
                  .filter(file -> file.sequence() <= newest)
                  .toList();
          List<List<LiveDataFile>> tasks = planner.tasksOfOneCommit(free, maxCost);
          return tasks.isEmpty()
              ? new Plan(Optional.empty(), taken.isEmpty() && maxCost == Long.MAX_VALUE)
              : new Plan(Optional.of(newCompaction(work, tasks)), false);
        });
  }

  /** The locations of the files that open compactions are to replace. */
  Set<String> filesUnderWay() {
    underWay.removeIf(Compaction::isClosed);
    return underWay.stream().flatMap(each -> each.inputs().stream()).collect(Collectors.toSet());
  }

  boolean mayHaveWork(CompactionPolicy policy) {
    return new CompactionPlanner(policy, target.base(), pending.layout()).mayHaveWork();
  }

  Optional<String> key(CompactionPolicy policy) {
    return Optional.ofNullable(target.base().currentSnapshot())
        .map(
            snapshot -> {
              int rules =
                  Objects.hash(
                      policy.effort().name(),
                      policy.minFiles(),
                      policy.deletedPercent(),
                      pending.layout().targetFileBytes());
              return Long.toHexString(snapshot.snapshotId() ^ rules);
            });
  }

  boolean commit(Compaction compaction) {
    if (pending.hasFiles()) {
      throw new IllegalStateException("A compaction cannot be committed within an open commit");
    }
    if (!compaction.hasRun()) {
      throw new IllegalStateException("The compaction has not run");
    }
    boolean applied = pending.commit(compaction);
    if (applied) {
      LOG.info(
          String.format(
              Locale.ROOT,
              "Compacted %s: %,d files into %,d, %,d bytes written.",
              target.name(),
              compaction.replacedFiles(),
              compaction.written().size(),
              compaction.written().stream().mapToLong(DataFile::fileSizeInBytes).sum()));
    }
    Optional<Compaction.FailedException> failure = compaction.failure();
    if (failure.isPresent()) {
      MetadataCache.forget(committer.io(), target.base().location());
      throw failure.get();
    }
    return applied;
  }

  /**
   * Takes over an earlier writer's compactions, unless their new files may be stale or gone: the
   * table is defined in another way, its hidden values are being purged, or someone else has
   * removed its orphans.
   */
  boolean takeOver(TableCompactor earlier) {
    TableMetadata before = earlier.target.base();
    TableMetadata now = target.base();
    if (!isSettled()
        || !now.uuid().equals(before.uuid())
        || now.formatVersion() != before.formatVersion()
        || !earlier.pending.layout().isStoredIn(now)
        || !earlier.pending.layout().tableSpec().key().equals(pending.layout().tableSpec().key())
        || before.properties().containsKey(TableSpec.PURGE_PENDING)
        || now.properties().containsKey(TableSpec.PURGE_PENDING)
        || OrphanFiles.wereRemovedBetween(before, now)) {
      return false;
    }
    underWay.addAll(earlier.underWay);
    return true;
  }

  long lastCompactionMillis() {
    return target.base().snapshots().stream()
        .filter(each -> each.summary() != null)
        .filter(each -> "compact".equals(each.summary().get(CommittedPosition.KIND)))
        .mapToLong(Snapshot::timestampMillis)
        .max()
        .orElse(0);
  }

  private boolean isSettled() {
    return committer.isSettled() && pending.layout().isStoredIn(target.base());
  }

  private Compaction newCompaction(MergeContext work, List<List<LiveDataFile>> tasks) {
    Compaction compaction =
        new Compaction(
            Overlap.map(tasks, files -> new FileRewrite(work, files, spillFolder)),
            tasks.stream().mapToLong(CompactionPlanner::cost).sum(),
            pending.newFiles());
    underWay.add(compaction);
    return compaction;
  }
}
