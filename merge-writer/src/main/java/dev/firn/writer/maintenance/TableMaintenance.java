package dev.firn.writer.maintenance;

import dev.firn.catalog.failure.Failures;
import dev.firn.writer.internal.commit.CommitTarget;
import dev.firn.writer.internal.commit.PendingCommit;
import dev.firn.writer.internal.commit.TableCommitter;
import java.nio.file.Path;
import java.time.Duration;
import java.util.HashSet;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.atomic.AtomicReference;
import org.apache.iceberg.TableMetadata;
import org.apache.iceberg.TableProperties;
import org.apache.iceberg.io.FileIO;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Keeps a writer's table fast and small: plans and commits compactions, expires snapshots, and
 * removes orphans. Its commits are the writer's own, so it belongs to the writer's thread and never
 * competes with ingestion for the table. The slow parts are handed back, to be run on any thread. A
 * table that another engine has rolled back or changed is left as it is, so that this still shows.
 */
public final class TableMaintenance {
  private static final Logger LOG = LoggerFactory.getLogger(TableMaintenance.class);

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
  public record Retention(Duration snapshots, Duration consumers, Duration orphans) {
    /** How often a writer that keeps running looks for what has expired. */
    public Duration period() {
      return Duration.ofMillis(Math.max(1000, Math.min(600_000, snapshots.toMillis() / 10)));
    }
  }

  private final String name;
  private final TableCommitter committer;
  private final PendingCommit pending;
  private final TableCompactor compactor;

  /** Since when files may belong to a commit that this writer has yet to make. */
  private long openedAt = System.currentTimeMillis();

  public TableMaintenance(
      CommitTarget target, TableCommitter committer, PendingCommit pending, Path spillFolder) {
    this.name = target.name();
    this.committer = committer;
    this.pending = pending;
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
    return compactor.plan(policy, maxCost);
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

  /**
   * Takes over the open compactions of an earlier writer of the table, which is closed. Returns
   * false if the table has changed too much for them; the caller must then close them.
   */
  public boolean takeOverCompactions(TableMaintenance earlier) {
    if (!compactor.takeOver(earlier.compactor)) {
      return false;
    }
    openedAt = Math.min(openedAt, earlier.openedAt);
    return true;
  }

  /** When the table was last compacted, as far as its snapshots tell; else 0. */
  public long lastCompactionMillis() {
    return compactor.lastCompactionMillis();
  }

  /**
   * Expires the snapshots that are due, and returns the work of deleting files, if there is any.
   *
   * @param needed snapshots from which on the history stays, whatever their age
   */
  public Optional<Runnable> expire(Retention retention, Effort effort, Set<Long> needed) {
    AtomicReference<@Nullable Runnable> cleanUp = new AtomicReference<>();
    // An idle table has no commit at which to notice what another engine has done to it.
    if (committer.sinceLoaded().compareTo(retention.period()) > 0) {
      pending.reload();
    }
    if (planCleanup(retention, effort, needed).isPresent()) {
      pending.reloadAndTry(
          () -> {
            Cleanup cleanup = planCleanup(retention, effort, needed).orElse(null);
            if (cleanup == null) {
              return true;
            }
            TableMetadata next = cleanup.expiry.apply().setProperties(cleanup.properties).build();
            if (!committer.compareAndSwap(next, cleanup::isCommittedIn)) {
              return false;
            }
            cleanUp.set(fileDeletion(cleanup, retention));
            return true;
          });
    }
    return Optional.ofNullable(cleanUp.get());
  }

  private record Cleanup(
      SnapshotExpiry expiry, boolean orphans, long time, Map<String, String> properties) {
    boolean isCommittedIn(TableMetadata latest) {
      return expiry.isAppliedIn(latest)
          && latest.properties().entrySet().containsAll(properties.entrySet());
    }
  }

  private Optional<Cleanup> planCleanup(Retention retention, Effort effort, Set<Long> needed) {
    TableMetadata table = committer.base();
    if (table.currentSnapshot() == null
        || committer.isRolledBack()
        || committer.isChangedOutside()
        || !table.propertyAsBoolean(TableProperties.GC_ENABLED, true)) {
      return Optional.empty();
    }
    long now = System.currentTimeMillis();
    Set<Long> from = new HashSet<>(needed);
    committer.committedPosition().ifPresent(committed -> from.add(committed.snapshotId()));
    SnapshotExpiry expiry = new SnapshotExpiry(table, retention, from, now);
    boolean orphans = effort != Effort.ROUTINE || OrphanFiles.areDue(table, retention.orphans, now);
    return expiry.isEmpty() && !orphans
        ? Optional.empty()
        : Optional.of(
            new Cleanup(expiry, orphans, now, OrphanFiles.toProperties(table, orphans, now)));
  }

  private Runnable fileDeletion(Cleanup cleanup, Retention retention) {
    for (String consumer : cleanup.expiry.lapsedConsumers()) {
      LOG.warn(
          "The consumer {} has left changes of {} unread for longer than they are kept,"
              + " and has lost its place.",
          consumer,
          name);
    }
    pending.reload();
    TableMetadata table = committer.base();
    FileIO io = committer.io();
    // Whatever this writer has made may yet be committed, however long that takes.
    long before = Math.min(openedAt, cleanup.time - retention.orphans.toMillis());
    return () -> {
      try {
        cleanup.expiry.deleteFiles(table, io);
        if (cleanup.orphans) {
          OrphanFiles.remove(table, name, io, before);
        }
      } catch (RuntimeException e) {
        LOG.warn(
            "Could not remove the unused files of {}: {}. They do no harm, and go with its"
                + " orphans.",
            name,
            Failures.describe(e));
      }
    };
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
