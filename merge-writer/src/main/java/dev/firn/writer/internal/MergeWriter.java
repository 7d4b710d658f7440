package dev.firn.writer.internal;

import dev.firn.catalog.internal.Bookmark;
import dev.firn.catalog.internal.TableNames;
import dev.firn.feed.internal.Event;
import dev.firn.writer.internal.index.KeyIndex;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Path;
import java.util.List;
import java.util.Optional;
import java.util.OptionalLong;
import java.util.Set;
import java.util.function.Function;
import java.util.function.IntPredicate;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.vector.FieldVector;
import org.apache.iceberg.DataFile;
import org.apache.iceberg.HasTableOperations;
import org.apache.iceberg.Snapshot;
import org.apache.iceberg.Table;
import org.apache.iceberg.TableMetadata;
import org.apache.iceberg.TableOperations;
import org.jspecify.annotations.Nullable;

/**
 * Keeps one Iceberg table equal to a stream of changes, without equality deletes.
 *
 * <p>{@link #apply} batches in log order, then {@link #commit}: readers see all of them or none. A
 * commit may span any number of batches. What does not fit in memory is merged early into files
 * that no snapshot has yet, and later batches see those rows too. After any exception, close the
 * writer; that drops what was not committed. Not thread-safe, apart from {@link #newBatch} and
 * {@link BulkLoad}.
 */
public final class MergeWriter implements AutoCloseable {

  /**
   * What a writer needs besides its table.
   *
   * @param pipeline the name under which positions are stored
   * @param cacheFolder where to keep key indexes and large open commits; safe to delete
   * @param bufferBytes how much of an open commit to hold in memory
   */
  public record Settings(String pipeline, Path cacheFolder, long bufferBytes) {}

  private final Settings settings;
  private final BufferAllocator allocator;
  private final Committer committer;
  private final RescueTracker rescues;
  private final OpenCommit open;
  private final Upkeep upkeep;

  /**
   * @param share what it builds on, if that is not the whole table
   */
  MergeWriter(
      Table table,
      TableShape shape,
      Settings settings,
      BufferAllocator allocator,
      @Nullable Ground share) {
    TableOperations operations = ((HasTableOperations) table).operations();
    String name = TableNames.of(table);
    this.settings = settings;
    this.allocator = allocator;
    this.committer = new Committer(operations, name, settings.pipeline());
    if (committer.base().formatVersion() < 2) {
      throw new IllegalArgumentException(name + " has format version 1, which has no row deletes");
    }
    this.rescues = new RescueTracker(name, committer.base(), shape);
    Ground ground = share != null ? share : new WholeTable(operations, committer);
    this.open =
        new OpenCommit(
            operations,
            ground,
            rescues,
            settings.pipeline(),
            settings.cacheFolder(),
            settings.bufferBytes(),
            allocator);
    this.upkeep = new Upkeep(ground, committer, open, settings.cacheFolder());
  }

  /**
   * Opens a writer on the table as it was last loaded. The table object is the writer's from now.
   */
  public static MergeWriter open(
      Table table, TableShape shape, Settings settings, BufferAllocator allocator) {
    return new MergeWriter(table, shape, settings, allocator, null);
  }

  /** The ids of the fields that have had a value rescued since the table was last replaced. */
  public static Set<Integer> rescuedFields(Table table) {
    return RescueTracker.read(table.properties());
  }

  /** What a pipeline noted with the load that it has staged in a table, if it has. */
  public static Optional<String> stagedNote(Table table, String pipeline) {
    return new Stage(pipeline).note(((HasTableOperations) table).operations().current());
  }

  /** Removes a table's key index from a cache folder. No writer may be using it. */
  public static void deleteIndex(Table table, Path cacheFolder) {
    try {
      KeyIndex.delete(cacheFolder.resolve(table.uuid().toString()));
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  /** The position of this pipeline's last commit to the table. */
  public Optional<String> position() {
    return committer.bookmark().map(Bookmark::position);
  }

  /** The table's current snapshot, as far as this writer has seen. */
  public OptionalLong snapshotId() {
    Snapshot snapshot = committer.base().currentSnapshot();
    return snapshot == null ? OptionalLong.empty() : OptionalLong.of(snapshot.snapshotId());
  }

  public ChangeBatch newBatch() {
    return new ChangeBatch(rescues.layout().fields(), allocator);
  }

  /** Adds changes to the open commit. The batch is the writer's from now on. */
  public void apply(ChangeBatch batch) {
    open.add(batch, null);
    if (open.bufferedBytes() > settings.bufferBytes()) {
      spill();
    }
  }

  /** Has the next commit make room for rescued values of some fields, which others will write. */
  public void expectRescued(Set<Integer> fieldIds) {
    rescues.note(fieldIds.stream().mapToInt(rescues.layout()::column));
  }

  /** Lets inserts replace those rows of a shared table whose writer is not known. */
  public void expectRepeatedInserts() {
    open.merger().expectRepeatedInserts();
  }

  /**
   * Starts a repeated copy into a table that pipelines share. It deletes the rows that are known to
   * be this pipeline's, and the inserts that follow may replace those whose writer is not known.
   * Where pipelines merge their columns, no row is one pipeline's, so all stay.
   */
  public void replaceOwnRows() {
    expectRepeatedInserts();
    if (!rescues.layout().nullKeepsValue()) {
      open.scan(
          work ->
              new LiveRows(
                      work.with(work.layout(), open.merger().ownFiles(work.files()), ""), List.of())
                  .delete(
                      unused -> row -> true,
                      () -> newBatch().as(ChangeBatch.Role.SWEEP),
                      this::apply));
    }
  }

  /** Deletes every row, those of the open commit included. A table of events notes it instead. */
  public void truncate() {
    empty(null);
  }

  /** The same, as the work of a source transaction. */
  public void truncate(Origin origin) {
    open.note(origin);
    empty(origin);
  }

  /** Notes in a table of events that some are missing here. */
  public void markGap() {
    mark(Event.GAP, null);
  }

  /**
   * Deletes the rows that a test picks. The test sees a vector for each of the fields and last the
   * rescued values, a batch at a time. This reads those columns of the whole table.
   */
  public void deleteWhere(List<Integer> fieldIds, Function<List<FieldVector>, IntPredicate> test) {
    delete(fieldIds, test, null);
  }

  /**
   * Passes some columns of the rows that have a batch's keys, as the open commit leaves them. The
   * batch stays the caller's.
   */
  public void lookUp(ChangeBatch keys, List<Integer> batchColumns, RowLookup.Receiver receiver) {
    keys.seal();
    open.scan(work -> RowLookup.run(work, open.finder(), keys, batchColumns, receiver));
  }

  /** Starts a digest of the key and some more fields, to be given to {@link #holds}. */
  public RowDigest newDigest(List<Integer> fieldIds) {
    return new RowDigest(rescues.layout(), fieldIds);
  }

  /** Whether the table, with the open commit, has exactly the digest's rows. Reads its columns. */
  public boolean holds(RowDigest expected) {
    return open.query(
        work -> {
          RowDigest actual = newDigest(expected.fieldIds());
          new LiveRows(work, expected.fieldIds()).forEach(actual::add);
          return actual.sameRows(expected);
        });
  }

  /** Starts writing a new content for the table, to be given to {@link #replaceWith}. */
  public BulkLoad newLoad() {
    return open.newLoad(List.of());
  }

  /** Goes on with the staged load, which must have been written for the same shape. */
  public BulkLoad resumeLoad() {
    rescues.resume();
    return open.newLoad(committer.stagedFiles());
  }

  /**
   * Keeps the load's finished parts in the table, out of readers' sight, until the next commit
   * takes or drops them. The commit's state is the note that {@link #stagedNote} returns. If this
   * fails, the parts go with the next call.
   *
   * @return false if the load needs a partitioning that the table cannot take before it is whole
   */
  public boolean stage(BulkLoad load, Commit commit) {
    TableMetadata table = committer.base();
    if (table.currentSnapshot() != null && table.spec(rescues.layout().spec().specId()) == null) {
      return false;
    }
    List<DataFile> files = load.handToStage();
    CommitRetryLoop.run(
        committer.name(),
        () -> {
          open.reload();
          return committer.stage(rescues.layout(), files, commit, rescues.toStagedProperties());
        });
    load.confirmStaged(files);
    return true;
  }

  /** Drops the staged load, if there is one. */
  public void discardStage() {
    if (new Stage(settings.pipeline()).note(committer.base()).isPresent()) {
      CommitRetryLoop.run(
          committer.name(),
          () -> {
            open.reload();
            return committer.discardStage();
          });
    }
  }

  /** Makes the load's rows the table's only ones, from the next commit on. */
  public void replaceWith(BulkLoad load) {
    load.take();
    open.replace(load);
  }

  /** Adds the load's rows to a table of events, from the next commit on. */
  public void append(BulkLoad load) {
    if (!rescues.layout().isEventLog()) {
      throw new IllegalStateException(
          "Only a table of events takes rows without looking for their keys");
    }
    open.append(load);
    load.take();
  }

  public Upkeep upkeep() {
    return upkeep;
  }

  /** Whether another engine has changed rows since this pipeline's last commit. */
  public boolean isChangedOutside() {
    return committer.isChangedOutside();
  }

  public boolean hasChanges() {
    return !open.isEmpty();
  }

  public long bufferedBytes() {
    return open.bufferedBytes();
  }

  /** Frees the memory that the open commit holds, by merging it into files now. */
  public void spill() {
    open.spill();
  }

  /** Writes every file of the open commit. No changes may follow until it is committed. */
  public void prepare() {
    open.prepare();
  }

  /**
   * Commits the open changes together with their position, preparing them first if need be. If
   * another engine has rewritten the table in the meantime, the changes are merged again.
   */
  public void commit(Commit commit) {
    open.commit(commit);
  }

  @Override
  public void close() {
    open.close();
  }

  OpenCommit openCommit() {
    return open;
  }

  Committer committer() {
    return committer;
  }

  private void empty(@Nullable Origin origin) {
    if (rescues.layout().isEventLog()) {
      mark(Event.TRUNCATE, origin);
    } else if (rescues.layout().deletedColumn() >= 0) {
      delete(List.of(), unused -> row -> true, origin);
      if (rescues.layout().shape().versioning() != null) {
        open.add(newBatch().as(ChangeBatch.Role.FRESH_START), null);
      }
    } else {
      open.replace(null);
    }
  }

  private void delete(
      List<Integer> fieldIds,
      Function<List<FieldVector>, IntPredicate> test,
      @Nullable Origin origin) {
    open.scan(
        work ->
            new LiveRows(work, fieldIds)
                .delete(test, () -> newBatch(origin).as(ChangeBatch.Role.SWEEP), this::apply));
  }

  private void mark(Event marker, @Nullable Origin origin) {
    if (!rescues.layout().isEventLog()) {
      throw new IllegalStateException("Only a table of events has markers");
    }
    ChangeBatch batch = newBatch(origin);
    batch.endRow(ChangeBatch.Operation.INSERT);
    open.add(batch, marker);
  }

  private ChangeBatch newBatch(@Nullable Origin origin) {
    ChangeBatch batch = newBatch();
    if (origin != null) {
      batch.origin(origin);
    }
    return batch;
  }
}
