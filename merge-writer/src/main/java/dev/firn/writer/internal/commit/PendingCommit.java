package dev.firn.writer.internal.commit;

import static dev.firn.writer.internal.commit.TableCommitter.currentSnapshotId;
import static java.util.Objects.requireNonNull;

import dev.firn.columnar.batch.ChangeBatch;
import dev.firn.columnar.batch.ChangeBatch.Role;
import dev.firn.columnar.batch.ChangeOrigin;
import dev.firn.columnar.batch.RowEventType;
import dev.firn.writer.internal.commit.CommitRetryLoop.UnknownOutcomeException;
import dev.firn.writer.internal.files.CopyOnWrite;
import dev.firn.writer.internal.files.DeleteFileWriter;
import dev.firn.writer.internal.files.LiveDataFile;
import dev.firn.writer.internal.files.MergeContext;
import dev.firn.writer.internal.files.MergeStats;
import dev.firn.writer.internal.files.PartitionSpecs;
import dev.firn.writer.internal.files.RescueTracker;
import dev.firn.writer.internal.files.RowReuse;
import dev.firn.writer.internal.files.SmallFileMerge;
import dev.firn.writer.internal.files.SpoolingFileIO;
import dev.firn.writer.internal.files.TableFiles;
import dev.firn.writer.internal.files.UncommittedFiles;
import dev.firn.writer.internal.files.WriteLayout;
import dev.firn.writer.internal.merge.ChangeLog;
import dev.firn.writer.internal.merge.ChangeMerger;
import dev.firn.writer.internal.merge.DeletedKeys;
import dev.firn.writer.internal.merge.MetadataColumnWriter;
import dev.firn.writer.internal.merge.RowLocator;
import dev.firn.writer.spec.CommitInfo;
import dev.firn.writer.spec.TableSpec.Versioning;
import dev.firn.writer.spec.WriterSettings;
import dev.firn.writer.table.BulkLoad;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.function.Supplier;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.iceberg.DataFile;
import org.apache.iceberg.DeleteFile;
import org.apache.iceberg.Table;
import org.apache.iceberg.TableMetadata;
import org.apache.iceberg.TableOperations;
import org.apache.iceberg.exceptions.NotFoundException;
import org.jspecify.annotations.Nullable;

/**
 * The changes since the last commit, and the files made of them so far.
 *
 * <p>The {@link PendingChanges} are kept until the commit has succeeded. The files depend on where
 * old rows lie, so whenever another writer commits, they are thrown away and made again from the
 * changes.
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
  private final UncommittedFiles newFiles;
  private final ChangeMerger merger;
  private final SpoolingFileIO io;
  private @Nullable RowReuse reuse;
  private final PendingChanges changes;

  /** Null until needed, and whenever they must be made again. */
  private @Nullable TableFiles files;

  /** The snapshot that {@link #files} were last made from. */
  private long snapshotIdAtLoad;

  /** Made along with the files, for a table with versions. */
  private @Nullable DeletedKeys deletedKeys;

  /** Made along with the files, if the target needs them: the keys that are left without a row. */
  private final List<DataFile> removedKeys = new ArrayList<>();

  private final MergeStats stats = new MergeStats();
  private @Nullable Map<String, DeleteFile> preparedDeleteFiles;

  /** The sequence number of the rows in the new data files; 0 while there are none. */
  private long sequence;

  /** Whether a snapshot may have the new files. An {@link Error} can strike at any point. */
  private boolean mayBeCommitted;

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

    this.locator = new RowLocator(settings.cacheFolder().resolve(target.base().uuid()));
    this.changes = new PendingChanges(settings.cacheFolder());
    this.io = new SpoolingFileIO(operations, settings.cacheFolder());
    this.newFiles = newFiles().through(io);
    this.merger =
        new ChangeMerger(settings.pipeline(), locator, target::base, target.needsRemovedKeys());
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
    reuse = rowReuse;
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
    return changes.hasFiles() || preparedDeleteFiles != null;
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
    discardFiles();
  }

  /** Adds what other writers have prepared, each writer's in its order. */
  public void addPrepared(List<? extends PreparedFiles> more) {
    requireUnprepared();
    changes.preparedByOthers().addAll(more);
    TableFiles known = files;
    if (known != null) {
      files = null;
      try {
        more.forEach(each -> each.applyTo(context(known), locator, deletedKeys, target.base()));
        locator.reconcile(known);
        files = known;
      } catch (NotFoundException e) {
        // Another engine has removed a file. The next pass loads the table again.
        discardFiles();
      }
    }
  }

  /** Drops everything so far, and the table's rows, in favour of a load or of nothing. */
  public void replace(@Nullable BulkLoad newLoad) {
    requireUnprepared();
    discardFiles();
    changes.clear(location -> mayBeCommitted);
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
          merge(work, changes.buffer());
          changes.journal().append(changes.buffer());
          if (SmallFileMerge.isLikely(work)) {
            io.startSpooling(SpoolingFileIO.SMALL_BYTES);
          }
          return true;
        });
    changes.clearBuffer();
  }

  public void prepare() {
    if (preparedDeleteFiles == null) {
      preparedDeleteFiles =
          withFiles(
              work -> {
                merge(work, changes.buffer());
                TableMetadata table = work.layout().applyTo(target.base());
                if (reuse != null) {
                  reuse.apply(work, table, merger.mayHoldNewRows(work.layout()));
                  locator.reconcile(work.files());
                }
                if (!changes.journal().isEmpty()) {
                  SmallFileMerge.apply(work, table, changes.loadedFiles(), settings.cacheFolder());
                }
                if (work.layout().copiesOnWrite()) {
                  CopyOnWrite.apply(work, table, settings.cacheFolder());
                }
                return DeleteFileWriter.write(work, table);
              });
    }
  }

  /**
   * Runs a pass over the table as the changes so far leave it. If another engine takes files away
   * under it, the pass starts again, and then sees the changes that it has added itself.
   */
  public <T> T query(Function<MergeContext, T> pass) {
    return retryIfFilesMoved(
        () -> {
          spill();
          return pass.apply(context());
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

  /** Commits the changes. If another writer commits first, they are merged again. */
  public void commit(CommitInfo commit) {
    reloadAndTry(() -> tryCommit(commit));
  }

  /**
   * Commits a compaction, and leaves the changes in memory alone. Returns false if the table has
   * changed too much for it.
   */
  public boolean commit(FileReplacement compaction) {
    AtomicBoolean applied = new AtomicBoolean();
    reloadAndTry(() -> tryCommit(compaction, applied));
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

  private boolean tryCommit(CommitInfo commit) throws UnknownOutcomeException {
    prepare();
    MergeContext work = context();
    Map<String, DeleteFile> deletes = requireNonNull(preparedDeleteFiles);
    MergeResult merged =
        new MergeResult(work, deletes, changes.replacesAllRows(), deletedKeys, removedKeys);
    Set<String> used = merged.locationsInUse();
    Map<String, String> summary = new HashMap<>(metadataColumns.toSummary());
    summary.putAll(stats.toSummary());
    summary.putAll(commit.summary());
    Map<String, String> properties =
        new HashMap<>(rescueTracker.toProperties(changes.replacesAllRows()));
    properties.putAll(
        metadataColumns.toProperties(
            sequence > 0 || !changes.hasLoad() ? sequence : target.nextSequence()));
    properties.putAll(commit.properties());
    io.upload(used);

    mayBeCommitted = true;
    try {
      if (!target.commit(merged, commit.with(summary, properties))) {
        mayBeCommitted = false;
        return false;
      }
    } catch (RuntimeException e) {
      mayBeCommitted = false; // the catalog was not asked, or has refused
      throw e;
    }
    rescueTracker.committed(changes.replacesAllRows());
    newFiles.deleteExcept(used::contains);
    changes.clear(used::contains);
    mayBeCommitted = false;

    io.close();
    reuse = null;
    metadataColumns.committed();
    preparedDeleteFiles = null;
    sequence = 0;
    committed(work, deletes);
    removedKeys.clear();
    stats.report(target.name());
    stats.clear();
    return true;
  }

  private boolean tryCommit(FileReplacement compaction, AtomicBoolean applied)
      throws UnknownOutcomeException {
    applied.set(withFiles(compaction::applyTo));
    if (!applied.get()) {
      return true;
    }
    MergeContext work = context();
    // Until the catalog has agreed, these are not the table's files.
    files = null;
    if (work.layout().copiesOnWrite()
        && work.files().live().stream().anyMatch(LiveDataFile::hasNewDeletes)) {
      applied.set(false);
      return true;
    }
    Map<String, DeleteFile> deletes = DeleteFileWriter.write(work, target.base());
    Set<String> used = work.files().locationsInUse(deletes);
    io.upload(used);
    mayBeCommitted = true;
    compaction.setMayBeCommitted(true);
    boolean committed = target.commitRewrite(work, deletes, compaction.summary());
    newFiles.deleteExcept(location -> committed && used.contains(location));
    if (committed) {
      compaction.committed(used);
      files = work.files();
      committed(work, deletes);
    }
    mayBeCommitted = false;
    compaction.setMayBeCommitted(false);
    return committed;
  }

  private void committed(MergeContext work, Map<String, DeleteFile> deletes) {
    work.files().markCommitted(deletes, target.base().lastSequenceNumber());
    locator.committed(work.files());
  }

  /** The table as the replacement and the journal leave it. */
  private MergeContext context() {
    if (files != null) {
      return context(files);
    }
    snapshotIdAtLoad = currentSnapshotId(target.base());
    MergeContext work = context(new TableFiles());
    Table table =
        InMemoryTableOperations.table(operations, layout().applyTo(target.base()), target.name());
    Versioning versioning = layout().tableSpec().versioning();
    if (versioning != null) {
      DeletedKeysBranch branch =
          new DeletedKeysBranch(target.base(), operations, settings.pipeline());
      deletedKeys =
          new DeletedKeys(branch.filesFor(layout()), versioning.window(), settings.cacheFolder());
    }
    target.loadFiles(table, work, locator, deletedKeys);
    if (changes.replacesAllRows()) {
      work.files().live().forEach(work.files()::remove);
      if (deletedKeys != null) {
        deletedKeys.clear();
      }
    }
    work.files().live().stream()
        .map(file -> file.file().specId())
        .distinct()
        .forEach(specId -> PartitionSpecs.requireSources(table, specId));
    work.files().addAll(changes.loadedFiles());
    stats.clear();
    changes
        .preparedByOthers()
        .forEach(each -> each.applyTo(work, locator, deletedKeys, target.base()));
    locator.reconcile(work.files());
    changes
        .journal()
        .replay(layout(), allocator, settings.bufferBytes(), batches -> merge(work, batches));
    files = work.files();
    return work;
  }

  private MergeContext context(TableFiles of) {
    return new MergeContext(layout(), of, newFiles, io, allocator, stats);
  }

  @Override
  public void close() {
    try (io;
        locator;
        target) {
      discardFiles();
      changes.clear(location -> mayBeCommitted);
    }
  }

  /** Runs a step, again from the start if it meets a file that another engine has since removed. */
  public <T> T withFiles(Function<MergeContext, T> step) {
    return retryIfFilesMoved(() -> step.apply(context()));
  }

  private <T> T retryIfFilesMoved(Supplier<T> step) {
    while (true) {
      long start = currentSnapshotId(target.base());
      try {
        return step.get();
      } catch (NotFoundException e) {
        // A file may be missing only if the table has a newer snapshot. Even this writer's own job
        // can cause that, when another subtask merges files of deleted keys.
        reload();
        if (currentSnapshotId(target.base()) == start && start == snapshotIdAtLoad) {
          throw e;
        }
        discardFiles();
      }
    }
  }

  private void merge(MergeContext work, List<ChangeBatch> batches) {
    if (!batches.isEmpty()) {
      sequence = sequence == 0 ? target.nextSequence() : sequence;
      batches.forEach(batch -> metadataColumns.setSequenceNumber(batch, sequence));
      removedKeys.addAll(merger.merge(work, batches, deletedKeys));
    }
  }

  /** Loads the table again, and says whether that has invalidated the files made so far. */
  public boolean reload() {
    boolean moved = target.reload();
    if (moved) {
      discardFiles();
    }
    return moved;
  }

  private void discardFiles() {
    files = null;
    sequence = 0;
    preparedDeleteFiles = null;
    removedKeys.clear();
    newFiles.deleteExcept(location -> mayBeCommitted);
  }

  private void requireUnprepared() {
    if (preparedDeleteFiles != null) {
      throw new IllegalStateException("The open commit is prepared and takes no more changes");
    }
  }
}
