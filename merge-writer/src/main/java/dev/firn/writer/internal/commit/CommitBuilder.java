package dev.firn.writer.internal.commit;

import static dev.firn.writer.internal.commit.TableCommitter.currentSnapshotId;

import dev.firn.catalog.table.CommittedPosition;
import dev.firn.catalog.table.TableFence;
import dev.firn.writer.internal.files.MergeContext;
import dev.firn.writer.internal.files.OverlappingExecutor;
import dev.firn.writer.internal.files.TableFiles;
import dev.firn.writer.internal.files.UuidBounds;
import dev.firn.writer.spec.CommitInfo;
import dev.firn.writer.table.OutsideChanges;
import java.util.Locale;
import java.util.Map;
import java.util.function.UnaryOperator;
import org.apache.iceberg.AppendFiles;
import org.apache.iceberg.DataFile;
import org.apache.iceberg.DeleteFile;
import org.apache.iceberg.RewriteFiles;
import org.apache.iceberg.RowDelta;
import org.apache.iceberg.Snapshot;
import org.apache.iceberg.SnapshotUpdate;
import org.apache.iceberg.TableMetadata;
import org.apache.iceberg.TableOperations;

/** Builds a table's next version in memory, on exactly one load, for {@link TableCommitter}. */
final class CommitBuilder {
  /** A table with a new snapshot, and the position by which that commit is recognized. */
  record Version(TableMetadata table, CommittedPosition position) {}

  private final TableOperations operations;
  private final TableMetadata base;
  private final String name;
  private final String pipeline;

  CommitBuilder(TableOperations operations, TableMetadata base, String name, String pipeline) {
    this.operations = operations;
    this.base = base;
    this.name = name;
    this.pipeline = pipeline;
  }

  /**
   * @param start the load, with the layout and whatever else comes before the new snapshot
   */
  Version ofChanges(
      TableMetadata start, MergeContext work, Map<String, DeleteFile> deletes, CommitInfo commit) {
    InMemoryTableOperations draft = newDraft(start, !deletes.isEmpty());
    UnaryOperator<DataFile> ordered = file -> work.layout().keyOrder().withIdIn(start, file);
    if (work.files().removesAny()) {
      RowDelta delta = draft.table(name).newRowDelta();
      if (base.currentSnapshot() != null) {
        delta.validateFromSnapshot(currentSnapshotId(base));
      }
      work.files()
          .forEachChange(
              deletes,
              delta::removeRows,
              delta::removeDeletes,
              file -> delta.addRows(ordered.apply(file)),
              delta::addDeletes);
      commit.summary().forEach(delta::set);
      label(delta, pipeline, commit).commit();
    } else {
      // An empty row delta would be an overwrite, at which Spark's streaming read ends.
      AppendFiles append = draft.table(name).newAppend();
      work.files().added().stream().map(ordered).forEach(append::appendFile);
      commit.summary().forEach(append::set);
      label(append, pipeline, commit).commit();
    }

    CommittedPosition committed = positionOf(draft, commit);
    TableMetadata.Builder builder =
        TableMetadata.buildFrom(
                TableFence.withoutBranch(new StagingBranch(pipeline).remove(draft.current())))
            .setProperties(HistoryLink.toProperties(base, start.schema(), work.files(), commit))
            .setProperties(commit.properties());
    return new Version(withPosition(builder, committed, work.files(), deletes), committed);
  }

  /** With files that hold the same rows as those they replace. The position stays. */
  Version ofRewrite(
      MergeContext work, Map<String, DeleteFile> deletes, Map<String, String> summary) {
    InMemoryTableOperations draft = newDraft(base, !deletes.isEmpty());
    RewriteFiles rewrite =
        draft.table(name).newRewrite().validateFromSnapshot(currentSnapshotId(base));
    work.files()
        .forEachChange(
            deletes,
            rewrite::deleteFile,
            rewrite::deleteFile,
            file -> rewrite.addFile(work.layout().keyOrder().withIdIn(base, file)),
            rewrite::addFile);
    summary.forEach(rewrite::set);
    CommittedPosition committed = positionOf(draft, commitAtSamePosition(rewrite));
    return new Version(
        withPosition(TableMetadata.buildFrom(draft.current()), committed, work.files(), deletes),
        committed);
  }

  TableMetadata ofExpiryGuard() {
    InMemoryTableOperations draft = newDraft(base, false);
    commitAtSamePosition(draft.table(name).newFastAppend());
    return draft.current();
  }

  static <T extends SnapshotUpdate<T>> T label(T update, String pipeline, CommitInfo commit) {
    return update
        .scanManifestsWith(new OverlappingExecutor())
        .writeManifestsWith(new OverlappingExecutor(), 1)
        .set(CommittedPosition.PIPELINE, pipeline)
        .set(CommittedPosition.POSITION, commit.position())
        .set(CommittedPosition.KIND, commit.kind().name().toLowerCase(Locale.ROOT));
  }

  private InMemoryTableOperations newDraft(TableMetadata start, boolean addsDeletes) {
    return new InMemoryTableOperations(
        operations,
        ExpiryGuard.isDue(base, addsDeletes) ? ExpiryGuard.addTo(start, base, operations) : start);
  }

  private <T extends SnapshotUpdate<T>> CommitInfo commitAtSamePosition(T update) {
    CommittedPosition last = CommittedPosition.read(base.properties(), pipeline).orElseThrow();
    CommitInfo same = new CommitInfo(CommitInfo.Kind.CHANGES, last.position(), last.state());
    label(update, pipeline, same).set(CommittedPosition.KIND, "compact").commit();
    return same;
  }

  /** Adds the properties that every commit of files has. */
  private TableMetadata withPosition(
      TableMetadata.Builder next,
      CommittedPosition position,
      TableFiles files,
      Map<String, DeleteFile> deletes) {
    return next.setProperties(
            OutsideChanges.toProperties(position.sequenceNumber(), files, deletes))
        .setProperties(UuidBounds.toProperties(base, files))
        .setProperties(position.toProperties(pipeline))
        .build();
  }

  private static CommittedPosition positionOf(InMemoryTableOperations draft, CommitInfo commit) {
    Snapshot snapshot = draft.current().currentSnapshot();
    return new CommittedPosition(
        commit.position(), snapshot.snapshotId(), snapshot.sequenceNumber(), commit.state());
  }
}
