package dev.firn.writer.internal.commit;

import static dev.firn.writer.internal.commit.TableCommitter.currentSnapshotId;
import static java.util.Objects.requireNonNull;

import dev.firn.columnar.batch.ChangeBatch;
import dev.firn.writer.internal.commit.CommitRetryLoop.UnknownOutcomeException;
import dev.firn.writer.internal.commit.PendingCommit.PreparedFiles;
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
import dev.firn.writer.internal.merge.ChangeMerger;
import dev.firn.writer.internal.merge.DeletedKeys;
import dev.firn.writer.internal.merge.MetadataColumnWriter;
import dev.firn.writer.internal.merge.RowLocator;
import dev.firn.writer.spec.TableSpec.Versioning;
import dev.firn.writer.spec.WriterSettings;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.atomic.AtomicBoolean;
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
 * The files that the {@link PendingChanges} have been merged into so far. They depend on where old
 * rows lie, so whenever another writer commits, they are thrown away and made again.
 */
final class MergedFiles {
  /** What the files are made with. The {@link PendingCommit} uses these too, and closes them. */
  record Tools(
      RescueTracker rescueTracker,
      MetadataColumnWriter metadataColumns,
      RowLocator locator,
      ChangeMerger merger,
      SpoolingFileIO io,
      BufferAllocator allocator) {}

  private final TableOperations operations;
  private final CommitTarget target;
  private final PendingChanges changes;
  private final WriterSettings settings;
  private final RescueTracker rescueTracker;
  private final MetadataColumnWriter metadataColumns;
  private final RowLocator locator;
  private final ChangeMerger merger;
  private final SpoolingFileIO io;
  private final BufferAllocator allocator;
  private final UncommittedFiles newFiles;
  private @Nullable RowReuse reuse;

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

  MergedFiles(
      TableOperations operations,
      CommitTarget target,
      PendingChanges changes,
      Tools tools,
      WriterSettings settings) {
    this.operations = operations;
    this.target = target;
    this.changes = changes;
    this.settings = settings;
    this.rescueTracker = tools.rescueTracker;
    this.metadataColumns = tools.metadataColumns;
    this.locator = tools.locator;
    this.merger = tools.merger;
    this.io = tools.io;
    this.allocator = tools.allocator;
    this.newFiles = new UncommittedFiles(operations, target.base()).through(io);
  }

  void reuseRows(RowReuse rowReuse) {
    reuse = rowReuse;
  }

  boolean isPrepared() {
    return preparedDeleteFiles != null;
  }

  long sequence() {
    return sequence;
  }

  MergeStats stats() {
    return stats;
  }

  boolean mayBeCommitted() {
    return mayBeCommitted;
  }

  void setMayBeCommitted(boolean may) {
    mayBeCommitted = may;
  }

  /** Applies what other writers have just added to the changes. */
  void applyPrepared(List<? extends PreparedFiles> more) {
    TableFiles known = files;
    if (known != null) {
      files = null;
      try {
        more.forEach(each -> each.applyTo(context(known), locator, deletedKeys, target.base()));
        locator.reconcile(known);
        files = known;
      } catch (NotFoundException e) {
        // Another engine has removed a file. The next pass loads the table again.
        discard();
      }
    }
  }

  /** Merges the changes in memory, and writes the delete files. */
  void prepare() {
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

  /** Prepares the files, and puts those that a commit needs in the lake. */
  MergeResult upload() {
    prepare();
    MergeResult merged =
        new MergeResult(
            context(),
            requireNonNull(preparedDeleteFiles),
            changes.replacesAllRows(),
            deletedKeys,
            removedKeys);
    io.upload(merged.locationsInUse());
    return merged;
  }

  /** Makes the files the table's, and lets go of the changes. */
  void committed(MergeResult merged) {
    Set<String> used = merged.locationsInUse();
    newFiles.deleteExcept(used::contains);
    changes.clear(used::contains);
    mayBeCommitted = false;

    io.close();
    reuse = null;
    preparedDeleteFiles = null;
    sequence = 0;
    markCommitted(merged.context(), merged.deletes());
    removedKeys.clear();
    stats.report(target.name());
    stats.clear();
  }

  /** One attempt to commit a compaction. Sets whether the table could still take it. */
  boolean tryCommit(FileReplacement compaction, AtomicBoolean applied)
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
      markCommitted(work, deletes);
    }
    mayBeCommitted = false;
    compaction.setMayBeCommitted(false);
    return committed;
  }

  private void markCommitted(MergeContext work, Map<String, DeleteFile> deletes) {
    work.files().markCommitted(deletes, target.base().lastSequenceNumber());
    locator.committed(work.files());
  }

  /** The table as the replacement and the journal leave it. */
  MergeContext context() {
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

  <T> T withFiles(Function<MergeContext, T> step) {
    return retryIfMoved(() -> step.apply(context()));
  }

  /** Runs a step, again from the start if it meets a file that another engine has since removed. */
  <T> T retryIfMoved(Supplier<T> step) {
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
        discard();
      }
    }
  }

  void merge(MergeContext work, List<ChangeBatch> batches) {
    if (!batches.isEmpty()) {
      sequence = sequence == 0 ? target.nextSequence() : sequence;
      batches.forEach(batch -> metadataColumns.setSequenceNumber(batch, sequence));
      removedKeys.addAll(merger.merge(work, batches, deletedKeys));
    }
  }

  /** Loads the table again, and says whether that has invalidated the files. */
  boolean reload() {
    boolean moved = target.reload();
    if (moved) {
      discard();
    }
    return moved;
  }

  void discard() {
    files = null;
    sequence = 0;
    preparedDeleteFiles = null;
    removedKeys.clear();
    newFiles.deleteExcept(location -> mayBeCommitted);
  }

  private WriteLayout layout() {
    return rescueTracker.layout();
  }
}
