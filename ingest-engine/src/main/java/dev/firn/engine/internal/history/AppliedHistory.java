package dev.firn.engine.internal.history;

import static java.util.Objects.requireNonNull;

import dev.firn.catalog.transaction.CatalogTransactions;
import dev.firn.catalog.transaction.StagedChange;
import dev.firn.catalog.transaction.TransactionResult;
import dev.firn.columnar.batch.ChangeBatch;
import dev.firn.columnar.batch.ChangeOrigin;
import dev.firn.engine.context.PipelineContext;
import dev.firn.engine.plan.LakeTable;
import dev.firn.engine.plan.TablePlan;
import dev.firn.writer.MergeWriter;
import dev.firn.writer.history.HistoryWriter;
import dev.firn.writer.maintenance.TableMaintenance;
import dev.firn.writer.spec.CommitInfo;
import java.time.Duration;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalLong;
import org.apache.iceberg.catalog.TableIdentifier;
import org.jspecify.annotations.Nullable;

/**
 * The history of a table that the log is applied to. It does nothing if none is kept. A table whose
 * rows are being replaced gives it no changes until that is committed, and then the differences.
 */
public final class AppliedHistory implements AutoCloseable {
  /** A TRUNCATE of a table with more bytes than this is long work, however few rows it has. */
  private static final long MAX_QUICK_BYTES = 16L << 20;

  private final PipelineContext context;
  private final TablePlan.Follow plan;
  private final LakeTable target;
  private @Nullable LakeTable history;
  private @Nullable HistoryWriter writer;
  private boolean complete = true;

  /** From when a commit is begun until the table has it. Either part may need several tries. */
  private HistoryWriter.@Nullable Commits commits;

  /** Whether the history has yet to commit its part of them. */
  private boolean due;

  public AppliedHistory(PipelineContext context, TablePlan.Follow plan) {
    this.context = context;
    this.plan = plan;
    this.target = plan.target();
  }

  /** Call this first. */
  public void open() {
    if (!plan.replacesRows()) {
      TableHistories.planned(context, target).ifPresent(this::open);
    }
  }

  /** Takes the changes of a batch, and returns it. If that fails, it closes the batch. */
  public ChangeBatch apply(ChangeBatch batch) {
    try {
      if (writer != null && complete) {
        run(() -> requireNonNull(writer).apply(batch));
      }
      return batch;
    } catch (RuntimeException e) {
      batch.close();
      throw e;
    }
  }

  public void truncate(ChangeOrigin origin) {
    if (writer != null) {
      run(() -> requireNonNull(writer).truncate(origin));
    }
  }

  /** Whether a {@link #truncate} has many versions to write again, by the table's last commit. */
  public boolean isSlowToTruncate() {
    // Tests set the property.
    long maxRows = Long.getLong("firn.history.max-quick-rows", 100_000);
    return writer != null
        && (target.storedRowCount() > maxRows || target.sizeInBytes() > MAX_QUICK_BYTES);
  }

  /** Whether it lacks changes that the table has taken, which {@link #committed} will record. */
  public boolean needsComparison() {
    return writer == null ? TableHistories.isKept(context, target) : !complete;
  }

  public Duration sinceLoaded() {
    return writer == null ? Duration.ZERO : own().sinceLoaded();
  }

  public void setSinceLoaded(Duration age) {
    if (writer != null) {
      own().setSinceLoaded(age);
    }
  }

  /** Says that the table's rows change by other means, from now until its next commit. */
  public void skipUntilCommit() {
    complete = false;
  }

  public long bufferedBytes() {
    return writer == null ? 0 : own().bufferedBytes();
  }

  public void spill() {
    if (writer != null) {
      run(own()::spill);
    }
  }

  /** The history's maintenance, by its name. */
  public Map<String, TableMaintenance> maintenance() {
    return writer == null
        ? Map.of()
        : Map.of(requireNonNull(history).name(), writer.writer().maintenance());
  }

  /** The history table, if the table's next commit may change it too. */
  public Optional<TableIdentifier> id() {
    return Optional.ofNullable(history).map(LakeTable::id);
  }

  /** Commits the history, and returns what its table has to commit next. */
  public CommitInfo commit(MergeWriter table, CommitInfo commit) {
    CommitInfo ofTable = begin(table, commit);
    commitIfDue();
    return ofTable;
  }

  /** The same for a transaction, whose result has to be given to {@link #settle}. */
  public CommitInfo stage(MergeWriter table, CommitInfo commit, CatalogTransactions transactions) {
    CommitInfo ofTable = begin(table, commit);
    if (due) {
      CommitInfo ofHistory = requireNonNull(commits).history();
      run(() -> own().stageCommit(ofHistory, transactions, id().orElseThrow()));
    }
    return ofTable;
  }

  /** Whether it needs no {@link #stage} before the next transaction. */
  public boolean isStaged() {
    return !due || own().stagedSnapshotId().isPresent();
  }

  public Optional<StagedChange> offerStaged() {
    return due ? Optional.of(own().offerStagedCommit()) : Optional.empty();
  }

  public void settle(TransactionResult result) {
    run(() -> due = due && !own().settle(result));
  }

  /** After the table's commit, records what that has changed by other means. */
  public void committed(MergeWriter table) {
    // A REST catalog may have left the history out of a transaction.
    commitIfDue();
    commits = null;
    complete = true;
    if (writer == null) {
      TableHistories.catchUp(context, target)
          .filter(unused -> TableHistories.isKept(context, target))
          .ifPresent(this::open);
    } else {
      run(() -> requireNonNull(writer).catchUp(table, target.table()));
    }
    record(table.snapshotId());
  }

  /** Has checkpoints list the history's snapshot, which may be staged, with one of the table. */
  public void record(OptionalLong ofTable) {
    if (writer != null) {
      OptionalLong staged = own().stagedSnapshotId();
      context
          .histories()
          .put(
              target.name(),
              ofTable,
              requireNonNull(history).name(),
              staged.isPresent() ? staged : own().snapshotId(),
              commits == null);
    }
  }

  @Override
  public void close() {
    if (writer != null) {
      writer.close();
    }
  }

  /** The table is prepared first, so that changes which it cannot take get into neither. */
  private CommitInfo begin(MergeWriter table, CommitInfo commit) {
    if (writer != null && commits == null) {
      table.prepare();
      commits = writer.nextCommit(table, commit, complete).orElse(null);
      due = commits != null;
    }
    return commits == null ? commit : commits.table();
  }

  private void commitIfDue() {
    if (due) {
      run(() -> own().commit(requireNonNull(commits).history()));
      due = false;
    }
  }

  private void run(Runnable step) {
    TableHistories.run(target, step);
  }

  private MergeWriter own() {
    return requireNonNull(writer).writer();
  }

  private void open(LakeTable loaded) {
    history = loaded;
    run(
        () ->
            writer =
                TableHistories.of(context, target, loaded)
                    .openWriter(plan.mapping().spec(), TableHistories.heartbeat(context)));
  }
}
