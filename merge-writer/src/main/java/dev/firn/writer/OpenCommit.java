package dev.firn.writer;

import static java.util.Objects.requireNonNull;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Function;
import java.util.function.Predicate;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.iceberg.DeleteFile;
import org.apache.iceberg.Table;
import org.apache.iceberg.TableMetadata;
import org.apache.iceberg.TableOperations;
import org.apache.iceberg.exceptions.NotFoundException;
import org.jspecify.annotations.Nullable;

/**
 * The changes since the last commit, and the files made of them so far.
 *
 * <p>The changes are an optional replacement of the whole table, then the batches in the journal,
 * then those in memory. They are kept until the commit lands. The files depend on where old rows
 * lie, so whenever another writer moves the table they are thrown away and made again from the
 * changes.
 */
final class OpenCommit implements AutoCloseable {
  private final TableOperations operations;
  private final Committer committer;
  private final RescueTracker rescues;
  private final BufferAllocator allocator;
  private final long bufferBytes;
  private final RowFinder finder;
  private final NewFiles newFiles;

  private boolean replaces;
  private @Nullable BulkLoad load;
  private final Journal journal;
  private final List<ChangeBatch> buffer = new ArrayList<>();
  private long bufferedBytes;

  /** Null until needed, and whenever they must be made again. */
  private @Nullable TableFiles files;

  private @Nullable Map<String, DeleteFile> prepared;

  /** Whether a snapshot may have the new files. An {@link Error} can strike at any point. */
  private boolean inDoubt;

  OpenCommit(
      TableOperations operations,
      Committer committer,
      RescueTracker rescues,
      MergeWriter.Settings settings,
      BufferAllocator allocator) {
    this.operations = operations;
    this.committer = committer;
    this.rescues = rescues;
    this.allocator = allocator;
    this.bufferBytes = settings.bufferBytes();
    this.finder = new RowFinder(settings.cacheFolder().resolve(committer.base().uuid()));
    this.journal = new Journal(settings.cacheFolder());
    this.newFiles = newFiles();
  }

  NewFiles newFiles() {
    return new NewFiles(operations);
  }

  boolean isEmpty() {
    return !replaces && journal.isEmpty() && buffer.isEmpty();
  }

  long bufferedBytes() {
    return bufferedBytes;
  }

  void add(ChangeBatch batch) {
    if (batch.size() == 0) {
      batch.close();
      return;
    }
    buffer.add(batch);
    requireUnprepared();
    batch.seal();
    rescues.note(batch);
    bufferedBytes += batch.bytes();
  }

  /** Drops everything so far, and the table's rows, in favour of a load or of nothing. */
  void replace(@Nullable BulkLoad newLoad) {
    requireUnprepared();
    forgetFiles();
    forgetChanges(location -> inDoubt);
    replaces = true;
    load = newLoad;
  }

  void spill() {
    if (buffer.isEmpty()) {
      return;
    }
    requireUnprepared();
    if (journal.isEmpty()) {
      reload();
    }
    resolve(
        () -> {
          merge(workspace(), buffer);
          journal.append(buffer);
        });
    clearBuffer();
  }

  void prepare() {
    if (prepared == null) {
      resolve(
          () -> {
            Workspace work = workspace();
            merge(work, buffer);
            prepared = DeleteFiles.write(work, work.layout().applyTo(committer.base()));
          });
    }
  }

  /**
   * Runs a pass over the table as the changes so far leave it. If another engine takes files away
   * under it, the pass starts again, and then sees the changes that it has added itself.
   */
  <T> T scan(Function<Workspace, T> pass) {
    while (true) {
      TableMetadata start = committer.base();
      try {
        spill();
        return pass.apply(workspace());
      } catch (NotFoundException e) {
        rethrowUnlessMoved(start, e);
      }
    }
  }

  /** One attempt to commit. Returns false if it was refused. */
  boolean tryCommit(Commit commit) throws Committer.Unknown {
    reload();
    if (prepared == null) {
      prepare();
      if (reload()) {
        return false;
      }
    }
    Workspace work = workspace();
    Map<String, DeleteFile> deletes = requireNonNull(prepared);
    Set<String> used = new HashSet<>();
    work.files().live().forEach(file -> used.add(file.location()));
    deletes.values().forEach(file -> used.add(file.location()));
    boolean replaced = replaces;
    inDoubt = true;
    try {
      if (!committer.commit(work, deletes, commit, rescues.toProperties(replaced))) {
        inDoubt = false;
        return false;
      }
    } catch (RuntimeException e) {
      inDoubt = false; // the catalog was not asked, or has refused
      throw e;
    }
    newFiles.settle(used::contains);
    forgetChanges(used::contains);
    inDoubt = false;
    rescues.committed(replaced);
    prepared = null;
    work.files().committed(deletes);
    finder.committed(work.files());
    return true;
  }

  /** The table as the replacement and the journal leave it. */
  private Workspace workspace() {
    Layout layout = rescues.layout();
    if (files != null) {
      return new Workspace(layout, files, newFiles, operations.io(), allocator);
    }
    Table table = committer.tableAs(layout);
    TableFiles fresh = TableFiles.read(table, layout.keys().fields());
    if (replaces) {
      fresh.live().forEach(fresh::remove);
    }
    fresh.live().stream()
        .map(file -> file.file().specId())
        .distinct()
        .forEach(specId -> PartitionSpecs.requireSources(table, specId));
    if (load != null) {
      load.files().forEach(fresh::add);
    }
    finder.reconcile(fresh);
    Workspace work = new Workspace(layout, fresh, newFiles, operations.io(), allocator);
    journal.replay(layout, allocator, bufferBytes, batches -> merge(work, batches));
    files = fresh;
    return work;
  }

  @Override
  public void close() {
    try (finder) {
      forgetFiles();
      forgetChanges(location -> inDoubt);
    }
  }

  /** Runs a step, again from the start if it meets a file that another engine has since removed. */
  private void resolve(Runnable step) {
    while (true) {
      TableMetadata start = committer.base();
      try {
        step.run();
        return;
      } catch (NotFoundException e) {
        rethrowUnlessMoved(start, e);
      }
    }
  }

  private void rethrowUnlessMoved(TableMetadata start, NotFoundException missing) {
    reload();
    if (Committer.headOf(committer.base()) == Committer.headOf(start)) {
      throw missing;
    }
  }

  private void merge(Workspace work, List<ChangeBatch> batches) {
    try {
      if (batches.isEmpty()) {
        return;
      }
      if (work.layout().isKeyless()) {
        KeylessMerge.run(work, new ChangeLog(batches));
      } else {
        KeyedMerge.run(work, new ChangeLog(batches), finder);
      }
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  /** Loads the table again, and says whether that has undone the files made so far. */
  boolean reload() {
    boolean moved = committer.reload();
    if (moved) {
      committer.reportOutsideChanges();
      forgetFiles();
    }
    return moved;
  }

  private void forgetFiles() {
    files = null;
    prepared = null;
    newFiles.settle(location -> inDoubt);
  }

  private void forgetChanges(Predicate<String> keepFile) {
    clearBuffer();
    if (load != null) {
      load.settle(keepFile);
    }
    load = null;
    replaces = false;
    journal.clear();
  }

  private void clearBuffer() {
    buffer.forEach(ChangeBatch::close);
    buffer.clear();
    bufferedBytes = 0;
  }

  private void requireUnprepared() {
    if (prepared != null) {
      throw new IllegalStateException("The open commit is prepared and takes no more changes");
    }
  }
}
