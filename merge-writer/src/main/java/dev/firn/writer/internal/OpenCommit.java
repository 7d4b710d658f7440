package dev.firn.writer.internal;

import static java.util.Objects.requireNonNull;

import dev.firn.catalog.internal.Bookmark;
import dev.firn.feed.internal.Event;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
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
 * <p>The changes are an optional replacement of the whole table, then what shares have prepared or
 * the batches in the journal, then those in memory. They are kept until the commit lands. The files
 * depend on where old rows lie, so whenever another writer moves the table they are thrown away and
 * made again from the changes.
 */
final class OpenCommit implements AutoCloseable {
  private static final int LARGE_BATCH_ROWS = 8192;

  private final TableOperations operations;
  private final Ground ground;
  private final RescueTracker rescues;
  private final BufferAllocator allocator;
  private final Stamps stamps;
  private final long bufferBytes;
  private final Path spillFolder;
  private final RowFinder finder;
  private final NewFiles newFiles;
  private final String pipeline;

  private boolean replaces;
  private boolean repeatedCopy;
  private @Nullable BulkLoad load;
  private final List<Prepared> shares = new ArrayList<>();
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
      MergeWriter.Settings settings,
      BufferAllocator allocator) {
    this.operations = operations;
    this.ground = ground;
    this.rescues = rescues;
    this.allocator = allocator;
    this.stamps =
        new Stamps(ground.properties(), rescues.layout().shape().schema(), settings.pipeline());
    this.spillFolder = settings.cacheFolder();
    this.bufferBytes = settings.bufferBytes();
    this.finder = new RowFinder(settings.cacheFolder().resolve(ground.base().uuid()));
    this.journal = new Journal(settings.cacheFolder());
    this.newFiles = newFiles();
    this.pipeline = settings.pipeline();
  }

  NewFiles newFiles() {
    return new NewFiles(operations, ground.base());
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
        newFiles().writtenBy(writerOfNewRows()),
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
      lookAhead(batch);
    }
  }

  void note(Origin origin) {
    stamps.note(origin);
  }

  /** Says that inserts from now on may repeat rows that the pipeline has stored. */
  void repeatCopy() {
    repeatedCopy = true;
  }

  /** The files that are known to hold this pipeline's rows and no other's. */
  TableFiles ownFiles(Workspace work) {
    boolean alone = otherPipelines().isEmpty();
    String writer = NewFiles.writerId(pipeline);
    return work.files().subset(file -> alone || NewFiles.writerOf(file.location()).equals(writer));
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
  void gather(List<Prepared> more) {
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

  /**
   * One attempt to commit a compaction, which leaves the changes in memory alone. Returns false if
   * it was refused.
   */
  boolean tryCommit(Replacement compaction, AtomicBoolean applied) throws Committer.Unknown {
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
      Optional.ofNullable(deletedKeys).ifPresent(DeletedKeys::clear);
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

  /** Even this writer's job may have moved it: another share merges files of deleted keys away. */
  private void rethrowUnlessMoved(long start, NotFoundException missing) {
    reload();
    if (Committer.headOf(ground.base()) == start && start == headAtRead) {
      throw missing;
    }
    forgetFiles();
  }

  private void merge(Workspace work, List<ChangeBatch> batches) {
    if (batches.isEmpty()) {
      return;
    }
    sequence = sequence == 0 ? ground.nextSequence() : sequence;
    batches.forEach(batch -> stamps.number(batch, sequence));
    int from = 0;
    for (int i = 0; deletedKeys != null && i < batches.size(); i++) {
      if (batches.get(i).role() == ChangeBatch.Role.FRESH_START) {
        merge(work, new ChangeLog(batches.subList(from, i)));
        deletedKeys.clear();
        from = i + 1;
      }
    }
    merge(work, new ChangeLog(batches.subList(from, batches.size())));
  }

  private void merge(Workspace work, ChangeLog log) {
    try {
      int[] removed =
          work.layout().isKeyless()
              ? KeylessMerge.run(work, log)
              : KeyedMerge.run(
                  work.writtenBy(writerOfNewRows()), log, finder, deletedKeys, conflicts());
      if (removed.length > 0 && ground.wantsRemovedKeys()) {
        Workspace narrow = work.with(work.layout().keyAnd(List.of()), new TableFiles(), "-removed");
        removedKeys.addAll(KeyFiles.write(narrow, work.layout(), log, removed, null));
      }
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  /** A row that has merged the columns of several pipelines is no one pipeline's. */
  private String writerOfNewRows() {
    return layout().nullKeepsValue() ? "" : NewFiles.writerId(pipeline);
  }

  private @Nullable KeyConflicts conflicts() {
    List<String> others = otherPipelines();
    return others.isEmpty() || layout().nullKeepsValue()
        ? null
        : new KeyConflicts(NewFiles.writerId(pipeline), others, repeatedCopy);
  }

  private List<String> otherPipelines() {
    return Bookmark.pipelines(ground.base().properties()).stream()
        .filter(name -> !name.equals(pipeline))
        .toList();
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
