package dev.firn.writer.internal;

import dev.firn.writer.internal.CommitRetryLoop.UnknownOutcomeException;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;
import org.apache.iceberg.DeleteFile;
import org.apache.iceberg.Table;
import org.apache.iceberg.TableMetadata;
import org.apache.iceberg.TableOperations;
import org.jspecify.annotations.Nullable;

/** A table with one writer, whose commits go straight to the catalog. */
final class WholeTable implements Ground {
  private final TableOperations operations;
  private final Committer committer;
  private final RetiredFiles retired;

  WholeTable(TableOperations operations, Committer committer) {
    this.operations = operations;
    this.committer = committer;
    this.retired = new RetiredFiles(operations.io());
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
  public Map<String, String> properties() {
    return base().properties();
  }

  @Override
  public boolean reload() {
    return committer.reload();
  }

  @Override
  public long nextSequence() {
    return Stamps.nextSequence(base());
  }

  @Override
  public void read(
      Table table, Workspace work, RowFinder finder, @Nullable DeletedKeys deletedKeys) {
    work.files().read(table, work.layout().keys().fields(), file -> true);
  }

  @Override
  public boolean wantsRemovedKeys() {
    return false;
  }

  @Override
  public boolean commit(Merged merged, Commit commit) throws UnknownOutcomeException {
    DeletedKeysBranch branch = new DeletedKeysBranch(base(), operations.io());
    TableMetadata start = withDeletedKeys(branch, merged, commit);
    Set<String> superseded = new HashSet<>();
    if (DeletedKeysBranch.headOf(start) != DeletedKeysBranch.headOf(base())) {
      Set<String> kept =
          DeletedKeysBranch.locations(new DeletedKeysBranch(start, operations.io()).files());
      branch.references().stream().filter(file -> !kept.contains(file)).forEach(superseded::add);
    }
    boolean landed = committer.commit(start, merged.work(), merged.deletes(), commit);
    if (landed) {
      retired.add(superseded.stream());
    }
    return landed;
  }

  @Override
  public boolean commitRewrite(
      Workspace work, Map<String, DeleteFile> deletes, Map<String, String> summary)
      throws UnknownOutcomeException {
    return committer.commitRewrite(work, deletes, summary);
  }

  @Override
  public void close() {
    retired.close();
  }

  /** The last load with the layout, and with the deletes that it is to remember. */
  private TableMetadata withDeletedKeys(DeletedKeysBranch branch, Merged merged, Commit commit) {
    Layout layout = merged.work().layout();
    TableMetadata table = layout.applyTo(base());
    DeletedKeys deletedKeys = merged.deletedKeys();
    if (deletedKeys == null) {
      return merged.replaces() || branch.isObsolete(table.schema())
          ? branch.dropFrom(table)
          : table;
    }
    return branch.replaceIn(
        new Draft(operations, table),
        layout,
        merged.remembered(),
        deletedKeys.untilMillis(),
        append -> Committer.label(append, committer.pipeline(), commit));
  }
}
