package dev.firn.engine.internal.copy;

import dev.firn.catalog.failure.Failures;
import dev.firn.engine.checkpoint.Checkpoint;
import dev.firn.engine.context.CycleResult;
import dev.firn.engine.context.ParkTableException;
import dev.firn.engine.context.PipelineContext;
import dev.firn.engine.internal.history.TableHistories;
import dev.firn.engine.internal.job.SecondReader;
import dev.firn.engine.internal.job.SharedSnapshot;
import dev.firn.engine.internal.job.TableJob;
import dev.firn.engine.plan.LakeTable;
import dev.firn.engine.plan.NumberOverflowDetector;
import dev.firn.engine.plan.StagedCopy;
import dev.firn.engine.plan.TablePlan;
import dev.firn.engine.plan.TableState;
import dev.firn.source.SourcePosition;
import dev.firn.source.SourceSnapshot;
import dev.firn.source.ability.SupportsSnapshotExpiry;
import dev.firn.source.table.SourceTable;
import dev.firn.source.table.TableFingerprint;
import dev.firn.source.table.TableName;
import dev.firn.writer.MergeWriter;
import dev.firn.writer.maintenance.Compaction;
import dev.firn.writer.maintenance.TableMaintenance;
import dev.firn.writer.spec.CommitInfo;
import dev.firn.writer.spec.CommitInfo.Kind;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.OptionalLong;
import java.util.concurrent.Executor;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The copy of one table: read by a {@link RangeCopier}, and committed in one step once it is
 * complete.
 *
 * <p>Finished ranges are staged as it goes, so that a later session reads only the others. That
 * session has a newer snapshot, though, so the ranges then show different times. Such a copy is not
 * committed here, only staged to its end; the next cycle reads the log from the first snapshot on,
 * and reads again the row of each key that changed. The same goes for a copy that outlives its
 * snapshot, and for one that has lost partitions meanwhile, whose rows are then read again too.
 */
public final class CopyJob implements TableJob {
  private static final Logger LOG = LoggerFactory.getLogger(CopyJob.class);

  private final PipelineContext context;
  private final TablePlan.Copy plan;
  private final SourceSnapshot snapshot;
  private final Map<String, String> summary;
  private final MergeWriter writer;
  private final NumberOverflowDetector numbers;
  private final SecondReader secondReader;
  private final RangeCopier ranges;
  private volatile OptionalLong snapshotId;
  private volatile boolean needsReread;
  private volatile boolean hasReplacedRows;
  private volatile @Nullable SourcePosition caughtUpTo;

  public CopyJob(PipelineContext context, TablePlan.Copy plan, SharedSnapshot sharedSnapshot) {
    this.context = context;
    this.plan = plan;
    this.secondReader = new SecondReader(context);
    this.snapshot = sharedSnapshot.get();
    this.summary = sharedSnapshot.toSummary();
    this.numbers = new NumberOverflowDetector(plan.mapping(), context.rule(plan.target().source()));
    this.writer = context.openWriter(plan.target(), plan.spec());
    try {
      this.ranges = new RangeCopier(context, plan, sharedSnapshot, writer, numbers);
    } catch (RuntimeException e) {
      try (writer) {
        throw e;
      }
    }
    this.snapshotId = writer.snapshotId();
  }

  @Override
  public LakeTable target() {
    return plan.target();
  }

  @Override
  public Kind kind() {
    return Kind.COPY;
  }

  @Override
  public long bytes() {
    return plan.bytes();
  }

  /** The position from which the log must be held for it. */
  public Optional<SourcePosition> neededPosition() {
    return needsLog() ? Optional.of(position()) : Optional.empty();
  }

  private TableName name() {
    return plan.target().source();
  }

  /** The position from which the table will need the log. */
  private SourcePosition position() {
    return Objects.requireNonNullElse(caughtUpTo, ranges.position());
  }

  private boolean needsLog() {
    return plan.mapping().state().status() == TableState.Status.LIVE;
  }

  @Override
  public void start(Executor workers, Runnable onEnd) {
    ranges.start(workers, onEnd);
  }

  @Override
  public boolean hasEnded() {
    return ranges.hasEnded();
  }

  /** If the source table has lost the definition that was copied, that explains any failure too. */
  @Override
  public Optional<CycleResult> check(@Nullable SourceTable now) {
    if (now == null) {
      return Optional.of(sourceChanged());
    }
    TableFingerprint copied = plan.mapping().source().fingerprint();
    boolean valid = now.isCopyStillValid(copied);
    needsReread =
        (ranges.spansSnapshots() || !valid)
            && plan.resumable()
            && !ranges.hasFailed()
            && StagedCopy.isMendedByRereading(now.diffSince(copied));
    return valid || needsReread ? Optional.empty() : Optional.of(sourceChanged());
  }

  /**
   * Commits schema, rows and position together, or returns why the copy has to be made again.
   * Throws if the copy has failed.
   */
  @Override
  public Optional<CycleResult> commit() {
    ranges.throwIfFailed();
    if (numbers.isOutgrown()) {
      return Optional.of(abandonForWiderTypes());
    }
    if (needsReread && !ranges.stageForReread()) {
      return Optional.of(sourceChanged());
    }
    if (!ranges.spansSnapshots()) {
      if (plan.method() == TablePlan.CopyMethod.REPLACE) {
        writer.replaceWith(ranges.load());
      } else if (plan.method() == TablePlan.CopyMethod.APPEND) {
        writer.append(ranges.load());
      }
      if (SupportsSnapshotExpiry.hasExpired(snapshot)) {
        LOG.info(
            "The copy of {} has outlasted its snapshot, and is completed from the log.",
            plan.target().name());
        caughtUpTo =
            new CopyCatchUp(context, plan, writer, numbers::fits)
                .applyFrom(position(), secondReader)
                .orElse(null);
        if (caughtUpTo == null) {
          return Optional.of(sourceChanged());
        }
        if (numbers.isOutgrown()) {
          return Optional.of(abandonForWiderTypes());
        }
      }
      // Comparing the rows may take hours, and an open snapshot keeps the source from vacuuming.
      ranges.releaseSnapshot();
      ParkTableException.guard(name(), this::commitRows);
      snapshotId = writer.snapshotId();
      hasReplacedRows = true;
    }

    ranges.report();
    if (!ranges.spansSnapshots() && HiddenValuePurger.isDue(context, plan.target())) {
      HiddenValuePurger.purge(context.cancelledWhen(ranges::hasFailed), plan.target());
      snapshotId = plan.target().snapshotId();
    } else if (!ranges.spansSnapshots()) {
      TableHistories.catchUp(context.cancelledWhen(ranges::hasFailed), plan.target());
    }
    return Optional.empty();
  }

  /** Empty if its ranges were read at different times, so that it needs the changes in between. */
  @Override
  public Optional<Completion> completion() {
    Checkpoint.TableEntry entry =
        new Checkpoint.TableEntry(
            plan.target().name(), plan.mapping().state().status(), snapshotId);
    return ranges.spansSnapshots()
        ? Optional.empty()
        : Optional.of(new Completion(position(), entry, true));
  }

  @Override
  public boolean hasReplacedRows() {
    return hasReplacedRows;
  }

  private CycleResult sourceChanged() {
    return new CycleResult.Retry(name() + " changed during its copy");
  }

  /** Cancels its reads. This closes the snapshot, so it cancels the other copies that share it. */
  @Override
  public void cancel() {
    ranges.cancel();
    secondReader.cancel();
    snapshot.close();
  }

  @Override
  public void close() {
    try (writer) {
      ranges.close();
    }
  }

  private void commitRows() {
    String state = plan.mapping().state().toJson();
    // Only a table that follows the log has any use for a new position.
    if (!needsLog() && writer.wouldChangeOnlyPosition(state)) {
      return;
    }
    writer.commit(
        new CommitInfo(CommitInfo.Kind.COPY, position().text(), state, summary, Map.of()));
    if (!needsLog()
        && plan.target().state().hasContent()
        && context.settings().maintenance().enabled()) {
      compact();
    }
  }

  /** Each copy of a table that is never streamed adds a small file, and deletes some rows. */
  private void compact() {
    try {
      ForegroundCompaction.run(context, writer.maintenance(), TableMaintenance.Effort.ROUTINE);
    } catch (Compaction.FailedException e) {
      LOG.warn(
          "Could not compact {}: {}. Firn tries again when it next changes.",
          plan.target().name(),
          Failures.describe(e));
    }
  }

  private CycleResult abandonForWiderTypes() {
    LOG.info(
        "Copying {} anew, with a type that holds the numbers of {}.",
        plan.target().name(),
        numbers.outgrownColumnNames());
    return context.storeDigits(numbers, plan.target());
  }
}
