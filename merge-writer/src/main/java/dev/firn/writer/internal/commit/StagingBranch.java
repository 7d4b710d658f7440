package dev.firn.writer.internal.commit;

import dev.firn.catalog.concurrent.Overlap;
import dev.firn.writer.internal.files.ReferencedFiles;
import dev.firn.writer.spec.CommitInfo;
import java.util.Comparator;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import org.apache.iceberg.AppendFiles;
import org.apache.iceberg.DataFile;
import org.apache.iceberg.ManifestContent;
import org.apache.iceberg.ManifestFile;
import org.apache.iceberg.OverwriteFiles;
import org.apache.iceberg.Snapshot;
import org.apache.iceberg.SnapshotUpdate;
import org.apache.iceberg.Table;
import org.apache.iceberg.TableMetadata;
import org.apache.iceberg.expressions.Expressions;
import org.apache.iceberg.io.FileIO;

/**
 * The finished part of a load, kept on a branch of the table so that it outlives its process and no
 * clean-up takes its files for orphans. The main branch never shows it.
 */
public final class StagingBranch {
  private static final int MAX_SNAPSHOTS = 40;
  private static final int KEPT_SNAPSHOTS = 10;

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

  /** The last snapshot of the staged load, if there is one. */
  public Optional<Snapshot> head(TableMetadata table) {
    return Optional.ofNullable(table.ref(branch)).map(ref -> table.snapshot(ref.snapshotId()));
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
      OverwriteFiles overwrite =
          table.newOverwrite().overwriteByRowFilter(Expressions.alwaysTrue());
      files.forEach(overwrite::addFile);
      label(overwrite, commit).commit();
    } else {
      AppendFiles append = table.newAppend();
      files.forEach(append::appendFile);
      label(append, commit).commit();
    }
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
   * The snapshots to remove with the next addition. Nothing expires during a copy, and thousands of
   * ranges would make the table's metadata larger than some catalogs allow. They go in batches, and
   * the newest stay, since another engine's maintenance may be reading those.
   */
  List<Snapshot> superseded(TableMetadata table) {
    List<Snapshot> staged =
        snapshots(table).stream()
            .sorted(Comparator.comparingLong(Snapshot::sequenceNumber))
            .toList();
    return staged.size() < MAX_SNAPSHOTS
        ? List.of()
        : staged.subList(0, staged.size() - KEPT_SNAPSHOTS);
  }

  /**
   * The manifest lists, manifests and sketches that staging has written for some of its snapshots.
   * The first snapshot drops all of the main branch's data files, so none shares a data manifest
   * with that.
   */
  static Set<String> manifests(List<Snapshot> staged, FileIO io) {
    Set<String> locations = new HashSet<>();
    Overlap.forEach(staged, snapshot -> snapshot.allManifests(io));
    for (Snapshot snapshot : staged) {
      locations.add(snapshot.manifestListLocation());
      ReferencedFiles.stagedSketches(snapshot).ifPresent(locations::add);
      for (ManifestFile manifest : snapshot.allManifests(io)) {
        if (manifest.content() == ManifestContent.DATA
            || Objects.equals(manifest.snapshotId(), snapshot.snapshotId())) {
          locations.add(manifest.path());
        }
      }
    }
    return locations;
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
    commit.summary().forEach(update::set);
    return CommitBuilder.label(update, pipeline, commit)
        .set("firn.staged-on", branch)
        .toBranch(branch);
  }
}
