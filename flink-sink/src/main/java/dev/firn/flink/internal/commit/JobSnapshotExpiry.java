package dev.firn.flink.internal.commit;

import dev.firn.catalog.concurrent.DaemonThreads;
import dev.firn.catalog.concurrent.Overlap;
import dev.firn.engine.config.MaintenanceSettings;
import dev.firn.flink.internal.job.JobCheckpoints;
import dev.firn.writer.maintenance.TableMaintenance.Retention;
import java.time.Duration;
import java.util.Collection;
import java.util.Collections;
import java.util.List;
import java.util.Queue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;

/**
 * Expires the snapshots of a job's tables periodically, thins them whenever they reach their limit,
 * and deletes their files on a thread of its own. It also keeps their distinct counts fresh.
 */
final class JobSnapshotExpiry implements AutoCloseable {
  /** Flink kills a task manager whose task takes three minutes to end. */
  private static final Duration CLOSE_TIMEOUT = Duration.ofSeconds(30);

  /** The files in a Flink checkpoint belong to no snapshot, even while the job is down. */
  private static final Duration MIN_ORPHAN_AGE = Duration.ofDays(1);

  private final MaintenanceSettings maintenance;
  private final JobDistinctCounts counts = new JobDistinctCounts();
  private final long started = System.nanoTime();
  private long next = started;
  private final ExecutorService deleter =
      Executors.newSingleThreadExecutor(task -> DaemonThreads.newThread("firn-maintenance", task));
  private Future<?> lastDeletion = CompletableFuture.completedFuture(null);

  JobSnapshotExpiry(MaintenanceSettings maintenance) {
    this.maintenance = maintenance;
  }

  /**
   * Call this only after the restored committables are committed: their files may be of any age.
   */
  void expireIfDue(Collection<JobTableCommitter> tables, JobCheckpoints checkpoints) {
    if (!maintenance.enabled()) {
      return;
    }
    Retention usual = maintenance.retention();
    boolean allAreDue = System.nanoTime() - next >= 0 && lastDeletion.isDone();
    List<JobTableCommitter> due =
        tables.stream().filter(table -> allAreDue || table.isAtLimit(usual.limit())).toList();
    // The writers started when this did, and whatever they have made may yet be committed.
    Duration running = Duration.ofNanos(System.nanoTime() - started);
    Retention retention =
        new Retention(
            usual.snapshots(),
            usual.consumers(),
            Collections.max(List.of(usual.orphans(), MIN_ORPHAN_AGE, running)),
            usual.limit());
    Queue<Runnable> cleanUps = new ConcurrentLinkedQueue<>();
    Overlap.forEachTable(
        due,
        table ->
            table
                .expire(retention, checkpoints.pinsOf(table.entry().table()))
                .ifPresent(cleanUps::add));
    for (Runnable cleanUp : cleanUps) {
      lastDeletion = deleter.submit(cleanUp);
    }
    counts.poll(tables);
    if (allAreDue) {
      next = System.nanoTime() + usual.period().toNanos();
    }
  }

  /** What is left undeleted goes with a later expiry, or the next removal of orphan files. */
  @Override
  public void close() {
    counts.close();
    deleter.shutdown();
    try {
      deleter.awaitTermination(CLOSE_TIMEOUT.toMillis(), TimeUnit.MILLISECONDS);
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
    }
    deleter.shutdownNow();
  }
}
