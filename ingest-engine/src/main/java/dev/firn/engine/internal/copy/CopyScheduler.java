package dev.firn.engine.internal.copy;

import dev.firn.catalog.concurrent.ParallelTasks;
import dev.firn.engine.checkpoint.Checkpoint;
import dev.firn.engine.context.CycleResult;
import dev.firn.engine.context.PipelineContext;
import dev.firn.engine.plan.TablePlan;
import dev.firn.engine.plan.TableState;
import dev.firn.source.SourcePosition;
import dev.firn.source.table.SourceTable;
import dev.firn.source.table.TableName;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.PriorityBlockingQueue;
import java.util.concurrent.Semaphore;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.Stream;

/**
 * Runs the table copies of a session. Workers read their ranges in the background, those of smaller
 * tables first; the session's own thread commits each table once it is complete.
 */
public final class CopyScheduler implements AutoCloseable {
  private static final Duration POLL_TIMEOUT = Duration.ofMillis(100);

  /**
   * Finished copies wait this long for others, so that a start with many tables needs few cycles.
   */
  private static final Duration GATHER_TIME = Duration.ofSeconds(3);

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

  private final PipelineContext context;
  private final ExecutorService workers;
  private final AtomicLong sequence = new AtomicLong();
  private final Semaphore endedSignal = new Semaphore(0);
  private final Map<TableName, CopyJob> running = new LinkedHashMap<>();

  /** Copies that are committed, but whose tables no cycle streams yet. */
  private final List<CopyJob> committed = new ArrayList<>();

  private final Map<TableName, Long> copiedAt = new HashMap<>();

  public CopyScheduler(PipelineContext context) {
    this.context = context;
    int count = context.settings().copy().workers();
    this.workers =
        new ThreadPoolExecutor(
            count,
            count,
            0,
            TimeUnit.SECONDS,
            new PriorityBlockingQueue<>(),
            task -> new Thread(task, "firn-copy"));
  }

  public void start(TablePlan.Copy plan, SharedSnapshot snapshot) {
    CopyJob job = new CopyJob(context, plan, snapshot);
    running.put(plan.target().source(), job);
    job.start(
        work -> workers.execute(new Task(plan.bytes(), sequence.incrementAndGet(), work)),
        endedSignal::release);
  }

  public boolean isCopying(TableName table) {
    return running.containsKey(table);
  }

  public boolean isBusy() {
    return !running.isEmpty();
  }

  /** Whether it is time for a new cycle to stream the copied tables, given when this one began. */
  public boolean isHandOverDue(long cycleStartNanos) {
    return !committed.isEmpty()
        && (!isBusy() || System.nanoTime() - cycleStartNanos > GATHER_TIME.toNanos());
  }

  /** Whether a resumed copy still needs the changes made between its parts. */
  public boolean needsLogCatchUp() {
    return jobs().anyMatch(CopyJob::spansSnapshots);
  }

  public boolean hasNeverCopied() {
    return running.isEmpty() && copiedAt.isEmpty();
  }

  /** How long ago this session last committed a copy of a table. */
  public Optional<Duration> timeSinceCopy(TableName table) {
    return Optional.ofNullable(copiedAt.get(table))
        .map(time -> Duration.ofNanos(System.nanoTime() - time));
  }

  /** Records that a table has been rebuilt, by a copy or by a replay of the log. */
  public void recordCopied(TableName table) {
    copiedAt.put(table, System.nanoTime());
  }

  public void forgetCopied(TableName table) {
    copiedAt.remove(table);
  }

  /** Waits a moment, or until a copy has ended. */
  public void awaitAnyEnded() {
    context.control().awaitSignal(endedSignal, POLL_TIMEOUT);
  }

  /**
   * Commits the copies that are complete. If one has to be made again instead, returns how the
   * cycle ends.
   */
  public Optional<CycleResult> commitFinished() {
    if (endedSignal.drainPermits() == 0) {
      return Optional.empty();
    }
    List<CopyJob> ended = running.values().stream().filter(CopyJob::hasEnded).toList();
    Map<TableName, SourceTable> now = context.describeTables();
    List<CopyJob> valid =
        ended.stream().filter(job -> job.isStillValid(now.get(job.name()))).toList();
    Queue<CycleResult> abandoned = new ConcurrentLinkedQueue<>();
    try {
      ParallelTasks.forEach(
          valid, ParallelTasks.COMMIT_THREADS, job -> job.commit().ifPresent(abandoned::add));
    } finally {
      for (CopyJob job : ended) {
        running.remove(job.name());
        job.close();
        if (job.isCommitted()) {
          committed.add(job);
          if (!job.spansSnapshots()) {
            recordCopied(job.name());
          }
        }
      }
    }
    ended.stream()
        .filter(job -> !valid.contains(job))
        .forEach(job -> abandoned.add(job.sourceChanged()));
    return Optional.ofNullable(abandoned.peek());
  }

  /** Hands the tables of the committed copies over to the cycle that is about to be planned. */
  public void forgetCommitted() {
    committed.clear();
  }

  /** The positions from which the log is still needed. */
  public Stream<SourcePosition> neededPositions() {
    return jobs().filter(CopyJob::needsLog).map(CopyJob::position);
  }

  /** The checkpoint entries of the tables that are copied here and not yet streamed. */
  public List<Checkpoint.TableEntry> pendingEntries() {
    return jobs().map(job -> job.checkpointEntry(TableState.Status.COPYING)).toList();
  }

  /**
   * The copied tables as a checkpoint at a position lists them, if they are all at that position.
   */
  public Optional<List<Checkpoint.TableEntry>> entriesAt(SourcePosition position) {
    return !needsLogCatchUp() && neededPositions().allMatch(position::equals)
        ? Optional.of(jobs().map(job -> job.checkpointEntry(job.finalStatus())).toList())
        : Optional.empty();
  }

  @Override
  public void close() {
    running.values().forEach(CopyJob::cancel);
    while (!running.values().stream().allMatch(CopyJob::hasEnded)) {
      endedSignal.acquireUninterruptibly();
    }
    workers.shutdown();
    running.values().forEach(CopyJob::close);
    running.clear();
  }

  private Stream<CopyJob> jobs() {
    return Stream.concat(running.values().stream(), committed.stream());
  }
}
