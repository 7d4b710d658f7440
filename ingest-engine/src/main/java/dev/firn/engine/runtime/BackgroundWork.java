package dev.firn.engine.runtime;

import dev.firn.engine.checkpoint.Checkpoint;
import dev.firn.engine.context.CycleResult;
import dev.firn.engine.context.PipelineContext;
import dev.firn.engine.internal.absence.AbsentTable;
import dev.firn.engine.internal.absence.AbsentTables;
import dev.firn.engine.internal.apply.ApplierJob;
import dev.firn.engine.internal.history.TableHistories;
import dev.firn.engine.internal.job.JobScheduler;
import dev.firn.engine.internal.job.SnapshotRequest;
import dev.firn.engine.internal.job.TableJob;
import dev.firn.engine.internal.maintenance.RunningCompactions;
import dev.firn.engine.internal.progress.CompletenessTracker;
import dev.firn.engine.plan.LakeTable;
import dev.firn.engine.plan.TableState;
import dev.firn.source.SourcePosition;
import dev.firn.source.table.TableName;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.CancellationException;
import java.util.concurrent.CompletableFuture;

/**
 * Takes tables out of the stream for their jobs, and says when a new cycle should take them back.
 * Only the session's thread uses it.
 */
final class BackgroundWork implements AutoCloseable {
  /** Finished jobs wait this long for others, so that a start with many tables needs few cycles. */
  private static final Duration GATHER_TIME = Duration.ofSeconds(3);

  /** A new plan waits this long for a comparison that has just begun, which saves a cycle. */
  private static final Duration QUICK_JOB_TIME = Duration.ofMillis(300);

  private static final Duration RETRY_CHECK_INTERVAL = Duration.ofMillis(100);

  private final PipelineContext context;
  private final JobScheduler jobs;
  private final AbsentTables absent;
  private final TableFailureHandler failures;
  private final SessionTasks tasks;
  private final CompletenessTracker completeness;
  private final RunningCompactions compactions = new RunningCompactions();

  /** The jobs that have committed, and whose tables no cycle streams yet. */
  private final Map<TableName, TableJob.Completion> finished = new LinkedHashMap<>();

  private final Map<TableName, Long> copiedAt = new HashMap<>();

  /** See {@link Checkpoint.TableEntry#copiedAt}. By the names in the lake. */
  private final Map<String, Instant> wholeCopyTimes = new HashMap<>();

  private final List<TableName> quickJobs = new ArrayList<>();

  /** What the source is doing for tables that wait. Each plan lists these anew. */
  private final List<CompletableFuture<?>> awaited = new ArrayList<>();

  private Optional<SnapshotRequest> snapshotRequest = Optional.empty();
  private long quickUntil = System.nanoTime();
  private long nextRetryCheck = System.nanoTime();
  private boolean needsPlan;
  private boolean hasCopied;

  BackgroundWork(
      PipelineContext context,
      AbsentTables absent,
      TableFailureHandler failures,
      SessionTasks tasks,
      CompletenessTracker completeness,
      Optional<Checkpoint> last) {
    this.context = context;
    this.jobs = new JobScheduler(context);
    this.absent = absent;
    this.failures = failures;
    this.tasks = tasks;
    this.completeness = completeness;
    for (Checkpoint.TableEntry entry : last.map(Checkpoint::tables).orElse(List.of())) {
      entry.copiedAt().ifPresent(time -> wholeCopyTimes.put(entry.table(), time));
    }
  }

  /** Starts a job. The caller has taken its table out of the stream, and holds the log for it. */
  void start(TableJob job) {
    hasCopied |= job.kind() == TableJob.Kind.COPY;
    // A job may replace the table's files, or take a compaction's new ones for orphans.
    String history = TableHistories.idOf(job.target()).map(Object::toString).orElse("");
    compactions.retainTables(table -> !table.equals(job.target().name()) && !table.equals(history));
    jobs.start(job);
  }

  RunningCompactions compactions() {
    return compactions;
  }

  /** The same for a job that is most often over in a moment. */
  void startQuick(TableJob job) {
    start(job);
    quickJobs.add(job.target().source());
    quickUntil = System.nanoTime() + QUICK_JOB_TIME.toNanos();
  }

  /** Asks for a new plan once some work of the source's has ended. */
  void planAfter(CompletableFuture<?> work) {
    awaited.add(work);
  }

  /** Keeps a snapshot that is not there yet for a later cycle, and asks for that once it is. */
  void awaitSnapshot(SnapshotRequest request) {
    snapshotRequest = Optional.of(request);
    planAfter(request.done());
  }

  Optional<SnapshotRequest> takeSnapshotRequest() {
    Optional<SnapshotRequest> request = snapshotRequest;
    snapshotRequest = Optional.empty();
    return request;
  }

  /** The position from which the log must be held for a snapshot that is being taken. */
  Optional<SourcePosition> snapshotHeldFrom() {
    return snapshotRequest.map(SnapshotRequest::heldFrom);
  }

  boolean hasJob(TableName table) {
    return jobs.hasJob(table);
  }

  boolean isBusy() {
    return jobs.isBusy() || !awaited.isEmpty();
  }

  boolean hasNeverCopied() {
    return !hasCopied;
  }

  /** Takes note of the jobs that have ended. Throws a failure that is not one table's alone. */
  void poll() {
    jobs.poll().forEach(this::record);
    needsPlan |= awaited.removeIf(CompletableFuture::isDone);
  }

  /** The same, after waiting a moment for one to end. */
  void await() {
    jobs.awaitAnyEnded();
    poll();
  }

  /** Lets the jobs end that a later run would have to begin anew. */
  void awaitUnresumable() {
    while (jobs.hasUnresumable() && !context.control().isSessionEnding()) {
      await();
    }
  }

  /** Hands the tables of the finished jobs over to the plan that is about to be made. */
  void handOver() {
    poll();
    while (System.nanoTime() - quickUntil < 0 && quickJobs.stream().anyMatch(this::hasJob)) {
      await();
    }
    quickJobs.clear();
    awaited.clear();
    finished.clear();
    needsPlan = false;
  }

  /** Records that a table is neither streamed nor worked on, until there is a new plan. */
  void requestPlan() {
    needsPlan = true;
  }

  /** Whether a table cannot go on without a new plan. */
  boolean needsPlan() {
    return needsPlan || tasks.hasNew() || isRetryDue();
  }

  /** Whether a command is to stop waiting for its jobs for that, given when its cycle began. */
  boolean isPlanDue(long cycleStartNanos) {
    return needsPlan() && System.nanoTime() - cycleStartNanos > GATHER_TIME.toNanos();
  }

  /** Whether it is time for a service to begin a new cycle, given when this one began. */
  boolean isHandOverDue(long cycleStartNanos) {
    return (!finished.isEmpty() || needsPlan())
        && (!isBusy() || System.nanoTime() - cycleStartNanos > GATHER_TIME.toNanos());
  }

  boolean hasUnresumable() {
    return jobs.hasUnresumable() || !awaited.isEmpty();
  }

  /** Whether a table is still to be tried again. */
  boolean hasRetries() {
    return absent.all().stream().anyMatch(table -> table.retries().isScheduled());
  }

  /**
   * The tables of the finished jobs as a checkpoint at a position lists them, if they are all at
   * that position. They then count as back.
   */
  Optional<List<Checkpoint.TableEntry>> takeFinishedAt(SourcePosition position) {
    if (finished.values().stream()
        .anyMatch(done -> needsLog(done) && !done.position().equals(position))) {
      return Optional.empty();
    }
    finished.keySet().forEach(absent::remove);
    return Optional.of(finished.values().stream().map(TableJob.Completion::entry).toList());
  }

  /** How long ago this session last rebuilt a table. */
  Optional<Duration> timeSinceCopy(TableName table) {
    return Optional.ofNullable(copiedAt.get(table))
        .map(time -> Duration.ofNanos(System.nanoTime() - time));
  }

  Checkpoint.TableEntry withCopyTime(Checkpoint.TableEntry entry) {
    return entry.withCopiedAt(Optional.ofNullable(wholeCopyTimes.get(entry.table())));
  }

  /** Records that a table has been rebuilt, by a copy or by a replay of the log. */
  void recordCopied(LakeTable target) {
    hasCopied = true;
    copiedAt.put(target.source(), System.nanoTime());
    tasks.served(target.name());
  }

  void forgetCopied(TableName table) {
    copiedAt.remove(table);
  }

  @Override
  public void close() {
    takeSnapshotRequest().ifPresent(SnapshotRequest::discard);
    try (compactions) {
      jobs.close();
    }
  }

  private void record(JobScheduler.EndedJob ended) {
    LakeTable target = ended.job().target();
    Optional<TableJob.Completion> completion =
        ended.failure().isEmpty() && ended.abandoned().isEmpty()
            ? ended.job().completion()
            : Optional.empty();
    if (completion.isPresent()) {
      recordCompletion(target, completion.get(), ended.started());
      absent.unpark(absent.add(target), completion.get().entry().status());
      finished.put(target.source(), completion.get());
      return;
    }
    if (ended.job().hasReplacedRows()) {
      // The copy is not made again. The next plan finds what is left to do after it.
      recordCompletion(target, ended.job().completion().orElseThrow(), ended.started());
    }
    needsPlan = true;
    RuntimeException failure = ended.failure().orElse(null);
    if (failure instanceof CancellationException && context.control().isSessionEnding()) {
      return;
    }
    if (failure instanceof ApplierJob.LogFailure fromLog) {
      failures.recordFromLog(target, fromLog.named());
    } else if (failure != null) {
      failures.record(target, failure, Duration.between(ended.started(), Instant.now()));
    } else if (ended.abandoned().orElse(null) instanceof CycleResult.Retry retry) {
      failures.recordSetback(target, retry.reason());
    }
  }

  private void recordCompletion(LakeTable target, TableJob.Completion done, Instant started) {
    AbsentTable table = absent.add(target);
    table.retries().recordPass(Duration.between(started, Instant.now()));
    table.reached(done.position(), started);
    table.hold(
        Optional.of(done.position()).filter(unused -> needsLog(done)), done.entry().snapshotId());
    if (done.rebuilt()) {
      recordCopied(target);
      completeness.copyFinished(target.name(), done.entry().snapshotId());
      if (needsLog(done)) {
        wholeCopyTimes.remove(target.name());
      } else {
        wholeCopyTimes.put(target.name(), started);
      }
    }
  }

  /** This is asked after every transaction, so it looks only now and then. */
  private boolean isRetryDue() {
    if (System.nanoTime() - nextRetryCheck >= 0) {
      nextRetryCheck = System.nanoTime() + RETRY_CHECK_INTERVAL.toNanos();
      needsPlan |=
          absent.all().stream()
              .filter(table -> table.source().filter(this::hasJob).isEmpty())
              .map(AbsentTable::retries)
              .anyMatch(retries -> retries.isScheduled() && retries.isDue());
    }
    return needsPlan;
  }

  private static boolean needsLog(TableJob.Completion done) {
    return done.entry().status() == TableState.Status.LIVE;
  }
}
