package dev.firn.writer.internal;

import static java.util.Objects.requireNonNull;

import dev.firn.feed.internal.Event;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.atomic.AtomicBoolean;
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
 * <p>The changes are an optional replacement of the whole table, then the batches in the journal,
 * then those in memory. They are kept until the commit lands. The files depend on where old rows
 * lie, so whenever another writer moves the table they are thrown away and made again from the
 * changes.
 */
final class OpenCommit implements AutoCloseable {
  private static final int LARGE_BATCH_ROWS = 8192;

  private final TableOperations operations;
  private final Committer committer;
  private final RescueTracker rescues;
  private final BufferAllocator allocator;
  private final Stamps stamps;
  private final long bufferBytes;
  private final Path spillFolder;
  private final RowFinder finder;
  private final NewFiles newFiles;
  private final RetiredFiles retired;

  private boolean replaces;
  private @Nullable BulkLoad load;
  private final Journal journal;
  private final List<ChangeBatch> buffer = new ArrayList<>();
  private long bufferedBytes;

  /** Null until needed, and whenever they must be made again. */
  private @Nullable TableFiles files;

  /** Made along with the files, for a table with versions. */
  private @Nullable DeletedKeys deletedKeys;

  private final Tally tally = new Tally();
  private @Nullable Map<String, DeleteFile> prepared;

  /** What the rows in those files are numbered with; 0 while there are none. */
  private long sequence;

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
    this.stamps =
        new Stamps(committer.base(), rescues.layout().shape().schema(), settings.pipeline());
    this.spillFolder = settings.cacheFolder();
    this.bufferBytes = settings.bufferBytes();
    this.finder = new RowFinder(settings.cacheFolder().resolve(committer.base().uuid()));
    this.journal = new Journal(settings.cacheFolder());
    this.newFiles = newFiles();
    this.retired = new RetiredFiles(operations.io());
  }

  NewFiles newFiles() {
    return new NewFiles(operations, committer.base());
  }

  Layout layout() {
    return rescues.layout();
  }

  BulkLoad newLoad(List<DataFile> staged) {
    long number = nextSequence();
    return new BulkLoad(
        rescues,
        batch -> {
          stamps.fill(batch, null);
          stamps.number(batch, number);
        },
        newFiles(),
        allocator,
        staged);
  }

  boolean isEmpty() {
    return !hasFiles() && buffer.isEmpty();
  }

  /** Whether the table's files, as this has them, differ from the committed ones. */
  boolean hasFiles() {
    return replaces || load != null || !journal.isEmpty() || prepared != null;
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
      lookAhead(batch);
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
                TableMetadata table = work.layout().applyTo(committer.base());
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
  <T> T scan(Function<Workspace, T> pass) {
    return again(
        () -> {
          spill();
          return pass.apply(workspace());
        });
  }

  /** One attempt to commit. Returns false if it was refused. */
  boolean tryCommit(Commit commit) throws Committer.Unknown {
    reload();
    prepare();
    Workspace work = workspace();
    Map<String, DeleteFile> deletes = requireNonNull(prepared);
    DeletedKeysBranch branch = new DeletedKeysBranch(committer.base(), operations.io());
    List<DataFile> remembered = deletedKeys == null ? List.of() : deletedKeys.files();
    TableMetadata start = withDeletedKeys(branch, remembered, commit);
    List<String> superseded =
        DeletedKeysBranch.headOf(start) == DeletedKeysBranch.headOf(committer.base())
            ? List.of()
            : branch.references();
    Set<String> used = new HashSet<>(work.files().used(deletes));
    used.addAll(DeletedKeysBranch.locations(remembered));
    Map<String, String> summary = new HashMap<>(stamps.toSummary());
    summary.putAll(tally.toSummary());
    Map<String, String> properties = new HashMap<>(rescues.toProperties(replaces));
    properties.putAll(stamps.toProperties());
    boolean replaced = replaces;
    inDoubt = true;
    try {
      if (!committer.commit(start, work, deletes, commit, summary, properties)) {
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
    retired.add(superseded.stream().filter(file -> !used.contains(file)));
    tally.report(committer.name());
    tally.clear();
    return true;
  }

  /** The last load with the layout, and with the deletes that it is to remember. */
  private TableMetadata withDeletedKeys(
      DeletedKeysBranch branch, List<DataFile> remembered, Commit commit) {
    TableMetadata table = layout().applyTo(committer.base());
    if (deletedKeys == null) {
      return replaces || branch.isObsolete(table.schema()) ? branch.dropFrom(table) : table;
    }
    return branch.replaceIn(
        new Draft(operations, table),
        layout(),
        remembered,
        deletedKeys.untilMillis(),
        append -> Committer.label(append, committer.pipeline(), commit));
  }

  /**
   * One attempt to commit a compaction, which leaves the changes in memory alone. Returns false if
   * it was refused.
   */
  boolean tryCommit(Compaction compaction, AtomicBoolean applied) throws Committer.Unknown {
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
    Map<String, DeleteFile> deletes = DeleteFiles.write(work, committer.base());
    Set<String> used = work.files().used(deletes);
    inDoubt = true;
    compaction.inDoubt(true);
    boolean landed = committer.commitRewrite(work, deletes);
    newFiles.settle(location -> landed && used.contains(location));
    if (landed) {
      compaction.newFiles().settle(used::contains);
      files = work.files();
      committed(work, deletes);
    }
    inDoubt = false;
    compaction.inDoubt(false);
    return landed;
  }

  private void committed(Workspace work, Map<String, DeleteFile> deletes) {
    work.files().committed(deletes, committer.base().lastSequenceNumber());
    finder.committed(work.files());
  }

  /** More than the number of any row that the table has ever had. */
  private long nextSequence() {
    return committer.base().lastSequenceNumber() + 1;
  }

  /** The table as the replacement and the journal leave it. */
  private Workspace workspace() {
    Layout layout = rescues.layout();
    if (files != null) {
      return new Workspace(layout, files, newFiles, operations.io(), allocator, tally);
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
    tally.clear();
    TableShape.Versioning versioning = layout.shape().versioning();
    if (versioning != null) {
      DeletedKeysBranch branch = new DeletedKeysBranch(committer.base(), operations.io());
      deletedKeys =
          new DeletedKeys(
              replaces ? List.of() : branch.filesFor(layout), versioning.window(), spillFolder);
    }
    Workspace work = new Workspace(layout, fresh, newFiles, operations.io(), allocator, tally);
    journal.replay(layout, allocator, bufferBytes, batches -> merge(work, batches));
    files = fresh;
    return work;
  }

  @Override
  public void close() {
    try (finder;
        retired) {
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
      TableMetadata start = committer.base();
      try {
        return step.get();
      } catch (NotFoundException e) {
        rethrowUnlessMoved(start, e);
      }
    }
  }

  /** A large commit takes the source a while to send. A cold index is best filled in that time. */
  private void lookAhead(ChangeBatch first) {
    resolve(
        work -> {
          try {
            KeyedMerge.lookAhead(work, first, finder);
            return true;
          } catch (IOException e) {
            throw new UncheckedIOException(e);
          }
        });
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
      sequence = sequence == 0 ? nextSequence() : sequence;
      batches.forEach(batch -> stamps.number(batch, sequence));
      if (work.layout().isKeyless()) {
        KeylessMerge.run(work, new ChangeLog(batches));
      } else {
        int from = 0;
        for (int i = 0; deletedKeys != null && i < batches.size(); i++) {
          if (batches.get(i).role() == ChangeBatch.Role.FRESH_START) {
            KeyedMerge.run(work, new ChangeLog(batches.subList(from, i)), finder, deletedKeys);
            deletedKeys.clear();
            from = i + 1;
          }
        }
        KeyedMerge.run(
            work, new ChangeLog(batches.subList(from, batches.size())), finder, deletedKeys);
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
    sequence = 0;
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
