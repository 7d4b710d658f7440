package dev.firn.writer.internal.commit;

import static java.util.Objects.requireNonNull;

import dev.firn.catalog.transaction.CatalogTransactions;
import dev.firn.catalog.transaction.StagedChange;
import dev.firn.catalog.transaction.TransactionResult;
import dev.firn.columnar.batch.ChangeBatch;
import dev.firn.columnar.batch.ChangeBatch.Role;
import dev.firn.columnar.batch.ChangeOrigin;
import dev.firn.columnar.batch.RowEventType;
import dev.firn.writer.internal.commit.CommitRetryLoop.UnknownOutcomeException;
import dev.firn.writer.internal.commit.StagedCommit.Outcome;
import dev.firn.writer.internal.files.MergeContext;
import dev.firn.writer.internal.files.RescueTracker;
import dev.firn.writer.internal.files.RowReuse;
import dev.firn.writer.internal.files.SmallFileMerge;
import dev.firn.writer.internal.files.SpoolingFileIO;
import dev.firn.writer.internal.files.UncommittedFiles;
import dev.firn.writer.internal.files.WriteLayout;
import dev.firn.writer.internal.merge.ChangeLog;
import dev.firn.writer.internal.merge.ChangeMerger;
import dev.firn.writer.internal.merge.DeletedKeys;
import dev.firn.writer.internal.merge.MetadataColumnWriter;
import dev.firn.writer.internal.merge.RowLocator;
import dev.firn.writer.internal.recordindex.RecordIndex;
import dev.firn.writer.spec.CommitInfo;
import dev.firn.writer.spec.WriterSettings;
import dev.firn.writer.table.BulkLoad;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalLong;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.Consumer;
import java.util.function.Function;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.iceberg.DataFile;
import org.apache.iceberg.TableMetadata;
import org.apache.iceberg.TableOperations;
import org.apache.iceberg.catalog.TableIdentifier;
import org.jspecify.annotations.Nullable;

/**
 * The changes since the last commit, and the files made of them so far.
 *
 * <p>The {@link PendingChanges} are kept until the commit has succeeded, so that the {@link
 * MergedFiles} can be made again.
 */
public final class PendingCommit implements AutoCloseable {
  private static final int LARGE_BATCH_ROWS = 8192;

  /** Files that another process has written, to be committed here. */
  public interface PreparedFiles {
    void applyTo(
        MergeContext work,
        RowLocator locator,
        @Nullable DeletedKeys deletedKeys,
        TableMetadata table);
  }

  private final TableOperations operations;
  private final WriterSettings settings;
  private final CommitTarget target;
  private final RescueTracker rescueTracker;
  private final BufferAllocator allocator;
  private final MetadataColumnWriter metadataColumns;

  private final RowLocator locator;
  private final ChangeMerger merger;
  private final SpoolingFileIO io;
  private final PendingChanges changes;

  private final MergedFiles files;

  /** A commit that waits for a transaction, and the files that it has. */
  private record Staged(StagedCommit commit, MergeResult merged) {}

  private @Nullable Staged staged;

  public PendingCommit(
      TableOperations operations,
      CommitTarget target,
      RescueTracker rescueTracker,
      WriterSettings settings,
      BufferAllocator allocator) {
    this.operations = operations;
    this.settings = settings;
    this.target = target;
    this.rescueTracker = rescueTracker;
    this.allocator = allocator;
    this.metadataColumns =
        new MetadataColumnWriter(
            target.properties(), rescueTracker.layout().tableSpec().schema(), settings.pipeline());

    this.locator =
        new RowLocator(
            settings.cacheFolder().resolve(target.base().uuid()),
            new RecordIndex(target::base, operations::io));
    this.changes = new PendingChanges(settings.cacheFolder());
    this.io = new SpoolingFileIO(operations, settings.cacheFolder());
    this.merger =
        new ChangeMerger(settings.pipeline(), locator, target::base, target.needsRemovedKeys());
    this.files =
        new MergedFiles(
            operations,
            target,
            changes,
            new MergedFiles.Tools(rescueTracker, metadataColumns, locator, merger, io, allocator),
            settings);
  }

  public UncommittedFiles newFiles() {
    return new UncommittedFiles(operations, target.base());
  }

  public ChangeMerger merger() {
    return merger;
  }

  public RowLocator locator() {
    return locator;
  }

  public WriteLayout layout() {
    return rescueTracker.layout();
  }

  public BulkLoad newLoad(List<DataFile> staged) {
    long number = target.nextSequence();
    return new BulkLoad(
        rescueTracker,
        batch -> {
          metadataColumns.fill(batch, null);
          metadataColumns.setSequenceNumber(batch, number);
        },
        newFiles().through(io).writtenBy(merger.writerOfNewRows(layout())),
        allocator,
        settings.cacheFolder(),
        staged);
  }

  /** Makes the next commit leave the rows alone that it would replace with equal ones. */
  public void reuseRows(RowReuse rowReuse) {
    files.reuseRows(rowReuse);
  }

  /** The storage of this commit's files. */
  public SpoolingFileIO io() {
    return io;
  }

  public boolean isEmpty() {
    return !hasFiles() && changes.buffer().isEmpty();
  }

  /** Whether the table's files, as this has them, differ from the committed ones. */
  public boolean hasFiles() {
    return changes.hasFiles() || files.isPrepared();
  }

  public long bufferedBytes() {
    return changes.bufferedBytes();
  }

  /**
   * Adds a batch, which is this commit's from now on.
   *
   * @param marker the event of the batch's rows, if they are not changes to rows
   */
  public void add(ChangeBatch batch, @Nullable RowEventType marker) {
    if (batch.size() == 0 && batch.role() != Role.FRESH_START) {
      batch.close();
      return;
    }
    changes.buffer().add(batch);
    requireUnprepared();
    metadataColumns.fill(batch, marker);
    batch.seal();
    rescueTracker.track(batch);
    changes.addBufferedBytes(batch.estimatedBytes());
    if (batch.size() >= LARGE_BATCH_ROWS
        && changes.buffer().size() == 1
        && !hasFiles()
        && !layout().isKeyless()) {
      // A large commit takes the source a while to send. A cold index is best filled in that time.
      withFiles(work -> locator.locate(work, new ChangeLog(List.of(batch))));
    }
  }

  public void recordSourceTime(ChangeOrigin origin) {
    metadataColumns.recordSourceTime(origin);
  }

  /** Adds a load's rows to those that the table has. */
  public void append(BulkLoad newLoad) {
    requireUnprepared();
    changes.append(newLoad);
    files.discard();
  }

  /** Adds what other writers have prepared, each writer's in its order. */
  public void addPrepared(List<? extends PreparedFiles> more) {
    requireUnprepared();
    changes.preparedByOthers().addAll(more);
    files.applyPrepared(more);
  }

  /** Drops everything so far, and the table's rows, in favour of a load or of nothing. */
  public void replace(@Nullable BulkLoad newLoad) {
    requireUnprepared();
    files.discard();
    changes.clear(location -> files.mayBeCommitted());
    changes.replace(newLoad);
  }

  public void spill() {
    if (changes.buffer().isEmpty()) {
      return;
    }
    requireUnprepared();
    if (changes.journal().isEmpty()) {
      reload();
    }
    withFiles(
        work -> {
          files.merge(work, changes.buffer());
          changes.journal().append(changes.buffer());
          if (SmallFileMerge.isLikely(work)) {
            io.startSpooling(SpoolingFileIO.SMALL_BYTES);
          }
          return true;
        });
    changes.clearBuffer();
  }

  public void prepare() {
    files.prepare();
  }

  /**
   * Runs a pass over the table as the changes so far leave it. If another engine takes files away
   * under it, the pass starts again, and then sees the changes that it has added itself.
   */
  public <T> T query(Function<MergeContext, T> pass) {
    return files.retryIfMoved(
        () -> {
          spill();
          return pass.apply(files.context());
        });
  }

  /** The same for a pass without a result. */
  public void scan(Consumer<MergeContext> pass) {
    query(
        work -> {
          pass.accept(work);
          return true;
        });
  }

  /**
   * Commits the changes. If another writer commits first, they are merged again. A staged commit is
   * sent first, as it is.
   */
  public void commit(CommitInfo commit) {
    if (staged == null
        || !resolveStaged(alone -> alone.commitAlone() ? Outcome.COMMITTED : Outcome.REFUSED)) {
      reloadAndTry(() -> tryCommit(commit));
    }
  }

  /** Does all of a commit but the swap, unless that is done already. */
  public void stage(CommitInfo commit, CatalogTransactions transactions, TableIdentifier table) {
    if (!(target instanceof CatalogCommitTarget catalog)) {
      throw new IllegalStateException("Only a writer of the whole table can stage a commit");
    }
    if (staged == null) {
      reloadAndTry(
          () -> {
            MergeResult merged = files.upload();
            files.setMayBeCommitted(true);
            Optional<StagedCommit> attempt;
            try {
              attempt = catalog.stage(merged, describe(commit), transactions, table);
            } catch (RuntimeException e) {
              files.setMayBeCommitted(false);
              throw e;
            }
            files.setMayBeCommitted(attempt.isPresent());
            staged = attempt.map(each -> new Staged(each, merged)).orElse(null);
            return attempt.isPresent();
          });
    }
  }

  public OptionalLong stagedSnapshotId() {
    return staged == null ? OptionalLong.empty() : OptionalLong.of(staged.commit.snapshotId());
  }

  public StagedChange offerStaged() {
    return requireNonNull(staged).commit.offer();
  }

  /** Says whether the staged commit has landed. If it never can, it is no longer staged. */
  public boolean settle(TransactionResult result) {
    return resolveStaged(commit -> commit.settle(result));
  }

  /** Gives up the files made so far, with the staged commit if there is one. The changes stay. */
  public void dropStaged() {
    Staged dropped = staged;
    if (dropped != null) {
      staged = null;
      files.setMayBeCommitted(dropped.commit.mayLand());
      dropped.commit.drop();
    }
    files.discard();
  }

  /**
   * Commits a compaction, and leaves the changes in memory alone. Returns false if the table has
   * changed too much for it.
   */
  public boolean commit(FileReplacement compaction) {
    AtomicBoolean applied = new AtomicBoolean();
    reloadAndTry(() -> files.tryCommit(compaction, applied));
    return applied.get();
  }

  /** Runs the {@link CommitRetryLoop}, and loads the table again before each attempt. */
  public void reloadAndTry(CommitRetryLoop.Attempt attempt) {
    CommitRetryLoop.run(
        target.name(),
        () -> {
          reload();
          return attempt.run();
        });
  }

  private interface Resolution {
    Outcome of(StagedCommit commit) throws UnknownOutcomeException;
  }

  private boolean resolveStaged(Resolution resolution) {
    Staged waiting = requireNonNull(staged);
    Outcome outcome;
    try {
      outcome = resolution.of(waiting.commit);
    } catch (UnknownOutcomeException e) {
      throw CommitRetryLoop.unconfirmed(target.name(), e);
    }
    if (outcome == Outcome.COMMITTED) {
      staged = null;
      committed(waiting.merged);
    } else if (outcome == Outcome.REFUSED) {
      staged = null;
      files.setMayBeCommitted(false);
    }
    return outcome == Outcome.COMMITTED;
  }

  private boolean tryCommit(CommitInfo commit) throws UnknownOutcomeException {
    MergeResult merged = files.upload();
    CommitInfo described = describe(commit);
    files.setMayBeCommitted(true);
    try {
      if (!target.commit(merged, described)) {
        files.setMayBeCommitted(false);
        return false;
      }
    } catch (RuntimeException e) {
      files.setMayBeCommitted(false); // the catalog was not asked, or has refused
      throw e;
    }
    committed(merged);
    return true;
  }

  /** Adds what the prepared files have to say to a commit's summary and properties. */
  private CommitInfo describe(CommitInfo commit) {
    Map<String, String> summary = new HashMap<>(metadataColumns.toSummary());
    summary.putAll(files.stats().toSummary());
    summary.putAll(commit.summary());
    Map<String, String> properties =
        new HashMap<>(rescueTracker.toProperties(changes.replacesAllRows()));
    long sequence = files.sequence();
    properties.putAll(
        metadataColumns.toProperties(
            sequence > 0 || !changes.hasLoad() ? sequence : target.nextSequence()));
    properties.putAll(commit.properties());
    return commit.with(summary, properties);
  }

  private void committed(MergeResult merged) {
    rescueTracker.committed(changes.replacesAllRows());
    files.committed(merged);
    metadataColumns.committed();
  }

  @Override
  public void close() {
    try (io;
        locator;
        target) {
      dropStaged();
      changes.clear(location -> files.mayBeCommitted());
    }
  }

  /** Runs a step, again from the start if it meets a file that another engine has since removed. */
  public <T> T withFiles(Function<MergeContext, T> step) {
    return files.withFiles(step);
  }

  /** Loads the table again, and says whether that has invalidated the files made so far. */
  public boolean reload() {
    return files.reload();
  }

  private void requireUnprepared() {
    if (files.isPrepared()) {
      throw new IllegalStateException("The open commit is prepared and takes no more changes");
    }
  }
}
