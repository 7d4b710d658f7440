package dev.firn.writer.internal.commit;

import dev.firn.catalog.FirnException;
import dev.firn.catalog.failure.Failures;
import dev.firn.catalog.table.CommittedPosition;
import dev.firn.catalog.table.TableFence;
import dev.firn.writer.internal.commit.CommitRetryLoop.UnknownOutcomeException;
import dev.firn.writer.internal.files.MergeContext;
import dev.firn.writer.internal.files.TableFiles;
import dev.firn.writer.internal.files.UncommittedFiles;
import dev.firn.writer.internal.files.WriteLayout;
import dev.firn.writer.spec.CommitInfo;
import dev.firn.writer.spec.TableRedefinedException;
import dev.firn.writer.table.OutsideChanges;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.function.Predicate;
import java.util.function.UnaryOperator;
import java.util.stream.Stream;
import org.apache.iceberg.DataFile;
import org.apache.iceberg.DeleteFile;
import org.apache.iceberg.ManifestFile;
import org.apache.iceberg.Snapshot;
import org.apache.iceberg.TableMetadata;
import org.apache.iceberg.TableOperations;
import org.apache.iceberg.exceptions.CommitFailedException;
import org.apache.iceberg.exceptions.NotFoundException;
import org.apache.iceberg.io.FileIO;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The commit protocol: a compare-and-set on the table's main branch.
 *
 * <p>Row positions are only right for the snapshot in which they were looked up. Iceberg's own
 * retries would carry them over to a newer one, where a compaction may have moved the rows, and so
 * duplicate rows silently. So a commit is built in memory on exactly one version of the table, and
 * the catalog is asked to swap exactly that version. Every commit adds a snapshot, even one that
 * changes only properties, because a REST catalog guards refs and not properties.
 *
 * <p>Before each attempt the table is loaded again. If this pipeline's committed position has
 * changed, another instance is at work and this one must stop. If only the main branch has moved,
 * the caller must look its keys up again. Any other change, such as an expiry or a tag, is simply
 * built upon.
 *
 * <p>An attempt has three outcomes. <i>Committed</i>. <i>Refused</i>: the catalog said no, so the
 * attempt's manifests are removed and {@link CommitRetryLoop} tries again. <i>Unknown</i>: any
 * other failure. The table is then loaded again, and if it has the new position the commit
 * succeeded. If not, it may still be applied later, so nothing that it refers to is deleted; the
 * next writer then finds its position. A refusal also counts as unknown if another instance has
 * since replaced the position, unless the table proves that the commit was not applied. That is
 * because an HTTP client's retry is refused by its own first attempt, on which the other instance
 * may have built.
 *
 * <p>{@link CommitBuilder} builds the version. A {@link StagedCommit} leaves the swap to a
 * transaction of several tables.
 */
public final class TableCommitter {
  private static final Logger LOG = LoggerFactory.getLogger(TableCommitter.class);

  private final TableOperations operations;
  private final String name;
  private final String pipeline;
  private final StagingBranch stage;
  private TableMetadata base;
  private UnaryOperator<TableMetadata> amendment = UnaryOperator.identity();
  private long loadedAtNanos = System.nanoTime();

  /** Whether the last load has rows that another engine changed; null until asked. */
  private @Nullable Boolean changedOutside;

  public TableCommitter(TableOperations operations, String name, String pipeline) {
    this.operations = operations;
    this.name = name;
    this.pipeline = pipeline;
    this.stage = new StagingBranch(pipeline);
    this.base = operations.current();
  }

  public TableMetadata base() {
    return base;
  }

  public Optional<CommittedPosition> committedPosition() {
    return CommittedPosition.read(base.properties(), pipeline);
  }

  /** Loads the table again, and says whether someone else has moved its main branch. */
  public boolean reload() {
    TableMetadata latest = operations.refresh();
    if (hasOtherInstanceCommitted(latest)) {
      throw new FirnException.OutsideFailure(
          "Another instance of the pipeline %s has written to %s. This one stopped without committing. Run one at a time."
              .formatted(pipeline, name));
    }
    boolean moved =
        currentSnapshotId(latest) != currentSnapshotId(base)
            || DeletedKeysBranch.snapshotIdIn(latest) != DeletedKeysBranch.snapshotIdIn(base);
    // A table that was rolled back before this writer opened it is being copied again.
    if (moved && isRolledBack(latest) && !isRolledBack(base)) {
      throw new FirnException.OutsideFailure(
          name + " was rolled back while Firn was writing to it. Nothing more was committed.",
          new OutsideChanges.Conflict());
    }
    if (latest.currentSchemaId() != base.currentSchemaId()
        || latest.lastColumnId() != base.lastColumnId()
        || latest.specs().size() != base.specs().size()
        || latest.formatVersion() != base.formatVersion()) {
      throw new TableRedefinedException(name);
    }
    if (moved) {
      boolean changed = hasOutsideChanges(latest);
      if (changed && !isChangedOutside() && !isRolledBack(base)) {
        throw new FirnException.OutsideFailure(
            "Another engine changed rows of %s while Firn was writing to it. Nothing more was committed."
                .formatted(name),
            new OutsideChanges.Conflict());
      }
      changedOutside = changed;
    }
    base = latest;
    loadedAtNanos = System.nanoTime();
    return moved;
  }

  /**
   * Tries to commit on top of the last load. Returns false if the catalog refused.
   *
   * @param start the last load, with the layout and whatever else comes before the new snapshot
   */
  public boolean commit(
      TableMetadata start, MergeContext work, Map<String, DeleteFile> deletes, CommitInfo commit)
      throws UnknownOutcomeException {
    return swap(build(start, work, deletes, commit));
  }

  /** Has each attempt to commit rows pass through this, just before it goes to the catalog. */
  public void amendCommits(UnaryOperator<TableMetadata> newAmendment) {
    amendment = newAmendment;
  }

  /** Writes the manifests of such a commit, and tells the catalog nothing. */
  MetadataSwap build(
      TableMetadata start, MergeContext work, Map<String, DeleteFile> deletes, CommitInfo commit) {
    CommitBuilder.Version version = builder().ofChanges(start, work, deletes, commit);
    TableMetadata next = amendment.apply(version.table());
    Set<String> kept = work.files().locationsInUse(Map.of());
    return droppingStage(next, kept, table -> hasPosition(table, version.position()));
  }

  /** Tries to commit files that hold the same rows as those they replace. The position stays. */
  boolean commitRewrite(
      MergeContext work, Map<String, DeleteFile> deletes, Map<String, String> summary)
      throws UnknownOutcomeException {
    CommitBuilder.Version version = builder().ofRewrite(work, deletes, summary);
    return compareAndSwap(version.table(), table -> hasPosition(table, version.position()));
  }

  /** Whether the table has deletion vectors and no {@link ExpiryGuard}. Makes no request. */
  public boolean lacksExpiryGuard() {
    return ExpiryGuard.isDue(base, false) && isSettled();
  }

  /** Tries to give it that. A table that takes changes gets it with its next commit anyway. */
  public boolean addExpiryGuard() throws UnknownOutcomeException {
    return compareAndSwap(builder().ofExpiryGuard(), table -> !ExpiryGuard.isDue(table, false));
  }

  /** Whether the table has this pipeline's rows, and no copy is about to replace them. */
  public boolean isSettled() {
    return committedPosition().isPresent()
        && !isRolledBack()
        && !isChangedOutside()
        && stage.state(base).isEmpty();
  }

  public boolean isRolledBack() {
    return isRolledBack(base);
  }

  public boolean isChangedOutside() {
    if (changedOutside == null) {
      try {
        changedOutside = hasOutsideChanges(base);
      } catch (NotFoundException expired) {
        // The table has moved on since this load. The reload before any commit looks at it anew.
        return false;
      }
    }
    return changedOutside;
  }

  public Duration sinceLoaded() {
    return Duration.ofNanos(System.nanoTime() - loadedAtNanos);
  }

  public void setSinceLoaded(Duration age) {
    loadedAtNanos = System.nanoTime() - age.toNanos();
  }

  public String name() {
    return name;
  }

  public DeletedKeysBranch deletedKeysBranch() {
    return new DeletedKeysBranch(base, operations, pipeline);
  }

  public FileIO io() {
    return operations.io();
  }

  /** Tries to add files to the staging branch. A table with no rows yet takes its layout now. */
  public boolean stage(
      WriteLayout layout, List<DataFile> files, CommitInfo commit, Map<String, String> properties)
      throws UnknownOutcomeException {
    TableMetadata start = base.currentSnapshot() == null ? layout.applyTo(base) : base;
    TableMetadata next =
        stage.add(new InMemoryTableOperations(operations, start), name, files, commit);
    List<Snapshot> superseded = stage.superseded(base);
    TableMetadata.Builder builder = TableMetadata.buildFrom(next).setProperties(properties);
    if (!compareAndSwap(
        (superseded.isEmpty() ? builder : builder.removeSnapshots(superseded)).build(),
        table -> stage.state(table).equals(Optional.of(commit.state())))) {
      return false;
    }
    deleteStagedManifests(superseded);
    return true;
  }

  /** Tries to drop the staging branch with its files. */
  public boolean discardStagedLoad() throws UnknownOutcomeException {
    TableMetadata next = stage.remove(base);
    return next.equals(base)
        || swap(
            droppingStage(
                next, Set.of(), table -> stage.state(table).isEmpty() && hasSamePosition(table)));
  }

  public List<DataFile> stagedFiles() {
    return TableFiles.onBranch(base, stage.name(), operations.io());
  }

  private MetadataSwap droppingStage(
      TableMetadata next, Set<String> keptFiles, Predicate<TableMetadata> showsCommit) {
    List<Snapshot> staging = stage.snapshots(base);
    List<String> unused =
        stagedFiles().stream()
            .map(DataFile::location)
            .filter(file -> !keptFiles.contains(file))
            .toList();
    return new MetadataSwap(
        next,
        showsCommit,
        () -> {
          UncommittedFiles.delete(operations.io(), unused);
          deleteStagedManifests(staging);
        });
  }

  /** Asks the catalog to put one version in the place of the last load. */
  public boolean compareAndSwap(TableMetadata next, Predicate<TableMetadata> showsCommit)
      throws UnknownOutcomeException {
    return swap(new MetadataSwap(next, showsCommit, () -> {}));
  }

  boolean swap(MetadataSwap swap) throws UnknownOutcomeException {
    return swap(swap, () -> operations.commit(base, swap.next()), false);
  }

  /**
   * Sends a request for a swap. Returns false if the catalog refused.
   *
   * @param inDoubt whether an earlier request for the same swap may yet land
   */
  boolean swap(MetadataSwap swap, Runnable request, boolean inDoubt)
      throws UnknownOutcomeException {
    try {
      request.run();
    } catch (CommitFailedException e) {
      // A client that retried after a lost reply is refused by its own first attempt.
      TableMetadata latest = loadAfter(e);
      if (!swap.showsCommit().test(latest)) {
        if ((inDoubt || hasOtherInstanceCommitted(latest)) && !isDisplaced(swap.next(), latest)) {
          throw new UnknownOutcomeException(e);
        }
        abandon(swap.next(), latest);
        return false;
      }
    } catch (RuntimeException e) {
      if (!swap.showsCommit().test(loadAfter(e))) {
        throw new UnknownOutcomeException(e);
      }
    }
    accept(swap);
    return true;
  }

  /** Goes on from a swap that has landed. */
  void accept(MetadataSwap swap) {
    // Not the catalog's version, which may already be newer: the next reload must see that.
    base = swap.next();
    changedOutside = null;
    swap.afterCommit().run();
  }

  /** Removes the manifests of a version that will never land. */
  void abandon(TableMetadata next, TableMetadata latest) {
    // A REST catalog gets several snapshots one by one, and may have taken the first.
    addedBy(next)
        .filter(own -> latest.snapshot(own.snapshotId()) == null)
        .forEach(this::deleteManifests);
  }

  TableOperations operations() {
    return operations;
  }

  private CommitBuilder builder() {
    return new CommitBuilder(operations, base, name, pipeline);
  }

  private boolean hasPosition(TableMetadata table, CommittedPosition committed) {
    return CommittedPosition.read(table.properties(), pipeline).equals(Optional.of(committed));
  }

  private boolean hasSamePosition(TableMetadata table) {
    return CommittedPosition.read(table.properties(), pipeline).equals(committedPosition());
  }

  private boolean isRolledBack(TableMetadata table) {
    return committedPosition().filter(committed -> committed.isRolledBack(table)).isPresent();
  }

  private boolean hasOutsideChanges(TableMetadata table) {
    return OutsideChanges.existIn(InMemoryTableOperations.table(operations, table, name), pipeline);
  }

  boolean hasOtherInstanceCommitted(TableMetadata latest) {
    return !Objects.equals(latest.uuid(), base.uuid())
        || !hasSamePosition(latest)
        || !TableFence.of(latest, pipeline).equals(TableFence.of(base, pipeline))
        || !stage.state(latest).equals(stage.state(base));
  }

  /**
   * Whether another snapshot has the sequence number of one that a version adds, which proves that
   * the version was never committed.
   */
  boolean isDisplaced(TableMetadata next, TableMetadata latest) {
    return addedBy(next)
        .anyMatch(
            own ->
                latest.snapshots().stream()
                    .anyMatch(
                        other ->
                            other.sequenceNumber() == own.sequenceNumber()
                                && other.snapshotId() != own.snapshotId()));
  }

  private Stream<Snapshot> addedBy(TableMetadata next) {
    return next.snapshots().stream()
        .filter(snapshot -> base.snapshot(snapshot.snapshotId()) == null);
  }

  TableMetadata loadAfterSuccess() throws UnknownOutcomeException {
    try {
      return operations.refresh();
    } catch (RuntimeException e) {
      throw new UnknownOutcomeException(e);
    }
  }

  TableMetadata loadAfter(RuntimeException failure) throws UnknownOutcomeException {
    try {
      return operations.refresh();
    } catch (RuntimeException e) {
      failure.addSuppressed(e);
      throw new UnknownOutcomeException(failure);
    }
  }

  /**
   * Removes the manifests of a snapshot that the table does not have. Left behind, they do no harm.
   */
  private void deleteManifests(Snapshot snapshot) {
    FileIO io = operations.io();
    try {
      for (ManifestFile manifest : snapshot.allManifests(io)) {
        if (Objects.equals(manifest.snapshotId(), snapshot.snapshotId())) {
          io.deleteFile(manifest.path());
        }
      }
      io.deleteFile(snapshot.manifestListLocation());
    } catch (RuntimeException e) {
      LOG.warn("Could not remove unused manifests of {}: {}", name, Failures.describe(e));
    }
  }

  /** The same for snapshots that have left the staging branch. */
  private void deleteStagedManifests(List<Snapshot> removed) {
    if (removed.isEmpty()) {
      return;
    }
    try {
      Set<String> unused = StagingBranch.manifests(removed, operations.io());
      unused.removeAll(StagingBranch.manifests(stage.snapshots(base), operations.io()));
      UncommittedFiles.delete(operations.io(), unused);
    } catch (RuntimeException e) {
      LOG.warn("Could not remove unused manifests of {}: {}", name, Failures.describe(e));
    }
  }

  public static long currentSnapshotId(TableMetadata table) {
    return table.currentSnapshot() == null ? -1 : table.currentSnapshot().snapshotId();
  }
}
