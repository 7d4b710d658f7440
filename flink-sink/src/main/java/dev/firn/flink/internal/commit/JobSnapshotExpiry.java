package dev.firn.flink.internal.commit;

import dev.firn.catalog.concurrent.Overlap;
import dev.firn.engine.config.MaintenanceSettings;
import dev.firn.flink.internal.job.JobCheckpoints;
import dev.firn.writer.maintenance.TableMaintenance.Retention;
import java.time.Duration;
import java.util.Collection;
import java.util.Collections;
import java.util.List;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import org.jspecify.annotations.Nullable;

/**
 * Expires the snapshots of a job's tables periodically, and deletes their files on a thread of its
 * own.
 */
final class JobSnapshotExpiry implements AutoCloseable {
  /** Flink kills a task manager whose task takes three minutes to end. */
  private static final Duration CLOSE_TIMEOUT = Duration.ofSeconds(30);

  /** The files in a Flink checkpoint belong to no snapshot, even while the job is down. */
  private static final Duration MIN_ORPHAN_AGE = Duration.ofDays(1);

  private final MaintenanceSettings maintenance;
  private final long started = System.nanoTime();
  private long next = started;
  private @Nullable Thread deletionThread;

  JobSnapshotExpiry(MaintenanceSettings maintenance) {
    this.maintenance = maintenance;
  }

  /**
   * Call this only after the restored committables are committed: their files may be of any age.
   */
  void expireIfDue(Collection<JobTableCommitter> tables, JobCheckpoints checkpoints) {
    if (!maintenance.enabled()
        || System.nanoTime() - next < 0
        || (deletionThread != null && deletionThread.isAlive())) {
      return;
    }
    Retention usual = maintenance.retention();
    // The writers started when this did, and whatever they have made may yet be committed.
    Duration running = Duration.ofNanos(System.nanoTime() - started);
    Retention retention =
        new Retention(
            usual.snapshots(),
            usual.consumers(),
            Collections.max(List.of(usual.orphans(), MIN_ORPHAN_AGE, running)));
    Queue<Runnable> cleanUps = new ConcurrentLinkedQueue<>();
    Overlap.forEachTable(
        tables,
        table ->
            table
                .expire(retention, checkpoints.snapshotOf(table.entry().table()))
                .ifPresent(cleanUps::add));
    deletionThread = new Thread(() -> runUntilInterrupted(cleanUps), "firn-maintenance");
    deletionThread.setDaemon(true);
    deletionThread.start();
    next = System.nanoTime() + usual.period().toNanos();
  }

  private static void runUntilInterrupted(Queue<Runnable> tasks) {
    while (!tasks.isEmpty() && !Thread.currentThread().isInterrupted()) {
      tasks.remove().run();
    }
  }

  /** What is left undeleted goes with the next removal of orphan files. */
  @Override
  public void close() {
    if (deletionThread != null) {
      try {
        deletionThread.join(CLOSE_TIMEOUT.toMillis());
      } catch (InterruptedException e) {
        Thread.currentThread().interrupt();
      }
      deletionThread.interrupt();
    }
  }
}
