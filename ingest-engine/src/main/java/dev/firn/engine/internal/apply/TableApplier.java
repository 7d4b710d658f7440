package dev.firn.engine.internal.apply;

import dev.firn.catalog.transaction.CatalogTransactions;
import dev.firn.catalog.transaction.StagedChange;
import dev.firn.catalog.transaction.TransactionResult;
import dev.firn.columnar.batch.ChangeBatch;
import dev.firn.columnar.batch.ChangeOrigin;
import dev.firn.columnar.batch.RowEventType;
import dev.firn.engine.checkpoint.Checkpoint;
import dev.firn.engine.context.CycleResult;
import dev.firn.engine.context.ParkTableException;
import dev.firn.engine.context.PipelineContext;
import dev.firn.engine.context.RowCounts;
import dev.firn.engine.context.TableFailures;
import dev.firn.engine.internal.copy.UnchangedRows;
import dev.firn.engine.internal.history.AppliedHistory;
import dev.firn.engine.internal.job.SharedSnapshot;
import dev.firn.engine.plan.NumberOverflowDetector;
import dev.firn.engine.plan.RuleFilteredReceiver;
import dev.firn.engine.plan.TableMapping;
import dev.firn.engine.plan.TablePlan;
import dev.firn.engine.plan.TableState;
import dev.firn.source.SourcePosition;
import dev.firn.source.TableOutOfSyncException;
import dev.firn.source.TableSubscription;
import dev.firn.source.ability.SupportsRowFilter;
import dev.firn.source.ability.SupportsRowLookup;
import dev.firn.source.config.TableRule;
import dev.firn.source.table.SchemaDiff;
import dev.firn.source.table.SourceTable;
import dev.firn.source.table.TableName;
import dev.firn.writer.MergeWriter;
import dev.firn.writer.maintenance.TableMaintenance;
import dev.firn.writer.spec.CommitInfo;
import java.time.Duration;
import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalLong;
import java.util.stream.Stream;
import org.apache.iceberg.catalog.TableIdentifier;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Applies the log's changes to one table, and commits them.
 *
 * <p>After a schema change, or while a copy or a replay is being completed, the table's commits are
 * <i>blocked</i>: it takes changes, but does not commit until the stream has reached the cycle's
 * target position. There it is reconciled with a snapshot of that same position, if need be: stale
 * rows are replaced, and columns that DDL may have changed are compared. So readers never see an
 * intermediate state.
 *
 * <p>A {@link #failure} that concerns only this table does not reach the stream, whose other tables
 * would lose their work. The applier keeps it, and takes no more changes.
 */
public final class TableApplier extends RuleFilteredReceiver
    implements SupportsRowLookup, AutoCloseable {
  private static final Logger LOG = LoggerFactory.getLogger(TableApplier.class);

  private final PipelineContext context;
  private final TablePlan.Follow plan;
  private final TableMapping mapping;
  private final TableRule rule;
  private final SharedSnapshot snapshot;
  private final Optional<SharedSnapshot.Lease> retained;
  private final MergeWriter writer;
  private final AppliedHistory history;
  private final NumberOverflowDetector numbers;
  private final @Nullable ReplayedKeys replayedKeys;
  private TableState state;
  private boolean stateChanged;
  private boolean touched;
  private boolean commitBlocked;
  private boolean leavesForLongWork;
  private volatile boolean hasReplacedRows;
  private volatile SourcePosition position;
  private volatile OptionalLong snapshotId;
  private volatile @Nullable ApplierGroup group;
  private volatile @Nullable RuntimeException failure;
  private volatile boolean cancelled;
  private CommitInfo.Kind commitKind;
  private RowCounts uncommitted = RowCounts.NONE;
  private long sourceMicros = Long.MIN_VALUE;

  TableApplier(
      PipelineContext context, TablePlan.Follow plan, SharedSnapshot snapshot, ApplierGroup group) {
    super(context.rule(plan.target().source()));
    this.context = context.cancelledWhen(() -> cancelled);
    this.plan = plan;
    this.mapping = plan.mapping();
    this.rule = context.rule(plan.target().source());
    this.snapshot = snapshot;
    this.group = group;
    this.numbers = new NumberOverflowDetector(mapping, rule);
    this.writer = context.openWriter(plan.target(), mapping.spec());
    this.history = new AppliedHistory(this.context, plan);
    try {
      history.open();
      if (plan.completesCopy()) {
        writer.replaceWith(writer.resumeLoad());
      } else if (plan.start() == TablePlan.StartingRows.EMPTY) {
        writer.replaceWith(writer.newLoad());
      } else if (plan.start() == TablePlan.StartingRows.AFTER_GAP && rule.writeMode().append()) {
        writer.markGap();
      }
      // A parked table gets here only through firn recopy. A source of events has no copy to make
      // for it, so rows that the table already has may be inserted again.
      if (plan.stored().status() == TableState.Status.PARKED && !isNew()) {
        writer.expectRepeatedInserts();
      }
      this.replayedKeys =
          plan.start() == TablePlan.StartingRows.REBUILD ? new ReplayedKeys(mapping.spec()) : null;

      this.state = mapping.state();
      this.stateChanged =
          startsOver()
              || !state.equals(plan.stored())
              || !mapping.spec().isStoredIn(plan.target().table());
      boolean replaces = plan.replacesRows();
      if (replaces) {
        UnchangedRows.keep(context, plan.target(), writer, () -> cancelled);
      }
      this.commitBlocked = plan.schemaDiff().changesRowLayout() || replaces;
      this.commitKind = isNew() || replaces ? CommitInfo.Kind.COPY : CommitInfo.Kind.CHANGES;
      this.position = plan.from();
      this.snapshotId = writer.snapshotId();
      this.retained = needsSnapshot(plan) ? Optional.of(snapshot.retain()) : Optional.empty();
    } catch (RuntimeException e) {
      try (writer;
          history) {
        throw e;
      }
    }
  }

  public static boolean needsSnapshot(TablePlan.Follow plan) {
    return plan.completesCopy()
        || plan.schemaDiff().staleRows().isPresent()
        || !plan.mapping().fieldIds(plan.schemaDiff().doubtfulColumns()).isEmpty();
  }

  public TableName name() {
    return plan.target().source();
  }

  public TablePlan.Follow plan() {
    return plan;
  }

  /** The table's snapshot when it was opened or last committed. Any thread may ask. */
  public OptionalLong snapshotId() {
    return snapshotId;
  }

  /** Whether it has had nothing to do, so that the next cycle would plan its table the same. */
  public boolean isUntouched() {
    return !touched && !stateChanged && !commitBlocked && failure == null;
  }

  public Duration sinceLoaded() {
    return Collections.max(List.of(writer.sinceLoaded(), history.sinceLoaded()));
  }

  public void setSinceLoaded(Duration age) {
    writer.setSinceLoaded(age);
    history.setSinceLoaded(age);
  }

  /** From now on, a change that would hold back the other tables is a {@link LongWorkException}. */
  public void leaveForLongWork() {
    leavesForLongWork = true;
  }

  /** Whether it has committed a copy or a replay, even if it has failed after that. */
  public boolean hasReplacedRows() {
    return hasReplacedRows;
  }

  /** Whether its history agrees with its next commit only after a comparison that follows it. */
  public boolean outrunsHistory() {
    return !commitBlocked && history.needsComparison();
  }

  /** Why it has stopped taking changes. It must then not commit. */
  public Optional<RuntimeException> failure() {
    return Optional.ofNullable(failure);
  }

  /**
   * Keeps a failure of the table's writer, or throws it if other tables cannot go on. They cannot
   * without the dead-letter table, as they would pass events that it has not recorded.
   */
  public void fail(RuntimeException cause) {
    if (!TableFailures.concernsOneTable(cause) || isDeadLetterTable()) {
      throw cause;
    }
    failure = failure().orElse(cause);
    Optional.ofNullable(group).ifPresent(ApplierGroup::failed);
  }

  void leaveGroup() {
    group = null;
  }

  /** Ends a reconciliation or a commit that another thread is at. */
  public void cancel() {
    cancelled = true;
    retained.ifPresent(unused -> snapshot.get().close());
  }

  /** Whether the table waits to be reconciled with the snapshot. */
  public boolean needsReconciling() {
    return commitBlocked && needsSnapshot(plan);
  }

  public SourcePosition position() {
    return position;
  }

  public boolean isCommitBlocked() {
    return commitBlocked;
  }

  TableSubscription subscription() {
    return new TableSubscription(
        mapping.projection(),
        position,
        plan.stored().fingerprint(),
        plan.completesCopy() ? Optional.of(snapshot.get()) : Optional.empty(),
        this);
  }

  /** The table as it will be once its staged commit, if any, has landed. */
  public Checkpoint.TableEntry checkpointEntry() {
    OptionalLong id = isStaged() ? writer.stagedSnapshotId() : writer.snapshotId();
    history.record(id);
    return new Checkpoint.TableEntry(plan.target().name(), TableState.Status.LIVE, id);
  }

  @Override
  public ChangeBatch newBatch() {
    return writer.newBatch();
  }

  @Override
  public void accept(ChangeBatch batch) {
    if (failure != null || !numbers.fits(batch)) {
      batch.close();
      write(() -> context.storeDigits(numbers, plan.target()));
      return;
    }
    if (replayedKeys != null) {
      replayedKeys.add(batch);
    }
    uncommitted = uncommitted.plus(RowCounts.ofChanges(batch));
    batch.lastOrigin().ifPresent(origin -> sourceMicros = origin.commitMicros());
    write(() -> writer.apply(history.apply(batch)));
    ApplierGroup members = group;
    if (members != null) {
      members.spillIfOverBudget();
    }
  }

  @Override
  public void lookUp(ChangeBatch keys, List<Integer> batchColumns, FoundRowConsumer receiver) {
    write(() -> writer.lookUp(keys, batchColumns, receiver::found));
  }

  @Override
  public void truncate(ChangeOrigin origin) {
    if (rule.shared()) {
      fail(new TableOutOfSyncException(name(), "it was truncated"));
    } else if (takes(RowEventType.TRUNCATE) && leavesForLongWork && history.isSlowToTruncate()) {
      fail(new LongWorkException("Its history has many versions to end for a TRUNCATE."));
    } else if (takes(RowEventType.TRUNCATE)) {
      write(
          () -> {
            history.truncate(origin);
            writer.truncate(origin);
          });
    }
  }

  @Override
  public TableSubscription.Continuity continuity() {
    if (plan.start() == TablePlan.StartingRows.EMPTY
        || plan.start() == TablePlan.StartingRows.REBUILD) {
      return TableSubscription.Continuity.REPLACES;
    }
    return startsOver()
        ? TableSubscription.Continuity.AFTER_GAP
        : TableSubscription.Continuity.CONTINUES;
  }

  /** Whether it completes a copy, or a replay or a start after a gap takes the place of one. */
  public boolean startsOver() {
    return plan.start() != TablePlan.StartingRows.AS_IT_IS;
  }

  /** Whether it starts empty, in a source that has only a log. */
  public boolean isNew() {
    return !plan.stored().hasContent();
  }

  public boolean isDeadLetterTable() {
    return context
        .settings()
        .source()
        .ruleOfAddedTable(context.settings().name(), name())
        .isPresent();
  }

  public String lakeName() {
    return plan.target().name();
  }

  /** For the table and its history, by their names. */
  public Map<String, TableMaintenance> maintenance() {
    Map<String, TableMaintenance> all = new HashMap<>(history.maintenance());
    all.put(lakeName(), writer.maintenance());
    return all;
  }

  long bufferedBytes() {
    return failure == null ? writer.bufferedBytes() + history.bufferedBytes() : 0;
  }

  void spill() {
    write(writer::spill);
    write(history::spill);
  }

  /**
   * Compares the source table with the one that was planned. A change that leaves its rows alone,
   * such as a vacuum, only updates the stored fingerprint; any other ends the cycle.
   */
  public Optional<CycleResult> checkUnchanged(@Nullable SourceTable now) {
    if (numbers.isOutgrown()) {
      // The changes since the first number that did not fit were left out, and must be read again.
      return failure != null
          ? Optional.empty()
          : Optional.of(context.storeDigits(numbers, plan.target()));
    }
    if (now == null
        || now.whyUnavailable().isPresent()
        || now.whyNotCaptured().isPresent()
        || !now.columns().equals(mapping.source().columns())) {
      return Optional.of(new CycleResult.Retry(name() + " changed"));
    }
    if (!now.fingerprint().equals(state.fingerprint())) {
      // A blocked table is about to be read from a snapshot, which any rewrite invalidates.
      if (now.diffSince(state.fingerprint()).changesRowLayout()
          || (commitBlocked && needsSnapshot(plan))) {
        return Optional.of(new CycleResult.Retry(name() + " changed"));
      }
      state = state.withFingerprint(now.fingerprint());
      stateChanged = true;
    }
    return Optional.empty();
  }

  /**
   * Reconciles a blocked table with the snapshot. The stream must be at the snapshot's position.
   */
  public void reconcile() {
    if (commitBlocked) {
      write(
          () -> {
            if (replayedKeys != null) {
              replayedKeys.deleteOthers(writer);
            }
            plan.schemaDiff().staleRows().ifPresent(this::replaceStaleRows);
            if (!numbers.isOutgrown() && failure == null) {
              DoubtfulColumns.requireUnchanged(context, plan, writer, snapshot);
            }
          });
      // The commit may take long, and an open snapshot keeps the source from vacuuming.
      retained.ifPresent(SharedSnapshot.Lease::close);
    }
  }

  public void unblockCommit() {
    commitBlocked = false;
  }

  public boolean isCommitDue(SourcePosition streamPosition) {
    return !commitBlocked
        && failure == null
        && (stateChanged || writer.hasChanges())
        && context.source().isAtOrAfter(streamPosition, position);
  }

  /** Commits what it has taken. {@link #checkUnchanged} must have passed since the last batch. */
  public void commit(SourcePosition streamPosition) {
    CommitInfo commit = commitAt(streamPosition);
    write(
        () -> {
          writer.commit(history.commit(writer, commit));
          committed(streamPosition);
        });
  }

  /** The first half of a {@link #commit}: see {@link MergeWriter#stageCommit}. */
  public void stage(SourcePosition streamPosition, CatalogTransactions transactions) {
    CommitInfo commit = commitAt(streamPosition);
    write(
        () ->
            writer.stageCommit(
                history.stage(writer, commit, transactions), transactions, plan.target().id()));
  }

  public boolean isStaged() {
    return writer.stagedSnapshotId().isPresent() && history.isStaged();
  }

  public List<StagedChange> offerStaged() {
    return Stream.concat(history.offerStaged().stream(), Stream.of(writer.offerStagedCommit()))
        .toList();
  }

  /** Takes the result of the transaction that has had its staged commit. */
  public void settle(SourcePosition streamPosition, TransactionResult result) {
    if (result.answer() == TransactionResult.Answer.COMMITTED) {
      // The checkpoint has the new snapshot, even if the table now fails and leaves the stream.
      snapshotId = writer.stagedSnapshotId();
      position = streamPosition;
    }
    write(
        () -> {
          history.settle(result);
          if (writer.settle(result)) {
            committed(streamPosition);
          }
        });
  }

  /** The tables of the lake that its commit changes. */
  public List<TableIdentifier> lakeTables() {
    return Stream.concat(history.id().stream(), Stream.of(plan.target().id())).toList();
  }

  private CommitInfo commitAt(SourcePosition streamPosition) {
    if (numbers.isOutgrown()) {
      throw new IllegalStateException("A commit of " + name() + " would lack changes");
    }
    return new CommitInfo(
        commitKind,
        streamPosition.text(),
        state.toJson(),
        needsSnapshot(plan) && position.equals(plan.from()) ? snapshot.toSummary() : Map.of(),
        Map.of());
  }

  private void committed(SourcePosition streamPosition) {
    commitKind = CommitInfo.Kind.CHANGES;
    snapshotId = writer.snapshotId();
    position = streamPosition;
    stateChanged = false;
    context.control().activity().committed(lakeName(), uncommitted);
    uncommitted = RowCounts.NONE;
    hasReplacedRows = plan.replacesRows() && !commitBlocked;
    // This comes last, as the table keeps its commit if it fails.
    history.committed(writer);
  }

  /** When the source committed the last change that the table has taken. */
  public Optional<Instant> sourceTime() {
    return sourceMicros == Long.MIN_VALUE
        ? Optional.empty()
        : Optional.of(Instant.EPOCH.plus(sourceMicros, ChronoUnit.MICROS));
  }

  @Override
  public void close() {
    try (writer;
        history) {
      retained.ifPresent(SharedSnapshot.Lease::close);
    }
  }

  private void replaceStaleRows(SchemaDiff.RowFilter stale) {
    if (!takes(RowEventType.READ)) {
      return;
    }
    LOG.info("Partitions of {} have changed; reading those again.", plan.target().name());
    history.skipUntilCommit();
    if (!stale.onlyAdded() || (mapping.spec().key().isEmpty() && !keepsEvents())) {
      writer.deleteWhere(
          mapping.fieldIds(stale.columnIds()),
          vectors ->
              ((SupportsRowFilter) snapshot.get()).test(mapping.projection(), stale, vectors));
    }
    context.read(
        snapshot.get(),
        mapping.projection(),
        stale.condition(),
        writer::newBatch,
        batch -> {
          accept(batch);
          if (failure != null) {
            throw failure;
          }
          return writer.newBatch();
        });
  }

  private void write(Runnable step) {
    touched = true;
    if (failure == null) {
      try {
        ParkTableException.guard(name(), step);
      } catch (RuntimeException e) {
        fail(e);
      }
    }
  }
}
