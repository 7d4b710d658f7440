package dev.firn.engine.internal.run;

import dev.firn.catalog.internal.Concurrently;
import dev.firn.engine.internal.plan.TablePlan;
import dev.firn.engine.internal.plan.TableState;
import dev.firn.engine.internal.source.SourcePosition;
import dev.firn.engine.internal.source.SourceTable;
import dev.firn.engine.internal.source.TableName;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.PriorityBlockingQueue;
import java.util.concurrent.Semaphore;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.Stream;

/**
 * The copies of a run. Workers read their ranges in the background, those of smaller tables first;
 * the run's own thread commits each table when it is whole.
 */
final class Copier implements AutoCloseable {
  /** Each worker is a connection to the source, and keeps one of its cores busy. */
  static final int WORKERS = Math.max(2, Math.min(8, Runtime.getRuntime().availableProcessors()));

  private static final Duration NEWS_PATIENCE = Duration.ofMillis(100);

  private record Task(long tableBytes, long sequence, Runnable work)
      implements Runnable, Comparable<Task> {
    @Override
    public void run() {
      work.run();
    }

    @Override
    public int compareTo(Task other) {
      return Comparator.comparingLong(Task::tableBytes)
          .thenComparingLong(Task::sequence)
          .compare(this, other);
    }
  }

  private final Resources resources;
  private final ExecutorService workers =
      new ThreadPoolExecutor(
          WORKERS,
          WORKERS,
          0,
          TimeUnit.SECONDS,
          new PriorityBlockingQueue<>(),
          task -> new Thread(task, "firn-copy"));
  private final AtomicLong sequence = new AtomicLong();
  private final Semaphore news = new Semaphore(0);
  private final Map<TableName, CopyJob> running = new LinkedHashMap<>();

  /** Copies that are committed, and whose tables no round follows yet. */
  private final List<CopyJob> committed = new ArrayList<>();

  private final Map<TableName, Long> copiedAt = new HashMap<>();

  Copier(Resources resources) {
    this.resources = resources;
  }

  void start(TablePlan.Copy plan, SharedSnapshot snapshot) {
    CopyJob job = new CopyJob(resources, plan, snapshot);
    running.put(plan.target().source(), job);
    job.start(
        work -> workers.execute(new Task(plan.bytes(), sequence.incrementAndGet(), work)),
        news::release);
  }

  boolean isCopying(TableName table) {
    return running.containsKey(table);
  }

  boolean isBusy() {
    return !running.isEmpty();
  }

  boolean hasCommitted() {
    return !committed.isEmpty();
  }

  /** Whether a copy still has to be made one whole from the log. */
  boolean hasResumed() {
    return jobs().anyMatch(CopyJob::spansTime);
  }

  boolean hasNeverCopied() {
    return running.isEmpty() && copiedAt.isEmpty();
  }

  /** How long ago this run last committed a copy of a table. */
  Optional<Duration> sinceCopied(TableName table) {
    return Optional.ofNullable(copiedAt.get(table))
        .map(time -> Duration.ofNanos(System.nanoTime() - time));
  }

  /** Notes a table that has been made anew, here or from the log. */
  void noteCopied(TableName table) {
    copiedAt.put(table, System.nanoTime());
  }

  void forgetCopied(TableName table) {
    copiedAt.remove(table);
  }

  /** Waits a moment, or until a copy has ended. */
  void awaitNews() {
    resources.control().await(news, NEWS_PATIENCE);
  }

  /** Commits the copies that are whole, unless their tables have changed under them. */
  void commitFinished() {
    if (news.drainPermits() == 0) {
      return;
    }
    List<CopyJob> ended = running.values().stream().filter(CopyJob::hasEnded).toList();
    Map<TableName, SourceTable> now = resources.describe();
    List<CopyJob> sound = ended.stream().filter(job -> job.isSound(now.get(job.name()))).toList();
    try {
      Concurrently.forEach(sound, Concurrently.COMMITS, CopyJob::commit);
    } finally {
      for (CopyJob job : ended) {
        running.remove(job.name());
        job.close();
        if (job.isCommitted()) {
          committed.add(job);
          if (!job.spansTime()) {
            noteCopied(job.name());
          }
        }
      }
    }
    ended.stream()
        .filter(job -> !sound.contains(job))
        .findAny()
        .ifPresent(
            job -> {
              throw new Replan(job.name() + " changed during its copy");
            });
  }

  /** Leaves the committed copies' tables to the round that is about to be planned. */
  void forgetCommitted() {
    committed.clear();
  }

  /** The positions from which the log is still needed. */
  Stream<SourcePosition> positions() {
    return jobs().filter(CopyJob::needsLog).map(CopyJob::position);
  }

  /** The tables here as a checkpoint lists them until a round follows them. */
  List<Checkpoint.Entry> pendingEntries() {
    return jobs().map(job -> job.entry(TableState.Status.COPYING)).toList();
  }

  /**
   * The copied tables as a checkpoint at a position lists them, if they are all at that position.
   */
  Optional<List<Checkpoint.Entry>> entriesAt(SourcePosition position) {
    return !hasResumed() && positions().allMatch(position::equals)
        ? Optional.of(jobs().map(job -> job.entry(job.finalStatus())).toList())
        : Optional.empty();
  }

  @Override
  public void close() {
    running.values().forEach(CopyJob::cancel);
    while (!running.values().stream().allMatch(CopyJob::hasEnded)) {
      news.acquireUninterruptibly();
    }
    workers.shutdown();
    running.values().forEach(CopyJob::close);
    running.clear();
  }

  private Stream<CopyJob> jobs() {
    return Stream.concat(running.values().stream(), committed.stream());
  }
}
