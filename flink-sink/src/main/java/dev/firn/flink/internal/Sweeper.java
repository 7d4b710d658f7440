package dev.firn.flink.internal;

import dev.firn.catalog.internal.Concurrently;
import dev.firn.engine.internal.run.JobCheckpoints;
import dev.firn.engine.internal.settings.MaintenanceSettings;
import dev.firn.writer.internal.Upkeep;
import java.time.Duration;
import java.util.Collection;
import java.util.Collections;
import java.util.List;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import org.jspecify.annotations.Nullable;

/** Expires a job's tables now and then, and deletes their files on a thread of its own. */
final class Sweeper implements AutoCloseable {
  /** Flink kills a task manager whose task takes three minutes to end. */
  private static final Duration PATIENCE = Duration.ofSeconds(30);

  /** What a checkpoint holds belongs to no snapshot, even while its job is down. */
  private static final Duration LEAST_ORPHAN_AGE = Duration.ofDays(1);

  private final MaintenanceSettings maintenance;
  private final long started = System.nanoTime();
  private long next = started;
  private @Nullable Thread cleaning;

  Sweeper(MaintenanceSettings maintenance) {
    this.maintenance = maintenance;
  }

  /** Only once all is committed that the job was restored with, since that may be of any age. */
  void sweepIfDue(Collection<TableCommitter> tables, JobCheckpoints checkpoints) {
    if (!maintenance.enabled()
        || System.nanoTime() - next < 0
        || (cleaning != null && cleaning.isAlive())) {
      return;
    }
    Upkeep.Retention usual = maintenance.retention();
    // The writers started when this did, and whatever they have made may yet be committed.
    Duration running = Duration.ofNanos(System.nanoTime() - started);
    Upkeep.Retention retention =
        new Upkeep.Retention(
            usual.snapshots(),
            usual.consumers(),
            Collections.max(List.of(usual.orphans(), LEAST_ORPHAN_AGE, running)));
    Queue<Runnable> cleanUps = new ConcurrentLinkedQueue<>();
    Concurrently.forEach(
        tables,
        Concurrently.COMMITS,
        table ->
            table
                .expire(retention, checkpoints.snapshotOf(table.entry().table()))
                .ifPresent(cleanUps::add));
    cleaning =
        new Thread(
            () ->
                cleanUps.stream()
                    .takeWhile(unused -> !Thread.currentThread().isInterrupted())
                    .forEach(Runnable::run),
            "firn-maintenance");
    cleaning.setDaemon(true);
    cleaning.start();
    next = System.nanoTime() + usual.period().toNanos();
  }

  /** What is left undeleted goes with a later sweep's orphans. */
  @Override
  public void close() {
    if (cleaning != null) {
      try {
        cleaning.join(PATIENCE.toMillis());
      } catch (InterruptedException e) {
        Thread.currentThread().interrupt();
      }
      cleaning.interrupt();
    }
  }
}
