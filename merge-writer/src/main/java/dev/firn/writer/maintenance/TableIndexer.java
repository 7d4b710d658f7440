package dev.firn.writer.maintenance;

import dev.firn.catalog.failure.Failures;
import dev.firn.catalog.table.CommittedPosition;
import dev.firn.writer.internal.commit.CommitRetryLoop.UnknownOutcomeException;
import dev.firn.writer.internal.commit.PendingCommit;
import dev.firn.writer.internal.commit.TableCommitter;
import dev.firn.writer.internal.files.UncommittedFiles;
import dev.firn.writer.internal.merge.PartitionOverlap;
import dev.firn.writer.internal.recordindex.RecordIndex;
import dev.firn.writer.maintenance.TableMaintenance.Effort;
import dev.firn.writer.spec.TableSpec;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import org.apache.iceberg.Snapshot;
import org.apache.iceberg.SnapshotSummary;
import org.apache.iceberg.TableMetadata;
import org.apache.iceberg.util.PropertyUtil;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Plans and commits the changes to a table's {@link RecordIndex}, for {@link TableMaintenance}. A
 * commit sets one property and adds no snapshot. Some catalogs do not guard such a commit against
 * another. That does no harm, since any list of index files is right, even if they are gone.
 */
final class TableIndexer {
  private static final Logger LOG = LoggerFactory.getLogger(TableIndexer.class);

  /**
   * The index serves the next writer. One that keeps committing changes therefore brings it up to
   * date only this often. A job that has failed is tried again after the same time.
   */
  private static final Duration INTERVAL = Duration.ofMinutes(5);

  private final TableCommitter committer;
  private final PendingCommit pending;
  private final Path spillFolder;
  private @Nullable RecordIndexJob underWay;
  private long pausedUntilNanos = System.nanoTime();

  /** The table's position when the pause began. Empty if a failure began it. */
  private Optional<String> pausedAtPosition = Optional.empty();

  /** The snapshot in which a reading of the table's files last found nothing to do. */
  private long foundCurrentIn = -1;

  TableIndexer(TableCommitter committer, PendingCommit pending, Path spillFolder) {
    this.committer = committer;
    this.pending = pending;
    this.spillFolder = spillFolder;
  }

  /** Whether to read the table's manifests at all. */
  boolean mayHaveWork() {
    Snapshot head = committer.base().currentSnapshot();
    return head != null
        && (!RecordIndex.propertyOf(committer.base()).isEmpty()
            || (PartitionOverlap.isPossible(pending.layout())
                && PropertyUtil.propertyAsLong(
                        head.summary(), SnapshotSummary.TOTAL_DATA_FILES_PROP, Long.MAX_VALUE)
                    >= RecordIndexPlan.minFiles()));
  }

  boolean isFoundCurrent() {
    return foundCurrentIn == TableCommitter.currentSnapshotId(committer.base());
  }

  /**
   * @param leaving the locations of the files that are being compacted
   */
  Optional<MaintenanceJob> plan(Effort effort, long maxCost, Set<String> leaving) {
    if (!mayHaveWork()
        || (underWay != null && !underWay.isClosed())
        || isPaused(effort)
        || pending.hasFiles()
        || !mayChangeIndex()) {
      return Optional.empty();
    }
    underWay = null;
    return pending.withFiles(
        work -> {
          TableMetadata table = committer.base();
          RecordIndexPlan plan =
              new RecordIndexPlan(
                  work,
                  RecordIndex.propertyOf(table),
                  pending.locator().recordIndex().usableFiles(work.layout()),
                  leaving);
          foundCurrentIn = plan.hasWork() ? -1 : TableCommitter.currentSnapshotId(table);
          if (plan.hasWork() && plan.cost() <= maxCost) {
            underWay = new RecordIndexJob(plan, work, table, committer.io(), spillFolder);
          }
          return Optional.ofNullable(underWay);
        });
  }

  /** A job that has failed is only a warning, as the table is right without it. */
  void commit(RecordIndexJob job) {
    String property = job.newProperty().orElse(null);
    if (property != null) {
      pending.reloadAndTry(() -> tryCommit(job, property));
      pause(position());
    } else if (!job.plan().hasLostAFile()) {
      LOG.warn(
          "Could not index the keys of {}: {}. That only costs requests, and is tried again later.",
          committer.name(),
          Failures.describe(job.failure().orElseThrow()));
      pause(Optional.empty());
    }
  }

  void takeOver(TableIndexer earlier) {
    underWay = earlier.underWay;
  }

  private boolean tryCommit(RecordIndexJob job, String property) throws UnknownOutcomeException {
    TableMetadata table = committer.base();
    if (!mayChangeIndex() || !RecordIndex.propertyOf(table).equals(job.plan().property())) {
      return true;
    }
    TableMetadata.Builder builder = TableMetadata.buildFrom(table);
    TableMetadata next =
        property.isEmpty()
            ? builder.removeProperties(Set.of(TableSpec.RECORD_INDEX)).build()
            : builder.setProperties(Map.of(TableSpec.RECORD_INDEX, property)).build();
    try {
      if (!committer.compareAndSwap(
          next, latest -> RecordIndex.propertyOf(latest).equals(property))) {
        return false;
      }
    } catch (UnknownOutcomeException e) {
      job.releaseFile();
      throw e;
    }
    job.releaseFile();
    // A writer that still reads one of these does without it.
    List<String> superseded = new ArrayList<>(RecordIndex.locations(table));
    superseded.removeAll(RecordIndex.locations(next));
    if (!superseded.isEmpty()) {
      UncommittedFiles.delete(committer.io(), superseded);
    }
    return true;
  }

  /** A purge deletes the index files that it finds, so none may be added meanwhile. */
  private boolean mayChangeIndex() {
    return committer.isSettled()
        && pending.layout().isStoredIn(committer.base())
        && !committer.base().properties().containsKey(TableSpec.PURGE_PENDING);
  }

  private void pause(Optional<String> position) {
    pausedUntilNanos = System.nanoTime() + INTERVAL.toNanos();
    pausedAtPosition = position;
  }

  private boolean isPaused(Effort effort) {
    return System.nanoTime() - pausedUntilNanos < 0
        && (pausedAtPosition.isEmpty()
            || (effort == Effort.ROUTINE && !pausedAtPosition.equals(position())));
  }

  private Optional<String> position() {
    return committer.committedPosition().map(CommittedPosition::position);
  }
}
