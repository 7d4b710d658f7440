package dev.firn.engine.internal.run;

import static java.util.Objects.requireNonNull;

import dev.firn.catalog.FirnException;
import dev.firn.catalog.internal.Concurrently;
import dev.firn.catalog.internal.Failures;
import dev.firn.engine.internal.plan.LakeTable;
import dev.firn.engine.internal.plan.TableState;
import dev.firn.engine.internal.settings.MaintenanceSettings;
import dev.firn.writer.internal.Compaction;
import dev.firn.writer.internal.MergeWriter;
import dev.firn.writer.internal.TableShape;
import dev.firn.writer.internal.Upkeep;
import java.io.UncheckedIOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.OptionalLong;
import java.util.Queue;
import java.util.Set;
import java.util.TreeMap;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Semaphore;
import java.util.concurrent.atomic.AtomicBoolean;
import org.apache.iceberg.exceptions.NotFoundException;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Compacts some tables and expires their snapshots. Files are written and deleted in the
 * background; all that commits is done by the thread that calls {@link #step}, which is the one
 * that commits the changes.
 */
final class Maintenance implements AutoCloseable {
  private static final Logger LOG = LoggerFactory.getLogger(Maintenance.class);
  private static final int CORES = Runtime.getRuntime().availableProcessors();

  /**
   * One thread is kept for compactions up to this size, so that small files do not pile up behind a
   * large one.
   */
  private static final long QUICK_BYTES = 8L << 20;

  private static final Duration NEWS_PATIENCE = Duration.ofMillis(100);

  private record Job(String table, Compaction compaction, boolean large, AtomicBoolean written) {}

  private final Resources resources;
  private final MaintenanceSettings settings;
  private final Checkpoints checkpoints;
  private final Map<String, Upkeep> tables;
  private final Upkeep.Effort effort;
  private final boolean besideIngestion;
  private final int largeJobs;
  private final ExecutorService threads =
      Executors.newCachedThreadPool(task -> new Thread(task, "firn-maintenance"));
  private final Semaphore news = new Semaphore(1);
  private final List<Job> jobs = new ArrayList<>();
  private final Set<String> toPlan = new LinkedHashSet<>();

  /** Tables that were offered only the thread for quick work. */
  private final Set<String> waiting = new LinkedHashSet<>();

  /** Why each table's compaction has failed. It is tried again after the next expiry. */
  private final Map<String, RuntimeException> failed = new TreeMap<>();

  private CompletableFuture<Void> cleaning = CompletableFuture.completedFuture(null);
  private long nextExpiry = System.nanoTime();
  private int compactions;

  private Maintenance(
      Resources resources,
      Checkpoints checkpoints,
      Map<String, Upkeep> tables,
      Upkeep.Effort effort,
      boolean besideIngestion) {
    this.resources = resources;
    this.settings = resources.settings().maintenance();
    this.checkpoints = checkpoints;
    this.tables = tables;
    this.effort = effort;
    this.besideIngestion = besideIngestion;
    this.largeJobs = besideIngestion ? Math.max(1, CORES / 4) : Math.min(8, CORES);
    toPlan.addAll(tables.keySet());
  }

  /** For tables that keep taking commits. A table's failure is a warning. */
  static Maintenance besideIngestion(
      Resources resources, Checkpoints checkpoints, Map<String, Upkeep> tables) {
    return new Maintenance(resources, checkpoints, tables, Upkeep.Effort.ROUTINE, true);
  }

  /**
   * Maintains tables that have no writer open, and returns the number of compactions.
   *
   * @param budget after which compactions are given up; expiry follows all the same
   */
  static int finish(
      Resources resources,
      Checkpoints checkpoints,
      Collection<LakeTable> targets,
      Upkeep.Effort effort,
      Duration budget) {
    Map<String, MergeWriter> writers = new TreeMap<>();
    try {
      Map<String, Upkeep> tables = new TreeMap<>();
      Map<String, OptionalLong> before = new HashMap<>();
      for (LakeTable target : targets) {
        // Whoever decides about a parked table may want its past, as after a rollback.
        if (TableState.of(target.table(), resources.settings().name()).status()
            == TableState.Status.PARKED) {
          continue;
        }
        MergeWriter writer = resources.writer(target.table(), TableShape.of(target.table()));
        writers.put(target.name(), writer);
        tables.put(target.name(), writer.upkeep());
        before.put(target.name(), writer.snapshotId());
      }
      try (Maintenance maintenance =
          new Maintenance(resources, checkpoints, tables, effort, false)) {
        maintenance.compactWithin(budget);
        // The checkpoint would otherwise keep the files that have just been replaced.
        checkpoints.moveOn(
            entry ->
                entry.snapshotId().equals(before.get(entry.table()))
                    ? requireNonNull(writers.get(entry.table())).snapshotId()
                    : entry.snapshotId());
        maintenance.expire();
        maintenance.reportFailures();
        return maintenance.compactions;
      }
    } finally {
      writers.values().forEach(MergeWriter::close);
    }
  }

  /** Says that tables have taken a commit. */
  void committed(Collection<String> names) {
    names.stream().filter(tables::containsKey).forEach(toPlan::add);
    news.release();
  }

  /** Commits what is finished and starts what is due. Costs next to nothing if there is neither. */
  void step() {
    if (news.drainPermits() > 0) {
      commitFinished();
      plan();
    }
    if (besideIngestion && System.nanoTime() - nextExpiry >= 0 && cleaning.isDone()) {
      expire();
      committed(failed.keySet());
      failed.clear();
    }
  }

  @Override
  public void close() {
    jobs.forEach(job -> job.compaction.close());
    threads.shutdown();
    cleaning.join();
  }

  private void compactWithin(Duration budget) {
    long started = System.nanoTime();
    step();
    while (!jobs.isEmpty()
        && !resources.control().isCutShort()
        && Duration.ofNanos(System.nanoTime() - started).compareTo(budget) < 0) {
      resources.control().await(news, NEWS_PATIENCE);
      step();
    }
    if (!jobs.isEmpty() && !resources.control().isCutShort()) {
      LOG.info(
          "maintenance.budget is spent. The next sync goes on compacting, and firn maintain has no"
              + " limit.");
    }
    jobs.forEach(job -> job.compaction.close());
    jobs.clear();
  }

  private void commitFinished() {
    for (Job job : List.copyOf(jobs)) {
      Upkeep upkeep = requireNonNull(tables.get(job.table));
      if (job.written.get() && upkeep.isReady()) {
        jobs.remove(job);
        try (Compaction compaction = job.compaction) {
          compactions += upkeep.commit(compaction) ? 1 : 0;
        } catch (Compaction.Failed e) {
          fail(job.table, e);
        }
        toPlan.add(job.table);
        toPlan.addAll(waiting);
        waiting.clear();
      }
    }
  }

  private void plan() {
    while (!toPlan.isEmpty() && jobs.size() < largeJobs + (besideIngestion ? 1 : 0)) {
      String table = toPlan.iterator().next();
      toPlan.remove(table);
      boolean onlyQuick = jobs.stream().filter(Job::large).count() == largeJobs;
      Compaction compaction =
          failed.containsKey(table) ? null : next(table, onlyQuick ? QUICK_BYTES : Long.MAX_VALUE);
      if (compaction != null) {
        AtomicBoolean written = new AtomicBoolean();
        threads.execute(
            () -> {
              compaction.run();
              written.set(true);
              news.release();
            });
        jobs.add(
            new Job(table, compaction, !onlyQuick && compaction.bytes() > QUICK_BYTES, written));

        toPlan.add(table);
      } else if (onlyQuick) {
        waiting.add(table);
      }
    }
  }

  private @Nullable Compaction next(String table, long mostBytes) {
    try {
      return requireNonNull(tables.get(table))
          .nextCompaction(settings.policy(effort), mostBytes)
          .orElse(null);
    } catch (FirnException.NeedsDecision | UncheckedIOException | NotFoundException e) {
      fail(table, e);
      return null;
    }
  }

  private void fail(String table, RuntimeException failure) {
    failed.put(table, failure);
    LOG.warn("Could not compact {}, which is as it was: {}.", table, Failures.describe(failure));
  }

  /**
   * What storage has refused is an outside failure. A table that Firn cannot read fails only {@code
   * maintain}.
   */
  private void reportFailures() {
    failed.forEach(
        (table, failure) -> {
          String message =
              "%s was not compacted: %s. Its rows are intact."
                  .formatted(table, Failures.describe(failure));
          if (!(failure instanceof FirnException || failure.getCause() instanceof FirnException)) {
            throw new FirnException.OutsideFailure(message, failure);
          }
          if (effort != Upkeep.Effort.ROUTINE) {
            throw new FirnException.NeedsDecision(message);
          }
        });
  }

  private void expire() {
    Queue<Runnable> cleanUps = new ConcurrentLinkedQueue<>();
    try {
      Concurrently.forEach(
          tables.entrySet(),
          Concurrently.COMMITS,
          table ->
              table
                  .getValue()
                  .expire(settings.retention(), effort, checkpoints.snapshotOf(table.getKey()))
                  .ifPresent(cleanUps::add));
    } finally {
      cleaning =
          CompletableFuture.runAsync(
              () ->
                  Concurrently.forEach(
                      cleanUps, besideIngestion ? 1 : Concurrently.COMMITS, Runnable::run),
              threads);
    }
    nextExpiry = System.nanoTime() + settings.retention().period().toNanos();
  }
}
