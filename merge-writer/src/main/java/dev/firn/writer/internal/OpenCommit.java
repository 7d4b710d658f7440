package dev.firn.writer.internal;

import static java.util.Objects.requireNonNull;

import dev.firn.feed.internal.Event;
import dev.firn.writer.internal.CommitRetryLoop.UnknownOutcomeException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.function.Predicate;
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
 * <p>The changes are an optional replacement of the whole table, then what shares have prepared or
 * the batches in the journal, then those in memory. They are kept until the commit lands. The files
 * depend on where old rows lie, so whenever another writer moves the table they are thrown away and
 * made again from the changes.
 */
final class OpenCommit implements AutoCloseable {
  private static final int LARGE_BATCH_ROWS = 8192;

  /** Files that another process has written, to be committed here. */
  interface PreparedFiles {
    void applyTo(
        Workspace work, RowFinder finder, @Nullable DeletedKeys deletedKeys, TableMetadata table);
  }

  private final TableOperations operations;
  private final Ground ground;
  private final RescueTracker rescues;
  private final BufferAllocator allocator;
  private final Stamps stamps;
  private final long bufferBytes;
  private final Path spillFolder;
  private final RowFinder finder;
  private final NewFiles newFiles;
  private final ChangeMerger merger;

  private boolean replaces;

  private @Nullable BulkLoad load;
  private final List<PreparedFiles> shares = new ArrayList<>();
  private final Journal journal;
  private final List<ChangeBatch> buffer = new ArrayList<>();
  private long bufferedBytes;

  /** Null until needed, and whenever they must be made again. */
  private @Nullable TableFiles files;

  /** The snapshot that they were last made from. */
  private long headAtRead;

  /** Made along with the files, for a table with versions. */
  private @Nullable DeletedKeys deletedKeys;

  /** Made along with the files, if the ground wants them: the keys that are left without a row. */
  private final List<DataFile> removedKeys = new ArrayList<>();

  private final Tally tally = new Tally();
  private @Nullable Map<String, DeleteFile> prepared;

  /** What the rows in those files are numbered with; 0 while there are none. */
  private long sequence;

  /** Whether a snapshot may have the new files. An {@link Error} can strike at any point. */
  private boolean inDoubt;

  OpenCommit(
      TableOperations operations,
      Ground ground,
      RescueTracker rescues,
      String pipeline,
      Path cacheFolder,
      long bufferBytes,
      BufferAllocator allocator) {
    this.operations = operations;
    this.ground = ground;
    this.rescues = rescues;
    this.allocator = allocator;
    this.stamps = new Stamps(ground.properties(), rescues.layout().shape().schema(), pipeline);
    this.spillFolder = cacheFolder;
    this.bufferBytes = bufferBytes;
    this.finder = new RowFinder(cacheFolder.resolve(ground.base().uuid()));
    this.journal = new Journal(cacheFolder);
    this.newFiles = newFiles();
    this.merger = new ChangeMerger(pipeline, finder, ground::base, ground.wantsRemovedKeys());
  }

  NewFiles newFiles() {
    return new NewFiles(operations, ground.base());
  }

  ChangeMerger merger() {
    return merger;
  }

  RowFinder finder() {
    return finder;
  }

  Layout layout() {
    return rescues.layout();
  }

  BulkLoad newLoad(List<DataFile> staged) {
    long number = ground.nextSequence();
    return new BulkLoad(
        rescues,
        batch -> {
          stamps.fill(batch, null);
          stamps.number(batch, number);
        },
        newFiles().writtenBy(merger.writerOfNewRows(layout())),
        allocator,
        staged);
  }

  boolean isEmpty() {
    return !hasFiles() && buffer.isEmpty();
  }

  /** Whether the table's files, as this has them, differ from the committed ones. */
  boolean hasFiles() {
    return replaces || load != null || !shares.isEmpty() || !journal.isEmpty() || prepared != null;
  }

  long bufferedBytes() {
    return bufferedBytes;
  }

  /**
   * @param marker the event of the batch's rows, if they are no changes
   */
  void add(ChangeBatch batch, @Nullable Event marker) {
    if (batch.size() == 0 && batch.role() != ChangeBatch.Role.FRESH_START) {
      batch.close();
      return;
    }
    buffer.add(batch);
    requireUnprepared();
    stamps.fill(batch, marker);
    batch.seal();
    rescues.note(batch);
    bufferedBytes += batch.bytes();
    if (batch.size() >= LARGE_BATCH_ROWS
        && buffer.size() == 1
        && !hasFiles()
        && !layout().isKeyless()) {
      // A large commit takes the source a while to send. A cold index is best filled in that time.
      resolve(work -> finder.locate(work, new ChangeLog(List.of(batch))));
    }
  }

  void note(Origin origin) {
    stamps.note(origin);
  }

  /** Adds a load's rows to those that the table has. */
  void append(BulkLoad newLoad) {
    requireUnprepared();
    if (load != null) {
      throw new IllegalStateException("The open commit has a load already");
    }
    forgetFiles();
    load = newLoad;
  }

  /** Adds what the writers of shares have prepared, each writer's in its order. */
  void gather(List<? extends PreparedFiles> more) {
    requireUnprepared();
    shares.addAll(more);
    TableFiles known = files;
    if (known != null) {
      files = null;
      try {
        more.forEach(share -> share.applyTo(workspace(known), finder, deletedKeys, ground.base()));
        finder.reconcile(known);
        files = known;
      } catch (NotFoundException e) {
        // Another engine has moved on, which the next pass finds out.
        forgetFiles();
      }
    }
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
        work -> {
          merge(work, buffer);
          journal.append(buffer);
          return true;
        });
    clearBuffer();
  }

  void prepare() {
    if (prepared == null) {
      prepared =
          resolve(
              work -> {
                merge(work, buffer);
                TableMetadata table = work.layout().applyTo(ground.base());
                if (work.layout().copiesOnWrite()) {
                  CopyOnWrite.apply(work, table, spillFolder);
                }
                return DeleteFiles.write(work, table);
              });
    }
  }

  /**
   * Runs a pass over the table as the changes so far leave it. If another engine takes files away
   * under it, the pass starts again, and then sees the changes that it has added itself.
   */
  <T> T query(Function<Workspace, T> pass) {
    return again(
        () -> {
          spill();
          return pass.apply(workspace());
        });
  }

  /** The same for a pass without a result. */
  void scan(Consumer<Workspace> pass) {
    query(
        work -> {
          pass.accept(work);
          return true;
        });
  }

  /** Commits the changes. If another writer commits first, they are merged again. */
  void commit(Commit commit) {
    CommitRetryLoop.run(ground.name(), () -> tryCommit(commit));
  }

  /**
   * Commits a compaction, and leaves the changes in memory alone. Returns false if the table has
   * changed too much for it.
   */
  boolean commit(Replacement compaction) {
    AtomicBoolean applied = new AtomicBoolean();
    CommitRetryLoop.run(ground.name(), () -> tryCommit(compaction, applied));
    return applied.get();
  }

  private boolean tryCommit(Commit commit) throws UnknownOutcomeException {
    reload();
    prepare();
    Workspace work = workspace();
    Map<String, DeleteFile> deletes = requireNonNull(prepared);
    Merged merged = new Merged(work, deletes, replaces, deletedKeys, removedKeys);
    Set<String> used = merged.used();
    Map<String, String> summary = new HashMap<>(stamps.toSummary());
    summary.putAll(tally.toSummary());
    summary.putAll(commit.summary());
    Map<String, String> properties = new HashMap<>(rescues.toProperties(replaces));
    properties.putAll(
        stamps.toProperties(sequence > 0 || load == null ? sequence : ground.nextSequence()));
    properties.putAll(commit.properties());
    boolean replaced = replaces;
    inDoubt = true;
    try {
      if (!ground.commit(
          merged,
          new Commit(commit.kind(), commit.position(), commit.state(), summary, properties))) {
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
    stamps.committed();
    prepared = null;
    sequence = 0;
    committed(work, deletes);
    removedKeys.clear();
    tally.report(ground.name());
    tally.clear();
    return true;
  }

  private boolean tryCommit(Replacement compaction, AtomicBoolean applied)
      throws UnknownOutcomeException {
    reload();
    applied.set(resolve(compaction::applyTo));
    if (!applied.get()) {
      return true;
    }
    Workspace work = workspace();
    // Until the catalog has agreed, these are not the table's files.
    files = null;
    if (work.layout().copiesOnWrite()
        && work.files().live().stream().anyMatch(LiveFile::hasNewDeletes)) {
      applied.set(false);
      return true;
    }
    Map<String, DeleteFile> deletes = DeleteFiles.write(work, ground.base());
    Set<String> used = work.files().used(deletes);
    inDoubt = true;
    compaction.inDoubt(true);
    boolean landed = ground.commitRewrite(work, deletes, compaction.summary());
    newFiles.settle(location -> landed && used.contains(location));
    if (landed) {
      compaction.landed(used);
      files = work.files();
      committed(work, deletes);
    }
    inDoubt = false;
    compaction.inDoubt(false);
    return landed;
  }

  private void committed(Workspace work, Map<String, DeleteFile> deletes) {
    work.files().committed(deletes, ground.base().lastSequenceNumber());
    finder.committed(work.files());
  }

  /** The table as the replacement and the journal leave it. */
  private Workspace workspace() {
    if (files != null) {
      return workspace(files);
    }
    headAtRead = Committer.headOf(ground.base());
    Workspace work = workspace(new TableFiles());
    Table table = new Draft(operations, layout().applyTo(ground.base())).table(ground.name());
    TableShape.Versioning versioning = layout().shape().versioning();
    if (versioning != null) {
      DeletedKeysBranch branch = new DeletedKeysBranch(ground.base(), operations.io());
      deletedKeys = new DeletedKeys(branch.filesFor(layout()), versioning.window(), spillFolder);
    }
    ground.read(table, work, finder, deletedKeys);
    if (replaces) {
      work.files().live().forEach(work.files()::remove);
      if (deletedKeys != null) {
        deletedKeys.clear();
      }
    }
    work.files().live().stream()
        .map(file -> file.file().specId())
        .distinct()
        .forEach(specId -> PartitionSpecs.requireSources(table, specId));
    if (load != null) {
      load.files().forEach(work.files()::add);
    }
    tally.clear();
    shares.forEach(share -> share.applyTo(work, finder, deletedKeys, ground.base()));
    finder.reconcile(work.files());
    journal.replay(layout(), allocator, bufferBytes, batches -> merge(work, batches));
    files = work.files();
    return work;
  }

  private Workspace workspace(TableFiles of) {
    return new Workspace(layout(), of, newFiles, operations.io(), allocator, tally);
  }

  @Override
  public void close() {
    try (finder;
        ground) {
      forgetFiles();
      forgetChanges(location -> inDoubt);
    }
  }

  /** Runs a step, again from the start if it meets a file that another engine has since removed. */
  <T> T resolve(Function<Workspace, T> step) {
    return again(() -> step.apply(workspace()));
  }

  private <T> T again(Supplier<T> step) {
    while (true) {
      long start = Committer.headOf(ground.base());
      try {
        return step.get();
      } catch (NotFoundException e) {
        rethrowUnlessMoved(start, e);
      }
    }
  }

  /** Even this writer's job may have moved it: another share merges files of deleted keys away. */
  private void rethrowUnlessMoved(long start, NotFoundException missing) {
    reload();
    if (Committer.headOf(ground.base()) == start && start == headAtRead) {
      throw missing;
    }
    forgetFiles();
  }

  private void merge(Workspace work, List<ChangeBatch> batches) {
    if (!batches.isEmpty()) {
      sequence = sequence == 0 ? ground.nextSequence() : sequence;
      batches.forEach(batch -> stamps.number(batch, sequence));
      removedKeys.addAll(merger.merge(work, batches, deletedKeys));
    }
  }

  /** Loads the table again, and says whether that has undone the files made so far. */
  boolean reload() {
    boolean moved = ground.reload();
    if (moved) {
      forgetFiles();
    }
    return moved;
  }

  private void forgetFiles() {
    files = null;
    sequence = 0;
    prepared = null;
    removedKeys.clear();
    newFiles.settle(location -> inDoubt);
  }

  private void forgetChanges(Predicate<String> keepFile) {
    clearBuffer();
    if (load != null) {
      load.settle(keepFile);
    }
    load = null;
    replaces = false;
    shares.clear();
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
