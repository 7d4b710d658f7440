package dev.firn.engine.internal.copy;

import dev.firn.catalog.concurrent.ParallelTasks;
import dev.firn.catalog.failure.Failures;
import dev.firn.columnar.batch.ChangeBatch;
import dev.firn.columnar.batch.RowEventType;
import dev.firn.engine.context.ParkTableException;
import dev.firn.engine.context.PipelineActivity;
import dev.firn.engine.context.PipelineContext;
import dev.firn.engine.context.RowCounts;
import dev.firn.engine.internal.job.SharedSnapshot;
import dev.firn.engine.plan.NumberOverflowDetector;
import dev.firn.engine.plan.StagedCopy;
import dev.firn.engine.plan.TablePlan;
import dev.firn.source.SourcePosition;
import dev.firn.source.SourceSnapshot;
import dev.firn.source.ability.SupportsSnapshotExpiry;
import dev.firn.source.table.RowCondition;
import dev.firn.source.table.TableName;
import dev.firn.writer.MergeWriter;
import dev.firn.writer.spec.CommitInfo;
import dev.firn.writer.table.BulkLoad;
import java.time.Duration;
import java.util.List;
import java.util.Locale;
import java.util.concurrent.CancellationException;
import java.util.concurrent.Executor;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicReference;
import java.util.concurrent.atomic.LongAdder;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The reading half of a {@link CopyJob}: splits the table into ranges, has the workers read them
 * into the job's writer, and stages the finished ones. Thread-safe.
 */
final class RangeCopier implements AutoCloseable {
  private static final Logger LOG = LoggerFactory.getLogger(RangeCopier.class);
  private static final long LARGE_RANGE_BYTES = 1L << 30;
  private static final int MAX_RANGES = 2048;

  private static final long SMALL_RANGE_BYTES = 64L << 20;

  /**
   * Each staging of a partitioned table costs a file per partition, so its finished ranges wait for
   * others. This is the most work that a killed process loses by that.
   */
  private static final Duration MAX_STAGING_DELAY = Duration.ofMinutes(5);

  /** The first staging comes sooner, or processes that never live that long would never get on. */
  private static final Duration FIRST_STAGING_DELAY = Duration.ofMinutes(1);

  private final PipelineContext context;
  private final TablePlan.Copy plan;
  private final SharedSnapshot.Lease snapshotLease;
  private final SourceSnapshot snapshot;
  private final MergeWriter writer;
  private final BulkLoad load;
  private final NumberOverflowDetector numbers;
  private final AtomicInteger unfinishedTasks = new AtomicInteger();
  private final AtomicReference<@Nullable Throwable> failure = new AtomicReference<>();
  private final LongAdder rows = new LongAdder();
  private final LongAdder rescued = new LongAdder();
  private StagedCopy progress;
  private volatile long started;
  private volatile long stagingDueAt;
  private volatile boolean ended;
  private volatile boolean spansSnapshots;

  /** The writer stays the caller's to close, after this. */
  RangeCopier(
      PipelineContext context,
      TablePlan.Copy plan,
      SharedSnapshot sharedSnapshot,
      MergeWriter writer,
      NumberOverflowDetector numbers) {
    this.context = context;
    this.plan = plan;
    this.snapshot = sharedSnapshot.get();
    this.writer = writer;
    this.numbers = numbers;
    UnchangedRows.keep(context, plan.target(), writer, this::hasFailed);
    this.load = plan.staged().isPresent() ? writer.resumeLoad() : writer.newLoad();
    this.progress =
        plan.staged().orElse(StagedCopy.begin(plan.mapping(), snapshot.position(), List.of()));
    this.spansSnapshots = plan.staged().isPresent();
    load.setHeartbeat(this::heartbeat);
    this.snapshotLease = sharedSnapshot.retain();
    snapshotLease.setResumable(plan.resumable() && writer.canStage());
    activity().copyStarted(plan.target().name());
    activity().copyResumed(plan.target().name(), progress.rows());
  }

  /** Runs the listener when all ranges are read, or the reading has failed. */
  void start(Executor workers, Runnable onEnd) {
    submit(
        workers,
        onEnd,
        () -> {
          started = System.nanoTime();
          // Tests set the property.
          long delay = Long.getLong("firn.copy.first-staging-ms", FIRST_STAGING_DELAY.toMillis());
          stagingDueAt = started + Duration.ofMillis(delay).toNanos();
          StagedCopy begun = prepare();
          for (int i = 0; i < begun.ranges().size(); i++) {
            int range = i;
            if (!begun.done().get(range)) {
              submit(workers, onEnd, () -> readRange(range, begun.ranges().get(range)));
            }
          }
          activity()
              .addExpectedRows(
                  plan.target().name(),
                  Math.max(0, snapshot.estimateRows(plan.mapping().source()) - begun.rows()));
        });
  }

  /** The position of the first snapshot from which it has rows. */
  SourcePosition position() {
    return plan.staged().map(StagedCopy::position).orElse(snapshot.position());
  }

  /** The rows that are read, unless the plan has them merged. */
  BulkLoad load() {
    return load;
  }

  /** Whether its ranges show different times. */
  boolean spansSnapshots() {
    return spansSnapshots;
  }

  boolean hasEnded() {
    return ended;
  }

  /** Whether a read has failed, or the copy is cancelled. */
  boolean hasFailed() {
    return failure.get() != null;
  }

  void throwIfFailed() {
    Throwable failed = failure.get();
    if (failed != null) {
      throw ParallelTasks.unchecked(failed);
    }
  }

  void cancel() {
    failure.compareAndSet(null, new CancellationException());
  }

  void releaseSnapshot() {
    snapshotLease.close();
  }

  /** Tells the log and the status how much has been copied. */
  void report() {
    activity().committed(plan.target().name(), new RowCounts(rows.sum(), 0, 0, 0, rescued.sum()));
    LOG.info(
        String.format(
            Locale.ROOT,
            "Copied %s: %,d rows in %.1f s.",
            plan.target().name(),
            rows.sum(),
            (System.nanoTime() - started) / 1e9));
  }

  @Override
  public void close() {
    try (snapshotLease;
        load) {
      activity().copyEnded(plan.target().name());
    }
  }

  /** Stages all that is read, to be completed from the log. Returns whether the writer could. */
  synchronized boolean stageForReread() {
    spansSnapshots = true;
    return stage(progress.withFingerprint(plan.mapping().source().fingerprint()));
  }

  private boolean stage(StagedCopy state) {
    context.requireNotOvertaken();
    return writer.stage(
        load, new CommitInfo(CommitInfo.Kind.COPY, position().text(), state.toJson()));
  }

  private TableName name() {
    return plan.target().source();
  }

  private PipelineActivity activity() {
    return context.control().activity();
  }

  private synchronized StagedCopy prepare() {
    if (plan.staged().isPresent()) {
      LOG.info(
          "Going on with the copy of {}: {} of {} ranges are done.",
          plan.target().name(),
          progress.done().cardinality(),
          progress.ranges().size());
      return progress;
    }
    writer.discardStagedLoad();
    if (plan.method() == TablePlan.CopyMethod.DELETE_AND_MERGE) {
      ParkTableException.guard(name(), () -> writer.truncate());
    } else if (plan.method() == TablePlan.CopyMethod.MERGE && plan.target().state().hasContent()) {
      ParkTableException.guard(name(), writer::replaceOwnRows);
    } else if (plan.method() == TablePlan.CopyMethod.APPEND) {
      writer.markGap();
    }
    if (!context.rule(name()).writeMode().events().contains(RowEventType.READ)) {
      return progress;
    }
    progress =
        StagedCopy.begin(
            plan.mapping(), position(), snapshot.split(plan.mapping().source(), rangeCount()));
    return progress;
  }

  /** Enough ranges to keep every worker busy to the end, but few enough to make large files. */
  private int rangeCount() {
    // Tests set the property, to have several ranges without a large table.
    long rangeBytes = Long.getLong("firn.copy.range-bytes", SMALL_RANGE_BYTES);
    int workers = context.settings().copy().workers();
    long small = (plan.bytes() + rangeBytes - 1) / rangeBytes;
    long count =
        Math.min(
            Math.min(small, MAX_RANGES), Math.max(8L * workers, plan.bytes() / LARGE_RANGE_BYTES));
    return (int) (count < workers ? Math.max(1, count) : count - count % workers);
  }

  private void submit(Executor workers, Runnable onEnd, Runnable step) {
    unfinishedTasks.incrementAndGet();
    workers.execute(
        () -> {
          try {
            if (failure.get() == null) {
              step.run();
            }
          } catch (RuntimeException | Error e) {
            failure.compareAndSet(null, e);
          } finally {
            if (unfinishedTasks.decrementAndGet() == 0) {
              end(onEnd);
            }
          }
        });
  }

  /**
   * A copy that is cut short stages the ranges that still wait, so that they are not read again.
   */
  private void end(Runnable onEnd) {
    try {
      if (plan.resumable() && load.hasWaitingRows() && !numbers.isOutgrown()) {
        stage(progress);
      }
    } catch (RuntimeException e) {
      failure.compareAndSet(null, e);
      LOG.info(
          "The last ranges of {} were not staged, and will be read again: {}.",
          plan.target().name(),
          Failures.describe(e));
    } finally {
      ended = true;
      onEnd.run();
    }
  }

  private void heartbeat() {
    if (context.control().isGracePeriodOver() || (failure.get() != null && !plan.resumable())) {
      throw new CancellationException();
    }
    activity().health().progressed();
  }

  private void readRange(int range, RowCondition condition) {
    LongAdder rangeRows = new LongAdder();
    try (BulkLoad.Part part = load.newPart()) {
      context.read(
          snapshot,
          numbers.isOutgrown() ? numbers.numbersAndKey() : plan.mapping().projection(),
          condition,
          writer::newBatch,
          batch -> {
            rangeRows.add(batch.size());
            return write(batch, part);
          });
      finishRange(part, range, rangeRows.sum());
    }
  }

  /**
   * Under one lock, so that the staged files are exactly those of the ranges that are marked as
   * done.
   */
  private synchronized void finishRange(BulkLoad.Part part, int range, long rangeRows) {
    if (numbers.isOutgrown()) {
      context.storeDigits(numbers, plan.target());
      return;
    }
    part.finish();
    progress = progress.withDone(range, rangeRows, snapshot.position());
    boolean expired = SupportsSnapshotExpiry.hasExpired(snapshot);
    boolean mustFlush = progress.isComplete() || load.isFull();
    boolean due =
        mustFlush
            || !load.hasWaitingRows()
            || (expired && !spansSnapshots)
            || System.nanoTime() - stagingDueAt >= 0;
    if (due && plan.resumable() && (spansSnapshots || expired || !progress.isComplete())) {
      boolean staged = stage(progress);
      stagingDueAt = System.nanoTime() + MAX_STAGING_DELAY.toNanos();
      snapshotLease.setResumable(staged);
      if (staged && expired && !spansSnapshots) {
        LOG.info(
            "The copy of {} has outlasted its snapshot, and will be completed from the log.",
            plan.target().name());
        spansSnapshots = true;
      }
    }
    if (mustFlush) {
      load.flush();
    }
  }

  private ChangeBatch write(ChangeBatch batch, BulkLoad.Part part) {
    if (failure.get() != null) {
      throw new CancellationException();
    }
    if (!numbers.fits(batch)) {
      // The copy will start over. It reads on only to learn all the digits that it needs.
      batch.clear();
      return batch;
    }
    rows.add(batch.size());
    rescued.add(batch.rescuedValues());
    activity().addRowsRead(plan.target().name(), batch.size());
    if (plan.method() == TablePlan.CopyMethod.REPLACE
        || plan.method() == TablePlan.CopyMethod.APPEND) {
      part.write(batch);
      batch.clear();
      return batch;
    }
    synchronized (this) {
      ParkTableException.guard(name(), () -> writer.apply(batch));
    }
    return writer.newBatch();
  }
}
