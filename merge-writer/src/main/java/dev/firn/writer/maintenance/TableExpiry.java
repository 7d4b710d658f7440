package dev.firn.writer.maintenance;

import dev.firn.catalog.failure.Failures;
import dev.firn.catalog.table.CommittedPosition;
import dev.firn.writer.internal.commit.CommitRetryLoop.UnknownOutcomeException;
import dev.firn.writer.internal.commit.PendingCommit;
import dev.firn.writer.internal.commit.TableCommitter;
import dev.firn.writer.internal.files.UncommittedFiles;
import dev.firn.writer.maintenance.TableMaintenance.Effort;
import dev.firn.writer.maintenance.TableMaintenance.Retention;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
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
 * Commits a writer's {@link SnapshotExpiry}, and hands back the deletion of files.
 *
 * <p>The files of snapshots that were too old are deleted at once. Those of thinned ones wait in
 * {@link RetiredSnapshots}. While any do, old snapshots wait behind them, as they may share files.
 */
final class TableExpiry {
  private static final Logger LOG = LoggerFactory.getLogger(TableExpiry.class);

  /** After this long, a routine deletion leaves the rest of the queue to the next one. */
  private static final Duration ROUTINE_DELETION_TIME = Duration.ofMinutes(1);

  private final TableCommitter committer;
  private final PendingCommit pending;
  private final MetadataSize size = new MetadataSize();

  /** Since when files may belong to a commit that this writer has yet to make. */
  private long openedAt = System.currentTimeMillis();

  TableExpiry(TableCommitter committer, PendingCommit pending) {
    this.committer = committer;
    this.pending = pending;
  }

  /** Spares the files of an earlier writer too, whose compactions this one will commit. */
  void takeOver(TableExpiry earlier) {
    openedAt = Math.min(openedAt, earlier.openedAt);
  }

  boolean isAtLimit(SnapshotLimit limit) {
    TableMetadata table = committer.base();
    return table.snapshots().size() >= size.maxSnapshots(table, limit, List.of());
  }

  /** Returns the work of deleting files, if there is any. */
  Optional<Runnable> run(Retention retention, Effort effort, CheckpointPins pins, long now) {
    // An idle table has no commit at which to notice what another engine has done to it.
    if (committer.sinceLoaded().compareTo(retention.period()) > 0) {
      pending.reload();
    }
    if (committer.lacksExpiryGuard()) {
      pending.reloadAndTry(() -> !committer.lacksExpiryGuard() || committer.addExpiryGuard());
    }
    AtomicReference<@Nullable Runnable> deletion = new AtomicReference<>();
    if (plan(retention, effort, pins, now).isPresent()) {
      pending.reloadAndTry(
          () -> {
            Round round = plan(retention, effort, pins, now).orElse(null);
            if (round == null) {
              return true;
            }
            try {
              if (!round.commit()) {
                return false;
              }
            } catch (UnknownOutcomeException e) {
              if (!round.expiry.dropsSchemas()) {
                throw e;
              }
              LOG.warn(
                  "The catalog did not remove the unused schemas of {}: {}. Trying without that.",
                  committer.name(),
                  Failures.describe(e));
              size.keepSchemas();
              return false;
            }
            deletion.set(round.fileDeletion());
            return true;
          });
    }
    return Optional.ofNullable(deletion.get());
  }

  /** Makes no request. */
  private Optional<Round> plan(Retention retention, Effort effort, CheckpointPins pins, long now) {
    TableMetadata table = committer.base();
    if (table.currentSnapshot() == null
        || committer.isRolledBack()
        || committer.isChangedOutside()
        || !table.propertyAsBoolean(TableProperties.GC_ENABLED, true)) {
      return Optional.empty();
    }
    long position =
        committer.committedPosition().map(CommittedPosition::sequenceNumber).orElse(Long.MAX_VALUE);
    SnapshotExpiry expiry = new SnapshotExpiry(table, retention, pins, position, size, now);
    return Optional.of(new Round(expiry, retention, effort, now)).filter(Round::hasWork);
  }

  /** One attempt, on the table as it was last loaded. */
  private final class Round {
    private final TableMetadata table = committer.base();
    private final RetiredSnapshots retired = new RetiredSnapshots(table, committer.io());
    private final List<SnapshotBatch> toDeleteAtOnce = new ArrayList<>();
    private final SnapshotExpiry expiry;
    private final Effort effort;
    private final long now;
    private final long graceMillis;
    private final boolean orphans;
    private final long orphansBefore;

    Round(SnapshotExpiry expiry, Retention retention, Effort effort, long now) {
      this.expiry = expiry;
      this.effort = effort;
      this.now = now;
      this.graceMillis =
          Math.min(RetiredSnapshots.GRACE_PERIOD.toMillis(), expiry.retainedMillis());
      this.orphans =
          effort != Effort.ROUTINE || OrphanFiles.areDue(table, retention.orphans(), now);
      // Whatever this writer has made may yet be committed, however long that takes.
      this.orphansBefore = Math.min(openedAt, now - retention.orphans().toMillis());
    }

    boolean hasWork() {
      return !expiry.isEmpty()
          || orphans
          || retired.entries().stream()
              .anyMatch(entry -> retired.areManifestsDue(entry, now, graceMillis));
    }

    /** Returns false if the catalog refused. */
    boolean commit() throws UnknownOutcomeException {
      List<RetiredSnapshots.Entry> queue = new ArrayList<>(retired.unfinished(now, graceMillis));
      if (expiry.isEmpty() && !orphans && queue.size() == retired.entries().size()) {
        return true;
      }
      List<RetiredSnapshots.Entry> added = new ArrayList<>();
      if (expiry.thins() || !queue.isEmpty()) {
        expiry.batches().forEach(batch -> added.add(retired.store(batch, now)));
      } else {
        toDeleteAtOnce.addAll(expiry.batches());
      }
      queue.addAll(added);
      TableMetadata.Builder next = expiry.apply();
      Map<String, String> properties = new HashMap<>(OrphanFiles.toProperties(table, orphans, now));
      if (!queue.isEmpty()) {
        properties.put(RetiredSnapshots.PROPERTY, RetiredSnapshots.toProperty(queue));
      } else if (!retired.entries().isEmpty()) {
        next.removeProperties(Set.of(RetiredSnapshots.PROPERTY));
      }
      boolean committed =
          committer.compareAndSwap(
              next.setProperties(properties).build(),
              latest ->
                  expiry.isAppliedIn(latest)
                      && latest.properties().entrySet().containsAll(properties.entrySet()));
      if (!committed) {
        added.forEach(retired::discard);
      }
      return committed;
    }

    /** Call this only once the round is committed. */
    Runnable fileDeletion() {
      String name = committer.name();
      for (String consumer : expiry.lapsedConsumers()) {
        LOG.warn(
            "The consumer {} has left changes of {} unread for longer than they are kept,"
                + " and has lost its place.",
            consumer,
            name);
      }
      pending.reload();
      TableMetadata latest = committer.base();
      FileIO io = committer.io();
      return () -> {
        try {
          deleteFiles(latest, name, io);
        } catch (RuntimeException e) {
          LOG.warn(
              "Could not remove the unused files of {}: {}. They do no harm, and go later.",
              name,
              Failures.describe(e));
        }
      };
    }

    private void deleteFiles(TableMetadata latest, String name, FileIO io) {
      toDeleteAtOnce.forEach(batch -> UncommittedFiles.delete(io, batch.unusedFiles(latest, io)));
      long deadline = System.nanoTime() + ROUTINE_DELETION_TIME.toNanos();
      try {
        new RetiredSnapshots(latest, io)
            .deleteDue(
                now,
                graceMillis,
                () -> effort == Effort.ROUTINE && System.nanoTime() - deadline > 0);
      } finally {
        if (orphans) {
          OrphanFiles.remove(latest, name, io, orphansBefore);
        }
      }
    }
  }
}
