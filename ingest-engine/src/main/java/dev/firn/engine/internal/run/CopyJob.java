package dev.firn.engine.internal.run;

import dev.firn.catalog.internal.Concurrently;
import dev.firn.engine.internal.plan.NumberWatch;
import dev.firn.engine.internal.plan.StagedCopy;
import dev.firn.engine.internal.plan.TablePlan;
import dev.firn.engine.internal.plan.TableState;
import dev.firn.engine.internal.source.RowCondition;
import dev.firn.engine.internal.source.SourcePosition;
import dev.firn.engine.internal.source.SourceSnapshot;
import dev.firn.engine.internal.source.SourceTable;
import dev.firn.engine.internal.source.SupportsSnapshotExpiry;
import dev.firn.engine.internal.source.TableName;
import dev.firn.feed.internal.Event;
import dev.firn.writer.internal.BulkLoad;
import dev.firn.writer.internal.ChangeBatch;
import dev.firn.writer.internal.Commit;
import dev.firn.writer.internal.MergeWriter;
import java.util.List;
import java.util.Locale;
import java.util.Objects;
import java.util.OptionalLong;
import java.util.concurrent.CancellationException;
import java.util.concurrent.Executor;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicReference;
import java.util.concurrent.atomic.LongAdder;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The copy of one table: split into ranges, read by the workers, and committed at once when it is
 * whole.
 *
 * <p>Finished ranges are staged as it goes, so that a later run reads only the others. Its snapshot
 * is a newer one, though, so the ranges then show different times. Such a copy is not committed
 * here but staged whole; the next round follows the log from the first snapshot and reads again
 * each key that it names. The same goes for a copy that outlasts its snapshot.
 */
final class CopyJob implements AutoCloseable {
  private static final Logger LOG = LoggerFactory.getLogger(CopyJob.class);
  private static final long LARGE_RANGE_BYTES = 1L << 30;
  private static final int MOST_RANGES = 2048;

  private static final long SMALL_RANGE_BYTES = 64L << 20;

  private final Resources resources;
  private final TablePlan.Copy plan;
  private final SharedSnapshot shared;
  private final SourceSnapshot snapshot;
  private final MergeWriter writer;
  private final BulkLoad load;
  private final NumberWatch numbers;
  private final AtomicInteger unfinished = new AtomicInteger();
  private final AtomicReference<@Nullable Throwable> failure = new AtomicReference<>();
  private final LongAdder rows = new LongAdder();
  private final LongAdder rescued = new LongAdder();
  private StagedCopy progress;
  private volatile OptionalLong snapshotId;
  private volatile long started;
  private volatile boolean committed;
  private volatile boolean spansTime;
  private volatile @Nullable SourcePosition caughtUpTo;

  CopyJob(Resources resources, TablePlan.Copy plan, SharedSnapshot shared) {
    this.resources = resources;
    this.plan = plan;
    this.snapshot = shared.get();
    this.numbers = new NumberWatch(plan.design(), resources.rule(plan.target().source()));
    this.writer = resources.writer(plan.target(), plan.shape());
    this.load = plan.staged().isPresent() ? writer.resumeLoad() : writer.newLoad();
    this.progress =
        plan.staged().orElse(StagedCopy.begin(plan.design(), snapshot.position(), List.of()));
    this.snapshotId = writer.snapshotId();
    this.spansTime = plan.staged().isPresent();
    this.shared = shared.share();
    activity().copyStarted(plan.target().name());
  }

  TableName name() {
    return plan.target().source();
  }

  /** From where the table will need the log. */
  SourcePosition position() {
    return Objects.requireNonNullElse(
        caughtUpTo, plan.staged().map(StagedCopy::position).orElse(snapshot.position()));
  }

  /** Whether its ranges show different times, so that the log has to make one whole of them. */
  boolean spansTime() {
    return spansTime;
  }

  TableState.Status finalStatus() {
    return plan.design().state().status();
  }

  boolean needsLog() {
    return finalStatus() == TableState.Status.LIVE;
  }

  Checkpoint.Entry entry(TableState.Status status) {
    return new Checkpoint.Entry(plan.target().name(), status, snapshotId);
  }

  void start(Executor workers, Runnable onEnd) {
    submit(
        workers,
        onEnd,
        () -> {
          started = System.nanoTime();
          StagedCopy begun = begin();
          for (int i = 0; i < begun.ranges().size(); i++) {
            int range = i;
            if (!begun.done().get(range)) {
              submit(workers, onEnd, () -> read(range, begun.ranges().get(range)));
            }
          }
          activity()
              .expectRows(
                  plan.target().name(),
                  Math.max(0, snapshot.estimateRows(plan.design().source()) - begun.rows()));
        });
  }

  boolean hasEnded() {
    return unfinished.get() == 0;
  }

  /** Whether the table is still what was copied. If not, a failure of the copy is explained too. */
  boolean isSound(@Nullable SourceTable now) {
    return now != null && now.copiesAlike(plan.design().source().fingerprint());
  }

  /** Changes the table once: schema, rows and position together. Throws if the copy has failed. */
  void commit() {
    Throwable failed = failure.get();
    if (failed != null) {
      throw Concurrently.unchecked(failed);
    }
    requireExactNumbers();
    if (!spansTime) {
      if (plan.method() == TablePlan.Method.REPLACE) {
        writer.replaceWith(load);
      } else if (plan.method() == TablePlan.Method.APPEND) {
        writer.append(load);
      }
      if (SupportsSnapshotExpiry.hasExpired(snapshot)) {
        LOG.info(
            "The copy of {} has outlasted its snapshot, and is completed from the log.",
            plan.target().name());
        caughtUpTo =
            new CopyCatchUp(resources, plan, writer, numbers::admits).applyFrom(position());
        requireExactNumbers();
      }
      Parking.guard(
          name(),
          () ->
              writer.commit(
                  new Commit(Commit.Kind.COPY, position().text(), plan.design().state().toJson())));
      snapshotId = writer.snapshotId();
    }

    committed = true;
    activity().committed(plan.target().name(), new RowCounts(rows.sum(), 0, 0, 0, rescued.sum()));
    LOG.info(
        String.format(
            Locale.ROOT,
            "Copied %s: %,d rows in %.1f s.",
            plan.target().name(),
            rows.sum(),
            (System.nanoTime() - started) / 1e9));
    Purge.ifPending(resources, plan.target());
  }

  boolean isCommitted() {
    return committed;
  }

  /** Ends the reads that are under way, and with them all others from the same snapshot. */
  void cancel() {
    failure.compareAndSet(null, new CancellationException());
    snapshot.close();
  }

  @Override
  public void close() {
    try (shared;
        writer;
        load) {
      activity().copyEnded(plan.target().name());
    }
  }

  private boolean saveDigits() {
    return numbers.save(() -> resources.lake().catalog().loadTable(plan.target().id()));
  }

  private void requireExactNumbers() {
    if (numbers.isOutgrown()) {
      LOG.info(
          "Copying {} anew, with a type that holds the numbers of {}.",
          plan.target().name(),
          numbers.columns());
      throw NumbersOutgrown.of(name(), saveDigits());
    }
  }

  private Activity activity() {
    return resources.control().activity();
  }

  private synchronized StagedCopy begin() {
    if (plan.staged().isPresent()) {
      LOG.info(
          "Going on with the copy of {}: {} of {} ranges are done.",
          plan.target().name(),
          progress.done().cardinality(),
          progress.ranges().size());
      return progress;
    }
    writer.discardStage();
    if (plan.method() == TablePlan.Method.DELETE_AND_MERGE) {
      Parking.guard(name(), () -> writer.truncate());
    } else if (plan.method() == TablePlan.Method.MERGE
        && !TableState.of(plan.target().table(), resources.settings().name())
            .identity()
            .isEmpty()) {
      Parking.guard(name(), writer::replaceOwnRows);
    } else if (plan.method() == TablePlan.Method.APPEND) {
      writer.markGap();
    }
    if (!resources.rule(name()).form().events().contains(Event.READ)) {
      return progress;
    }
    progress =
        StagedCopy.begin(
            plan.design(), position(), snapshot.split(plan.design().source(), rangeCount()));
    return progress;
  }

  /** Enough ranges to keep every worker busy to the end, but few enough to make large files. */
  private int rangeCount() {
    // Tests set the property, to have several ranges without a large table.
    long rangeBytes = Long.getLong("firn.copy.range-bytes", SMALL_RANGE_BYTES);
    long small = (plan.bytes() + rangeBytes - 1) / rangeBytes;
    long count =
        Math.min(
            Math.min(small, MOST_RANGES),
            Math.max(8L * Copier.WORKERS, plan.bytes() / LARGE_RANGE_BYTES));
    return (int) (count < Copier.WORKERS ? Math.max(1, count) : count - count % Copier.WORKERS);
  }

  private void submit(Executor workers, Runnable onEnd, Runnable step) {
    unfinished.incrementAndGet();
    workers.execute(
        () -> {
          try {
            if (failure.get() == null) {
              step.run();
            }
          } catch (RuntimeException | Error e) {
            failure.compareAndSet(null, e);
          } finally {
            if (unfinished.decrementAndGet() == 0) {
              onEnd.run();
            }
          }
        });
  }

  private void read(int range, RowCondition condition) {
    LongAdder rangeRows = new LongAdder();
    try (BulkLoad.Part part = load.newPart()) {
      snapshot.read(
          numbers.isOutgrown() ? numbers.numbersAndKey() : plan.design().projection(),
          condition,
          writer::newBatch,
          batch -> {
            rangeRows.add(batch.size());
            return write(batch, part);
          });
      finish(part, range, rangeRows.sum());
    }
  }

  /**
   * Under one lock, so that the staged files are exactly those of the ranges that are noted as
   * done.
   */
  private synchronized void finish(BulkLoad.Part part, int range, long rangeRows) {
    if (numbers.isOutgrown()) {
      saveDigits();
      return;
    }
    part.finish();
    progress = progress.withDone(range, rangeRows);
    boolean blurred = SupportsSnapshotExpiry.hasExpired(snapshot);
    if (plan.resumable() && (spansTime || blurred || !progress.isComplete())) {
      boolean staged =
          writer.stage(load, new Commit(Commit.Kind.COPY, position().text(), progress.toJson()));
      if (staged && blurred && !spansTime) {
        LOG.info(
            "The copy of {} has outlasted its snapshot, and will be completed from the log.",
            plan.target().name());
        spansTime = true;
      }
    }
  }

  private ChangeBatch write(ChangeBatch batch, BulkLoad.Part part) {
    if (failure.get() != null) {
      throw new CancellationException();
    }
    if (!numbers.admits(batch)) {
      // The copy will start over. It reads on only to learn all the digits that it needs.
      batch.clear();
      return batch;
    }
    rows.add(batch.size());
    rescued.add(batch.rescuedValues());
    activity().readRows(plan.target().name(), batch.size());
    if (plan.method() == TablePlan.Method.REPLACE || plan.method() == TablePlan.Method.APPEND) {
      part.write(batch);
      batch.clear();
      return batch;
    }
    synchronized (this) {
      Parking.guard(name(), () -> writer.apply(batch));
    }
    return writer.newBatch();
  }
}
