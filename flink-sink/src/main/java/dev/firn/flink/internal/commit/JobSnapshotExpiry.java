package dev.firn.flink.internal.commit;

import dev.firn.catalog.concurrent.ParallelTasks;
import dev.firn.engine.config.MaintenanceSettings;
import dev.firn.flink.internal.job.JobCheckpoints;
import dev.firn.writer.maintenance.TableMaintenance;
import java.time.Duration;
import java.util.Collection;
import java.util.Collections;
import java.util.List;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import org.jspecify.annotations.Nullable;

/** Expires a job's tables now and then, and deletes their files on a thread of its own. */
final class JobSnapshotExpiry implements AutoCloseable {
  /** Flink kills a task manager whose task takes three minutes to end. */
  private static final Duration CLOSE_TIMEOUT = Duration.ofSeconds(30);

  /** What a checkpoint holds belongs to no snapshot, even while its job is down. */
  private static final Duration MIN_ORPHAN_AGE = Duration.ofDays(1);

  private final MaintenanceSettings maintenance;
  private final long started = System.nanoTime();
  private long next = started;
  private @Nullable Thread deletionThread;

  JobSnapshotExpiry(MaintenanceSettings maintenance) {
    this.maintenance = maintenance;
  }

  /** Only once all is committed that the job was restored with, since that may be of any age. */
  void expireIfDue(Collection<JobTableCommitter> tables, JobCheckpoints checkpoints) {
    if (!maintenance.enabled()
        || System.nanoTime() - next < 0
        || (deletionThread != null && deletionThread.isAlive())) {
      return;
    }
    TableMaintenance.Retention usual = maintenance.retention();
    // The writers started when this did, and whatever they have made may yet be committed.
    Duration running = Duration.ofNanos(System.nanoTime() - started);
    TableMaintenance.Retention retention =
        new TableMaintenance.Retention(
            usual.snapshots(),
            usual.consumers(),
            Collections.max(List.of(usual.orphans(), MIN_ORPHAN_AGE, running)));
    Queue<Runnable> cleanUps = new ConcurrentLinkedQueue<>();
    ParallelTasks.forEach(
        tables,
        ParallelTasks.COMMIT_THREADS,
        table ->
            table
                .expire(retention, checkpoints.snapshotOf(table.entry().table()))
                .ifPresent(cleanUps::add));
    deletionThread =
        new Thread(
            () ->
                cleanUps.stream()
                    .takeWhile(unused -> !Thread.currentThread().isInterrupted())
                    .forEach(Runnable::run),
            "firn-maintenance");
    deletionThread.setDaemon(true);
    deletionThread.start();
    next = System.nanoTime() + usual.period().toNanos();
  }

  /** What is left undeleted goes with a later sweep's orphans. */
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
