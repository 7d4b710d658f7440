package dev.firn.engine.internal.run;

import dev.firn.engine.internal.plan.TablePlan;
import dev.firn.engine.internal.plan.TableState;
import dev.firn.engine.internal.source.SourceSnapshot;
import dev.firn.engine.internal.source.SourceTable;
import dev.firn.engine.internal.source.TableName;
import dev.firn.writer.BulkLoad;
import dev.firn.writer.ChangeBatch;
import dev.firn.writer.Commit;
import dev.firn.writer.MergeWriter;
import java.util.Locale;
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
 */
final class CopyJob implements AutoCloseable {
  private static final Logger LOG = LoggerFactory.getLogger(CopyJob.class);
  private static final long SMALL_RANGE_BYTES = 64L << 20;
  private static final long LARGE_RANGE_BYTES = 1L << 30;
  private static final int MOST_RANGES = 2048;

  private final Resources resources;
  private final TablePlan.Copy plan;
  private final SharedSnapshot shared;
  private final SourceSnapshot snapshot;
  private final MergeWriter writer;
  private final BulkLoad load;
  private final AtomicInteger unfinished = new AtomicInteger();
  private final AtomicReference<@Nullable Throwable> failure = new AtomicReference<>();
  private final LongAdder rows = new LongAdder();
  private volatile OptionalLong snapshotId;
  private volatile long started;
  private volatile boolean committed;

  CopyJob(Resources resources, TablePlan.Copy plan, SharedSnapshot shared) {
    this.resources = resources;
    this.plan = plan;
    this.shared = shared;
    this.snapshot = shared.get();
    this.writer = resources.writer(plan.target().table(), plan.design().shape());
    this.load = writer.newLoad();
    this.snapshotId = writer.snapshotId();
    resources.control().copyStarted();
  }

  TableName name() {
    return plan.target().source();
  }

  String position() {
    return snapshot.position();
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
          SourceTable table = plan.design().source();
          if (plan.method() == TablePlan.Method.DELETE_AND_MERGE) {
            writer.truncate();
          }
          for (String range : snapshot.split(table, rangeCount())) {
            submit(workers, onEnd, () -> read(range));
          }
          resources.control().expectRows(snapshot.estimateRows(table));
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
      throw Resources.unwrap(failed);
    }
    if (plan.method() == TablePlan.Method.REPLACE) {
      writer.replaceWith(load);
    }
    writer.commit(new Commit(Commit.Kind.COPY, position(), plan.design().state().toJson()));
    snapshotId = writer.snapshotId();
    committed = true;
    LOG.info(
        String.format(
            Locale.ROOT,
            "Copied %s: %,d rows in %.1f s.",
            plan.target().name(),
            rows.sum(),
            (System.nanoTime() - started) / 1e9));
    if (plan.purges()) {
      Purge.run(resources, plan.target());
    }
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
      resources.control().copyEnded();
    }
  }

  /** Enough ranges to keep every worker busy, but few enough to make large files. */
  private int rangeCount() {
    long small = (plan.bytes() + SMALL_RANGE_BYTES - 1) / SMALL_RANGE_BYTES;
    return (int)
        Math.max(
            1,
            Math.min(
                Math.min(small, MOST_RANGES),
                Math.max(2L * Copier.WORKERS, plan.bytes() / LARGE_RANGE_BYTES)));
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

  private void read(String range) {
    try (BulkLoad.Part part = load.newPart()) {
      snapshot.read(
          plan.design().projection(), range, writer::newBatch, batch -> write(batch, part));
      part.finish();
    }
  }

  private ChangeBatch write(ChangeBatch batch, BulkLoad.Part part) {
    if (failure.get() != null) {
      throw new CancellationException();
    }
    rows.add(batch.size());
    resources.control().copiedRows(batch.size());
    if (plan.method() == TablePlan.Method.REPLACE) {
      part.write(batch);
      batch.clear();
      return batch;
    }
    synchronized (this) {
      writer.apply(batch);
    }
    return writer.newBatch();
  }
}
