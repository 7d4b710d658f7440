package dev.firn.writer.maintenance;

import dev.firn.writer.internal.commit.CommitTarget;
import dev.firn.writer.internal.commit.PendingCommit;
import dev.firn.writer.internal.commit.TableCommitter;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Optional;
import java.util.Set;

/**
 * Keeps a writer's table fast and small: plans and commits compactions, the record index and
 * distinct counts, expires snapshots, and removes orphans. Its commits are the writer's own, so it
 * belongs to the writer's thread and never competes with ingestion for the table. The slow parts
 * are handed back, to be run on any thread. A table that another engine has rolled back or changed
 * is left as it is, so that this still shows.
 */
public final class TableMaintenance {
  /** How much to do. */
  public enum Effort {
    /** What pays for itself while the table keeps changing. */
    ROUTINE,
    /** Every small file is merged, and orphans are looked for. */
    THOROUGH,
    /**
     * Also every file is rewritten that the table had when its writer was opened, or that a purge
     * waits for.
     */
    EVERYTHING
  }

  /**
   * When to compact.
   *
   * @param minFiles how many small files are merged at least, as a routine
   * @param deletedPercent the share of deleted rows at which a file is rewritten
   */
  public record CompactionPolicy(Effort effort, int minFiles, int deletedPercent) {}

  /**
   * How long to keep what.
   *
   * @param snapshots counted from when a snapshot stopped being the current one
   * @param consumers how long a change waits for a named consumer
   * @param orphans the age at which a file that no snapshot has is taken to be in no commit to come
   */
  public record Retention(
      Duration snapshots, Duration consumers, Duration orphans, SnapshotLimit limit) {
    public Retention(Duration snapshots, Duration consumers, Duration orphans) {
      this(snapshots, consumers, orphans, SnapshotLimit.DEFAULT);
    }

    public Retention withLimit(SnapshotLimit other) {
      return new Retention(snapshots, consumers, orphans, other);
    }

    /** How often a writer that keeps running looks for what has expired. */
    public Duration period() {
      return Duration.ofMillis(Math.max(1000, Math.min(600_000, snapshots.toMillis() / 10)));
    }
  }

  private final String name;
  private final TableCommitter committer;
  private final PendingCommit pending;
  private final TableCompactor compactor;
  private final TableIndexer indexer;
  private final TableStatistics statistics;
  private final TableExpiry expiry;

  public TableMaintenance(
      CommitTarget target, TableCommitter committer, PendingCommit pending, Path spillFolder) {
    this.name = target.name();
    this.committer = committer;
    this.pending = pending;
    this.indexer = new TableIndexer(committer, pending, spillFolder);
    this.statistics = new TableStatistics(committer, pending);
    this.expiry = new TableExpiry(committer, pending);
    this.compactor = new TableCompactor(target, committer, pending, spillFolder);
  }

  /** Whether compactions can be planned and committed now: not while a pending commit has files. */
  public boolean isReady() {
    return !pending.hasFiles();
  }

  /**
   * The rewrites that are due, as far as they fit into one commit and a {@link Compaction#cost}. No
   * other compaction gets its files until it is closed.
   */
  public Optional<Compaction> nextCompaction(CompactionPolicy policy, long maxCost) {
    return nextCompaction(policy, maxCost, Set.of());
  }

  /** The same without some files, such as those of a {@link Compaction.FailedException}. */
  public Optional<Compaction> nextCompaction(
      CompactionPolicy policy, long maxCost, Set<String> leftOut) {
    return compactor.plan(policy, maxCost, leftOut).compaction();
  }

  /**
   * The next compaction, or if none is due, other work that is. Only for a writer that commits to
   * the catalog itself.
   */
  public Optional<MaintenanceJob> nextJob(CompactionPolicy policy, long maxCost) {
    return plan(policy, maxCost, Set.of()).job();
  }

  /**
   * Plans as {@link #nextJob} does.
   *
   * @param leftOut files not to compact, such as those of a {@link Compaction.FailedException}
   */
  public MaintenancePlan plan(CompactionPolicy policy, long maxCost, Set<String> leftOut) {
    // First, so that the files of a compaction can have its id.
    statistics.declareOrder();
    TableCompactor.Plan rewrites = compactor.plan(policy, maxCost, leftOut);
    Optional<MaintenanceJob> job =
        rewrites
            .compaction()
            .map(MaintenanceJob.class::cast)
            .or(() -> indexer.plan(policy.effort(), maxCost, compactor.filesUnderWay()))
            .or(() -> statistics.plan(policy.effort(), maxCost));
    return new MaintenancePlan(
        job,
        indexer.mayHaveWork()
            ? indexer.isFoundCurrent()
                && (rewrites.foundCompact() || !compactor.mayHaveWork(policy))
            : rewrites.foundCompact());
  }

  /** The count of distinct values that is due, for a caller that leaves other work to others. */
  public Optional<DistinctCount> nextCount(Effort effort) {
    return statistics.plan(effort, Long.MAX_VALUE);
  }

  /** Whether the distinct counts are stale or the sort order is missing. Makes no request. */
  public boolean lacksStatistics(Effort effort) {
    return statistics.hasWork(effort);
  }

  /** Commits any job that has run. Returns true only for a compaction that has landed. */
  public boolean commit(MaintenanceJob job) {
    if (job instanceof Compaction compaction) {
      return commit(compaction);
    }
    if (job instanceof DistinctCount count) {
      statistics.commit(count);
    } else {
      indexer.commit((RecordIndexJob) job);
    }
    return false;
  }

  /**
   * Commits what a compaction has written. Returns false if the table has gone on without all of
   * it.
   *
   * @throws Compaction.FailedException if it could not write some files, once the others are
   *     committed. Unlike after any other exception, the writer can go on
   */
  public boolean commit(Compaction compaction) {
    return compactor.commit(compaction);
  }

  /** Stays the same for as long as {@link #nextJob} would decide the same, if there is one. */
  public Optional<String> compactionKey(CompactionPolicy policy) {
    return lacksStatistics(policy.effort()) ? Optional.empty() : compactor.key(policy);
  }

  /**
   * Takes over the open compactions of an earlier writer of the table, which is closed. Returns
   * false if the table has changed too much for them; the caller must then close them.
   */
  public boolean takeOverCompactions(TableMaintenance earlier) {
    if (!compactor.takeOver(earlier.compactor)) {
      return false;
    }
    indexer.takeOver(earlier.indexer);
    statistics.takeOver(earlier.statistics);
    expiry.takeOver(earlier.expiry);
    return true;
  }

  /** When the table was last compacted, as far as its snapshots tell; else 0. */
  public long lastCompactionMillis() {
    return compactor.lastCompactionMillis();
  }

  /** Whether the history is due to be thinned. Costs far less than a commit, and no request. */
  public boolean isAtLimit(SnapshotLimit limit) {
    return expiry.isAtLimit(limit);
  }

  /**
   * Expires and thins the snapshots that are due, and returns the work of deleting files, if there
   * is any. Such work for one table must be done in order, or not at all.
   */
  public Optional<Runnable> expire(Retention retention, Effort effort, CheckpointPins pins) {
    return expire(retention, effort, pins, System.currentTimeMillis());
  }

  /** The same without the times of checkpoints, so that a cut is at the start of its hour. */
  public Optional<Runnable> expire(Retention retention, Effort effort, Set<Long> needed) {
    return expire(retention, effort, new CheckpointPins(needed, List.of()));
  }

  Optional<Runnable> expire(Retention retention, Effort effort, CheckpointPins pins, long now) {
    return expiry.run(retention, effort, pins, now);
  }

  /**
   * Removes the files that Firn has made for this table and no snapshot has, however young. No
   * writer of the table may have files that are yet to be committed.
   */
  public void removeAllOrphans() {
    pending.reload();
    OrphanFiles.remove(committer.base(), name, committer.io(), Long.MAX_VALUE);
  }
}
