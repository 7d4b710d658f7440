package dev.firn.engine.internal.job;

import dev.firn.catalog.concurrent.ParallelTasks;
import dev.firn.engine.context.CycleResult;
import dev.firn.engine.context.PipelineContext;
import dev.firn.source.table.SourceTable;
import dev.firn.source.table.TableName;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Future;
import java.util.concurrent.FutureTask;
import java.util.concurrent.PriorityBlockingQueue;
import java.util.concurrent.Semaphore;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** Runs a session's {@link TableJob}s. Only the session's thread calls it. */
public final class JobScheduler implements AutoCloseable {
  private static final Duration POLL_TIMEOUT = Duration.ofMillis(100);

  /** Each may have a connection to the source, and a replication slot. */
  private static final int APPLY_THREADS = 4;

  /**
   * A job that has ended and is closed.
   *
   * @param abandoned why its work has to be done again, if it has to
   */
  public record EndedJob(
      TableJob job,
      Instant started,
      Optional<CycleResult> abandoned,
      Optional<RuntimeException> failure) {}

  private record Task(long bytes, long sequence, Runnable work)
      implements Runnable, Comparable<Task> {
    @Override
    public void run() {
      work.run();
    }

    @Override
    public int compareTo(Task other) {
      return Comparator.comparingLong(Task::bytes)
          .thenComparingLong(Task::sequence)
          .compare(this, other);
    }
  }

  private static final class RunningJob {
    private final TableJob job;
    private final Instant started = Instant.now();

    /** Null until the job's work has ended and is checked. */
    private @Nullable Future<Optional<CycleResult>> commit;

    RunningJob(TableJob job) {
      this.job = job;
    }
  }

  private final PipelineContext context;
  private final ExecutorService copyThreads;
  private final ExecutorService applyThreads = pool("firn-apply", APPLY_THREADS);
  private final ExecutorService lakeThreads = pool("firn-lake", ParallelTasks.COMMIT_THREADS);
  private final ExecutorService commitThreads = pool("firn-commit", ParallelTasks.COMMIT_THREADS);
  private final AtomicLong sequence = new AtomicLong();
  private final Semaphore endedSignal = new Semaphore(0);
  private final Map<TableName, RunningJob> running = new LinkedHashMap<>();

  public JobScheduler(PipelineContext context) {
    this.context = context;
    this.copyThreads = pool("firn-copy", context.settings().copy().workers());
  }

  public void start(TableJob job) {
    running.put(job.target().source(), new RunningJob(job));
    ExecutorService threads =
        switch (job.kind()) {
          case COPY -> copyThreads;
          case APPLY -> applyThreads;
          case LAKE -> lakeThreads;
        };
    job.start(work -> submit(threads, job, work), endedSignal::release);
  }

  public boolean hasJob(TableName table) {
    return running.containsKey(table);
  }

  public boolean isBusy() {
    return !running.isEmpty();
  }

  /** Whether a job would lose all its work if it were given up now. */
  public boolean hasUnresumable() {
    return running.values().stream()
        .anyMatch(each -> each.job.kind() != TableJob.Kind.COPY || each.commit != null);
  }

  /** Waits a moment, or until there is something to {@link #poll}. */
  public void awaitAnyEnded() {
    context.control().awaitSignal(endedSignal, POLL_TIMEOUT);
  }

  /**
   * Starts the commits of the jobs whose work has ended, and returns the jobs whose commits have.
   * Costs next to nothing if there are neither.
   */
  public List<EndedJob> poll() {
    if (endedSignal.drainPermits() == 0) {
      return List.of();
    }
    try {
      startCommits();
    } catch (RuntimeException e) {
      endedSignal.release();
      throw e;
    }
    List<EndedJob> ended = new ArrayList<>();
    for (RunningJob each : List.copyOf(running.values())) {
      if (each.commit != null && each.commit.isDone()) {
        running.remove(each.job.target().source());
        ended.add(outcome(each, each.commit));
      }
    }
    return ended;
  }

  @Override
  public void close() {
    running.values().forEach(each -> each.job.cancel());
    while (!running.values().stream()
        .allMatch(each -> each.commit == null ? each.job.hasEnded() : each.commit.isDone())) {
      endedSignal.acquireUninterruptibly();
    }
    List.of(copyThreads, applyThreads, lakeThreads, commitThreads)
        .forEach(ExecutorService::shutdown);
    running.values().stream().filter(each -> each.commit == null).forEach(each -> each.job.close());
    running.clear();
  }

  private static EndedJob outcome(RunningJob each, Future<Optional<CycleResult>> done) {
    try {
      return new EndedJob(each.job, each.started, done.get(), Optional.empty());
    } catch (ExecutionException | InterruptedException e) {
      RuntimeException failure = ParallelTasks.unchecked(e.getCause() == null ? e : e.getCause());
      return new EndedJob(each.job, each.started, Optional.empty(), Optional.of(failure));
    }
  }

  private void startCommits() {
    List<RunningJob> ended =
        running.values().stream()
            .filter(each -> each.commit == null && each.job.hasEnded())
            .toList();
    if (ended.isEmpty()) {
      return;
    }
    Map<TableName, SourceTable> now = context.describeTables();
    context.requireNotOvertaken();
    for (RunningJob each : ended) {
      TableJob job = each.job;
      Supplier<Optional<CycleResult>> step = lastStep(job, now.get(job.target().source()));
      FutureTask<Optional<CycleResult>> commit =
          new FutureTask<>(
              () -> {
                try (job) {
                  return step.get();
                }
              });
      each.commit = commit;
      submit(
          commitThreads,
          job,
          () -> {
            commit.run();
            endedSignal.release();
          });
    }
  }

  private static Supplier<Optional<CycleResult>> lastStep(TableJob job, @Nullable SourceTable now) {
    try {
      Optional<CycleResult> abandoned = job.check(now);
      return () -> abandoned.or(job::commit);
    } catch (RuntimeException e) {
      return () -> {
        throw e;
      };
    }
  }

  private void submit(ExecutorService threads, TableJob job, Runnable work) {
    threads.execute(new Task(job.bytes(), sequence.incrementAndGet(), work));
  }

  private static ExecutorService pool(String name, int threads) {
    return new ThreadPoolExecutor(
        threads,
        threads,
        0,
        TimeUnit.SECONDS,
        new PriorityBlockingQueue<>(),
        task -> new Thread(task, name));
  }
}
