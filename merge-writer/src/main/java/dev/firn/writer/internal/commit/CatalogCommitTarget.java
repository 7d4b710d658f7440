package dev.firn.writer.internal.commit;

import dev.firn.catalog.transaction.CatalogTransactions;
import dev.firn.writer.internal.commit.CommitRetryLoop.UnknownOutcomeException;
import dev.firn.writer.internal.files.MergeContext;
import dev.firn.writer.internal.files.WriteLayout;
import dev.firn.writer.internal.merge.DeletedKeys;
import dev.firn.writer.internal.merge.MetadataColumnWriter;
import dev.firn.writer.internal.merge.RowLocator;
import dev.firn.writer.spec.CommitInfo;
import java.util.HashSet;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import org.apache.iceberg.DeleteFile;
import org.apache.iceberg.Table;
import org.apache.iceberg.TableMetadata;
import org.apache.iceberg.catalog.TableIdentifier;
import org.jspecify.annotations.Nullable;

/** A table with one writer, whose commits go straight to the catalog. */
public final class CatalogCommitTarget implements CommitTarget {

  private final TableCommitter committer;
  private final RetiredFiles retired;

  public CatalogCommitTarget(TableCommitter committer) {

    this.committer = committer;
    this.retired = new RetiredFiles(committer.io());
  }

  @Override
  public String name() {
    return committer.name();
  }

  @Override
  public TableMetadata base() {
    return committer.base();
  }

  @Override
  public boolean reload() {
    return committer.reload();
  }

  @Override
  public long nextSequence() {
    return MetadataColumnWriter.nextSequence(base());
  }

  @Override
  public void loadFiles(
      Table table, MergeContext work, RowLocator locator, @Nullable DeletedKeys deletedKeys) {
    work.files().read(table, work.layout().keyEncoder().fields(), file -> true);
  }

  @Override
  public boolean commit(MergeResult merged, CommitInfo commit) throws UnknownOutcomeException {
    return committer.swap(build(merged, commit));
  }

  /** Does all of a commit but the swap. Empty if the catalog has refused already. */
  Optional<StagedCommit> stage(
      MergeResult merged,
      CommitInfo commit,
      CatalogTransactions transactions,
      TableIdentifier table)
      throws UnknownOutcomeException {
    return StagedCommit.of(committer, build(merged, commit), transactions, table);
  }

  private MetadataSwap build(MergeResult merged, CommitInfo commit) {
    DeletedKeysBranch branch = committer.deletedKeysBranch();
    TableMetadata start = withDeletedKeys(branch, merged, commit);
    Set<String> superseded = new HashSet<>();
    if (DeletedKeysBranch.snapshotIdIn(start) != DeletedKeysBranch.snapshotIdIn(base())) {
      Set<String> kept = DeletedKeysBranch.locations(branch.filesIn(start));
      branch.references().stream().filter(file -> !kept.contains(file)).forEach(superseded::add);
    }
    return committer
        .build(start, merged.context(), merged.deletes(), commit)
        .andAfterCommit(() -> retired.add(superseded.stream()));
  }

  @Override
  public boolean commitRewrite(
      MergeContext work, Map<String, DeleteFile> deletes, Map<String, String> summary)
      throws UnknownOutcomeException {
    return committer.commitRewrite(work, deletes, summary);
  }

  @Override
  public void close() {
    retired.close();
  }

  /** The table as last loaded, with the new layout and the new files of deleted keys. */
  private TableMetadata withDeletedKeys(
      DeletedKeysBranch branch, MergeResult merged, CommitInfo commit) {
    WriteLayout layout = merged.context().layout();
    TableMetadata table = layout.applyTo(base());
    DeletedKeys deletedKeys = merged.deletedKeys();
    if (deletedKeys == null) {
      return merged.replacesRows() || branch.isObsolete(table.schema())
          ? branch.dropFrom(table)
          : table;
    }
    return branch.replaceIn(
        table, layout, merged.deletedKeyFiles(), deletedKeys.untilMillis(), commit);
  }
}
