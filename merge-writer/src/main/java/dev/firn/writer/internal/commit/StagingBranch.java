package dev.firn.writer.internal.commit;

import dev.firn.writer.spec.CommitInfo;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import org.apache.iceberg.AppendFiles;
import org.apache.iceberg.DataFile;
import org.apache.iceberg.Snapshot;
import org.apache.iceberg.SnapshotUpdate;
import org.apache.iceberg.Table;
import org.apache.iceberg.TableMetadata;
import org.apache.iceberg.expressions.Expressions;

/**
 * The finished part of a load, kept on a branch of the table so that it outlives its process and no
 * clean-up takes its files for orphans. The main branch never shows it.
 */
public final class StagingBranch {
  private final String pipeline;
  private final String branch;
  private final String property;

  public StagingBranch(String pipeline) {
    this.pipeline = pipeline;
    this.branch = "firn-copy-" + pipeline;
    this.property = "firn.pipeline." + pipeline + ".staged";
  }

  /** The state that was stored with the staged load, if there is one. */
  public Optional<String> state(TableMetadata table) {
    return table.ref(branch) == null
        ? Optional.empty()
        : Optional.ofNullable(table.properties().get(property));
  }

  String name() {
    return branch;
  }

  /** Returns the in-memory table with more files on the branch. */
  TableMetadata add(
      InMemoryTableOperations draft, String name, List<DataFile> files, CommitInfo commit) {
    Table table = draft.table(name);
    if (draft.current().ref(branch) == null && table.currentSnapshot() != null) {
      // A new branch starts with the main branch's rows.
      label(table.newDelete().deleteFromRowFilter(Expressions.alwaysTrue()), commit).commit();
    }
    AppendFiles append = table.newAppend();
    files.forEach(append::appendFile);
    label(append, commit).commit();
    return TableMetadata.buildFrom(draft.current())
        .setProperties(Map.of(property, commit.state()))
        .build();
  }

  /** The snapshots that staging has made and that have not expired. */
  List<Snapshot> snapshots(TableMetadata table) {
    return table.snapshots().stream()
        .filter(
            snapshot ->
                snapshot.summary() != null
                    && branch.equals(snapshot.summary().get("firn.staged-on")))
        .toList();
  }

  /**
   * Returns the table without the branch. Its snapshots go too: an engine that expired them later
   * might delete the files that they added, which by then are the main branch's.
   */
  TableMetadata remove(TableMetadata table) {
    if (table.ref(branch) == null && !table.properties().containsKey(property)) {
      return table;
    }
    return TableMetadata.buildFrom(table)
        .removeRef(branch)
        .removeSnapshots(snapshots(table))
        .removeProperties(Set.of(property))
        .build();
  }

  private <T extends SnapshotUpdate<T>> T label(T update, CommitInfo commit) {
    return TableCommitter.label(update, pipeline, commit)
        .set("firn.staged-on", branch)
        .toBranch(branch);
  }
}
