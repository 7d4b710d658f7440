package dev.firn.writer;

import dev.firn.catalog.table.CommittedPosition;
import dev.firn.catalog.table.TableNames;
import dev.firn.catalog.transaction.CatalogTransactions;
import dev.firn.catalog.transaction.StagedChange;
import dev.firn.catalog.transaction.TransactionResult;
import dev.firn.columnar.batch.ChangeBatch;
import dev.firn.columnar.batch.ChangeBatch.Operation;
import dev.firn.columnar.batch.ChangeBatch.Role;
import dev.firn.columnar.batch.ChangeOrigin;
import dev.firn.columnar.batch.RowEventType;
import dev.firn.writer.index.KeyIndex;
import dev.firn.writer.internal.commit.CatalogCommitTarget;
import dev.firn.writer.internal.commit.CommitTarget;
import dev.firn.writer.internal.commit.PendingCommit;
import dev.firn.writer.internal.commit.PendingCounts;
import dev.firn.writer.internal.commit.StagingBranch;
import dev.firn.writer.internal.commit.TableCommitter;
import dev.firn.writer.internal.files.MergeContext;
import dev.firn.writer.internal.files.RescueTracker;
import dev.firn.writer.internal.files.RowReuse;
import dev.firn.writer.internal.files.SpoolingFileIO;
import dev.firn.writer.internal.files.WriteLayout;
import dev.firn.writer.internal.merge.LiveRowScan;
import dev.firn.writer.internal.recordindex.RecordIndex;
import dev.firn.writer.maintenance.TableMaintenance;
import dev.firn.writer.spec.CommitInfo;
import dev.firn.writer.spec.TableSpec;
import dev.firn.writer.spec.WriterSettings;
import dev.firn.writer.table.BulkLoad;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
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
import org.apache.iceberg.catalog.TableIdentifier;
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

  private final WriterSettings settings;
  private final BufferAllocator allocator;
  private final TableCommitter committer;
  private final RescueTracker rescueTracker;
  private final PendingCommit pending;
  private final PendingCounts counts;
  private final TableMaintenance maintenance;
  private final boolean ownsAllBuckets;

  /**
   * Opens a writer that may own only some of the table's buckets.
   *
   * @param buckets the buckets that it writes, or null for the whole table
   */
  public MergeWriter(
      Table table,
      TableSpec spec,
      WriterSettings settings,
      BufferAllocator allocator,
      @Nullable CommitTarget buckets) {
    TableOperations operations = ((HasTableOperations) table).operations();
    String name = TableNames.of(table);
    this.settings = settings;
    this.allocator = allocator;
    this.ownsAllBuckets = buckets == null;
    this.committer = new TableCommitter(operations, name, settings.pipeline());
    if (committer.base().formatVersion() < 2) {
      throw new IllegalArgumentException(name + " has format version 1, which has no row deletes");
    }
    this.rescueTracker = new RescueTracker(name, committer.base(), spec);
    CommitTarget target = buckets != null ? buckets : new CatalogCommitTarget(committer);
    this.pending = new PendingCommit(operations, target, rescueTracker, settings, allocator);
    this.counts = new PendingCounts(committer, settings.pipeline());
    this.maintenance = new TableMaintenance(target, committer, pending, settings.cacheFolder());
  }

  /**
   * Opens a writer on the table as it was last loaded. The table object is the writer's from now.
   */
  public static MergeWriter open(
      Table table, TableSpec spec, WriterSettings settings, BufferAllocator allocator) {
    return new MergeWriter(table, spec, settings, allocator, null);
  }

  /** The ids of the fields that have had a value rescued since the table was last replaced. */
  public static Set<Integer> rescuedFields(Table table) {
    return RescueTracker.storedFieldIds(table.properties());
  }

  /** The state that a pipeline stored with its staged load, if the table has one. */
  public static Optional<String> stagedState(Table table, String pipeline) {
    return new StagingBranch(pipeline).state(((HasTableOperations) table).operations().current());
  }

  /**
   * Removes a table's key index from a cache folder, and the files of its record index from the
   * lake. No writer may be using the folder.
   */
  public static void deleteIndex(Table table, Path cacheFolder) {
    RecordIndex.locations(((HasTableOperations) table).operations().current())
        .forEach(table.io()::deleteFile);
    try {
      KeyIndex.delete(cacheFolder.resolve(table.uuid().toString()));
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  /** The position of this pipeline's last commit to the table. */
  public Optional<String> position() {
    return committer.committedPosition().map(CommittedPosition::position);
  }

  /** The table's current snapshot, as far as this writer has seen. */
  public OptionalLong snapshotId() {
    Snapshot snapshot = committer.base().currentSnapshot();
    return snapshot == null ? OptionalLong.empty() : OptionalLong.of(snapshot.snapshotId());
  }

  /** How long ago the table was last loaded. Expiry loads it again when that is long. */
  public Duration sinceLoaded() {
    return committer.sinceLoaded();
  }

  /** For a table that was loaded some time before this writer was opened. */
  public void setSinceLoaded(Duration age) {
    committer.setSinceLoaded(age);
  }

  public ChangeBatch newBatch() {
    return new ChangeBatch(pending.layout().fields(), allocator);
  }

  /** Adds changes to the pending commit. The batch is the writer's from now on. */
  public void apply(ChangeBatch batch) {
    boolean hasRows = batch.size() > 0;
    pending.add(batch, null);
    if (hasRows) {
      counts.add(batch);
    }
    if (pending.bufferedBytes() > settings.bufferBytes()) {
      spill();
    }
  }

  /**
   * Makes the next commit add the column of rescued values, and record these fields as rescued, so
   * that other writers can store such values.
   */
  public void expectRescued(Set<Integer> fieldIds) {
    rescueTracker.track(fieldIds.stream().mapToInt(pending.layout()::column));
  }

  /** Lets inserts replace those rows of a shared table whose writer is not known. */
  public void expectRepeatedInserts() {
    pending.merger().expectRepeatedInserts();
  }

  /**
   * Starts a repeated copy into a table that pipelines share. It deletes the rows that are known to
   * be this pipeline's, and the inserts that follow may replace those whose writer is not known.
   * Where pipelines merge their columns, no row is one pipeline's, so all stay.
   */
  public void replaceOwnRows() {
    expectRepeatedInserts();
    if (!pending.layout().nullKeepsValue()) {
      pending.scan(
          work ->
              delete(pending.merger().onOwnFiles(work), List.of(), unused -> row -> true, null));
    }
  }

  /**
   * Deletes every row, those of the pending commit included. A table of events gets a truncate
   * event instead.
   */
  public void truncate() {
    removeAllRows(null);
  }

  /** The same, as the work of a source transaction. */
  public void truncate(ChangeOrigin origin) {
    pending.recordSourceTime(origin);
    removeAllRows(origin);
  }

  /** Appends an event that says that some are missing here. Only for a table of events. */
  public void markGap() {
    appendMarker(RowEventType.GAP, null);
  }

  /**
   * Deletes the rows that a test picks. The test sees a vector for each of the fields and last the
   * rescued values, a batch at a time. This reads those columns of the whole table.
   */
  public void deleteWhere(List<Integer> fieldIds, Function<List<FieldVector>, IntPredicate> test) {
    pending.scan(work -> delete(work, fieldIds, test, null));
  }

  /**
   * Passes some columns of the rows that have a batch's keys, as the pending commit leaves them.
   * The batch stays the caller's.
   */
  public void lookUp(ChangeBatch keys, List<Integer> batchColumns, RowLookup.Receiver receiver) {
    keys.seal();
    pending.scan(work -> RowLookup.run(work, pending.locator(), keys, batchColumns, receiver));
  }

  /** Starts a digest of the key and some more fields, to be given to {@link #matchesDigest}. */
  public RowDigest newDigest(List<Integer> fieldIds) {
    return new RowDigest(pending.layout(), fieldIds);
  }

  /**
   * Whether the table, with the pending commit, has exactly the digest's rows. Reads its columns.
   */
  public boolean matchesDigest(RowDigest expected) {
    return pending.query(
        work -> {
          RowDigest actual = newDigest(expected.fieldIds());
          new LiveRowScan(work, expected.fieldIds()).forEach(actual::add);
          return actual.hasSameRows(expected);
        });
  }

  /**
   * Makes the next commit write only what differs: where it would remove a row and add an equal
   * one, the old row stays. Call it before a new copy's first row. Preparing that commit then reads
   * the old and the new rows, which takes long for a large table.
   *
   * <p>It does nothing where the old files have to go, as after a rollback or a change of type.
   *
   * @param heartbeat is called often while the rows are compared, by several threads. It may throw
   *     a {@code CancellationException} to end the commit
   */
  public void keepUnchangedRows(Runnable heartbeat) {
    TableMetadata table = committer.base();
    if (!RowReuse.isPossible(table, pending.layout())
        || committer.committedPosition().isEmpty()
        || hasForeignRows()) {
      return;
    }
    pending.reuseRows(new RowReuse(committer.name(), settings.cacheFolder(), heartbeat));
    pending.io().startSpooling(Long.MAX_VALUE);
  }

  /**
   * Prepares the pending commit, and says whether committing it with a state would change nothing
   * but the table's position.
   */
  public boolean wouldChangeOnlyPosition(String state) {
    pending.reload();
    TableMetadata table = committer.base();
    WriteLayout layout = pending.layout();
    if (!committer.isSettled()
        || !committer.committedPosition().orElseThrow().state().equals(state)
        || !layout.isStoredIn(table)
        || !layout.applyTo(table).properties().equals(table.properties())
        || layout.tableSpec().versioning() != null) {
      return false;
    }
    pending.prepare();
    return pending.withFiles(work -> !work.files().removesAny() && work.files().added().isEmpty());
  }

  /** Starts writing a new content for the table, to be given to {@link #replaceWith}. */
  public BulkLoad newLoad() {
    return counts.attachTo(pending.newLoad(List.of()), pending.layout(), false);
  }

  /** Goes on with the staged load, which must have been written for the same {@link TableSpec}. */
  public BulkLoad resumeLoad() {
    rescueTracker.resume();
    return counts.attachTo(pending.newLoad(committer.stagedFiles()), pending.layout(), true);
  }

  /** False if a load needs a partitioning that the table cannot take before it is whole. */
  public boolean canStage() {
    TableMetadata table = committer.base();
    return table.currentSnapshot() == null
        || table.spec(pending.layout().partitionSpec().specId()) != null;
  }

  /**
   * Keeps the load's finished parts in the table, out of readers' sight, until the next commit
   * takes or drops them. The commit's state is what {@link #stagedState} returns. If this fails,
   * the parts go with the next call.
   *
   * @return false, having done nothing, unless it {@link #canStage}
   */
  public boolean stage(BulkLoad load, CommitInfo commit) {
    if (!canStage()) {
      return false;
    }
    // The later parts will be staged too, so holding them back saves little.
    pending.io().limitSpooling(SpoolingFileIO.SMALL_BYTES);
    List<DataFile> files = load.takeUnstagedFiles();
    pending.io().upload(files.stream().map(DataFile::location).toList());
    CommitInfo staging = counts.stage(load, commit);
    // Until a load is whole, its rescued fields are stored beside those of the rows that it is to
    // replace.
    pending.reloadAndTry(
        () -> committer.stage(pending.layout(), files, staging, rescueTracker.toProperties(false)));
    load.confirmStaged(files);
    return true;
  }

  /** Drops the staged load, if there is one. */
  public void discardStagedLoad() {
    if (new StagingBranch(settings.pipeline()).state(committer.base()).isPresent()) {
      pending.reloadAndTry(committer::discardStagedLoad);
    }
  }

  /** Makes the load's rows the table's only ones, from the next commit on. */
  public void replaceWith(BulkLoad load) {
    load.markTaken();
    pending.replace(load);
    counts.takeFrom(load);
  }

  /** Adds the load's rows to a table of events, from the next commit on. */
  public void append(BulkLoad load) {
    if (!pending.layout().isEventLog()) {
      throw new IllegalStateException(
          "Only a table of events takes rows without looking for their keys");
    }
    pending.append(load);
    counts.takeFrom(load);
    load.markTaken();
  }

  public TableMaintenance maintenance() {
    return maintenance;
  }

  /** Whether another engine has changed rows since this pipeline's last commit. */
  public boolean isChangedOutside() {
    return committer.isChangedOutside();
  }

  public boolean hasChanges() {
    return !pending.isEmpty();
  }

  public long bufferedBytes() {
    return pending.bufferedBytes();
  }

  /** Frees the memory that the pending commit holds, by merging it into files now. */
  public void spill() {
    pending.spill();
  }

  /** Writes every file of the pending commit. No changes may follow until it is committed. */
  public void prepare() {
    pending.prepare();
  }

  /**
   * Commits the pending changes together with their position, preparing them first if need be. If
   * another engine has rewritten the table in the meantime, the changes are merged again.
   */
  public void commit(CommitInfo commit) {
    pending.commit(withForeignRows(commit));
    counts.committed();
  }

  /**
   * Does all of a {@link #commit} but the catalog's swap, unless a commit is staged already. Then
   * {@link #offerStagedCommit} it to a transaction, or call {@link #commit} to send it alone. Until
   * it has landed or is dropped, the writer takes no changes and no maintenance.
   */
  public void stageCommit(CommitInfo commit, CatalogTransactions transactions, TableIdentifier id) {
    pending.stage(withForeignRows(commit), transactions, id);
  }

  /** The snapshot of the staged commit, if there is one. */
  public OptionalLong stagedSnapshotId() {
    return pending.stagedSnapshotId();
  }

  /** The staged commit, for a transaction whose result is to be given to {@link #settle}. */
  public StagedChange offerStagedCommit() {
    return pending.offerStaged();
  }

  /**
   * Says whether the staged commit has landed. If not, it stays staged, unless another writer has
   * changed the table. The changes can then be staged or committed anew.
   */
  public boolean settle(TransactionResult result) {
    boolean landed = pending.settle(result);
    if (landed) {
      counts.committed();
    }
    return landed;
  }

  /** Gives up a commit that is staged or was refused. Its changes stay, and more may follow. */
  public void dropStagedCommit() {
    pending.dropStaged();
  }

  @Override
  public void close() {
    counts.close();
    pending.close();
  }

  public PendingCommit pendingCommit() {
    return pending;
  }

  public TableCommitter committer() {
    return committer;
  }

  private CommitInfo withForeignRows(CommitInfo commit) {
    Map<String, String> properties = new HashMap<>(commit.properties());
    if (commit.kind() == CommitInfo.Kind.COPY) {
      if (committer.base().propertyAsBoolean(foreignRowsProperty(), false)) {
        properties.put(foreignRowsProperty(), "false");
      }
    } else if (ownsAllBuckets && pending.isEmpty() && hasForeignRows()) {
      // After the commit that parks the table, its snapshots no longer show the cause.
      properties.put(foreignRowsProperty(), "true");
    }
    return commit.with(commit.summary(), properties);
  }

  /**
   * Whether another engine has rolled the table back or changed its rows since its last copy. Its
   * files may then have former masks, or sequence numbers that readers of increments have passed.
   */
  private boolean hasForeignRows() {
    return committer.base().propertyAsBoolean(foreignRowsProperty(), false)
        || committer.isRolledBack()
        || committer.isChangedOutside();
  }

  private String foreignRowsProperty() {
    return "firn.pipeline." + settings.pipeline() + ".foreign-rows";
  }

  private void removeAllRows(@Nullable ChangeOrigin origin) {
    if (pending.layout().isEventLog()) {
      appendMarker(RowEventType.TRUNCATE, origin);
    } else if (pending.layout().deletedColumn() >= 0) {
      pending.scan(work -> delete(work, List.of(), unused -> row -> true, origin));
      if (pending.layout().tableSpec().versioning() != null) {
        pending.add(newBatch().withRole(Role.FRESH_START), null);
      }
    } else {
      pending.replace(null);
      counts.takeFrom(null);
    }
  }

  private void delete(
      MergeContext work,
      List<Integer> fieldIds,
      Function<List<FieldVector>, IntPredicate> test,
      @Nullable ChangeOrigin origin) {
    new LiveRowScan(work, fieldIds)
        .delete(test, () -> newBatch(origin).withRole(Role.SWEEP), this::apply);
  }

  private void appendMarker(RowEventType marker, @Nullable ChangeOrigin origin) {
    if (!pending.layout().isEventLog()) {
      throw new IllegalStateException("Only a table of events has markers");
    }
    ChangeBatch batch = newBatch(origin);
    batch.endRow(Operation.INSERT);
    pending.add(batch, marker);
  }

  private ChangeBatch newBatch(@Nullable ChangeOrigin origin) {
    ChangeBatch batch = newBatch();
    if (origin != null) {
      batch.setOrigin(origin);
    }
    return batch;
  }
}
