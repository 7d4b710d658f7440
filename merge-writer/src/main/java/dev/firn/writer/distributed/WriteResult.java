package dev.firn.writer.distributed;

import dev.firn.columnar.keys.KeyList;
import dev.firn.columnar.keys.KeySet;
import dev.firn.writer.distributed.BucketAssignment.Subtask;
import dev.firn.writer.internal.commit.DeletedKeysBranch;
import dev.firn.writer.internal.commit.MergeResult;
import dev.firn.writer.internal.commit.PendingCommit;
import dev.firn.writer.internal.files.LiveDataFile;
import dev.firn.writer.internal.files.MergeContext;
import dev.firn.writer.internal.files.TableFiles;
import dev.firn.writer.internal.merge.DeletedKeys;
import dev.firn.writer.internal.merge.KeylessMerge;
import dev.firn.writer.internal.merge.RowLocator;
import dev.firn.writer.spec.CommitInfo;
import it.unimi.dsi.fastutil.ints.IntArrayList;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Consumer;
import java.util.stream.Stream;
import org.apache.iceberg.ContentFile;
import org.apache.iceberg.DataFile;
import org.apache.iceberg.DeleteFile;
import org.apache.iceberg.TableMetadata;
import org.jspecify.annotations.Nullable;

/**
 * The uncommitted files that a {@link BucketWriter} has written for some changes, or for a
 * compaction.
 *
 * <p>Its delete files are whole: each has every deleted row of its data file. So they are right
 * only while those data files are as the writer saw them. Deletes only grow, and the table will
 * have all that the writer knew of, so an equal count proves that. If a file is gone or has lost
 * other rows, the changes are <i>resolved again</i>: the new rows are still right, and the old ones
 * are found by the keys of the new and by the removed keys. A compaction is dropped instead.
 *
 * @param isCompaction whether the files hold the same rows as those that they replace
 * @param replacesRows whether the earlier rows of the writer's buckets are all gone
 * @param deletedRowsBefore for each earlier file that it removes or deletes from, the rows that
 *     were deleted already
 * @param summary entries for the snapshot's summary
 * @param counters table properties that only rise
 */
record WriteResult(
    Subtask subtask,
    boolean isCompaction,
    boolean replacesRows,
    Files files,
    Map<String, Long> deletedRowsBefore,
    Map<String, String> summary,
    Map<String, String> counters)
    implements PendingCommit.PreparedFiles {
  /**
   * @param deletes by data file
   * @param removedKeys files of the keys that are left without a row
   * @param addedDeletedKeys new files of {@link DeletedKeys}
   * @param droppedDeletedKeys its files that are gone
   */
  record Files(
      List<DataFile> added,
      Set<String> removed,
      Map<String, DeleteFile> deletes,
      List<DataFile> removedKeys,
      List<DataFile> addedDeletedKeys,
      Set<String> droppedDeletedKeys) {
    /** All that the writer has made. */
    Stream<String> locations() {
      return Stream.<Collection<? extends ContentFile<?>>>of(
              added, deletes.values(), removedKeys, addedDeletedKeys)
          .flatMap(Collection::stream)
          .map(ContentFile::location)
          .distinct();
    }
  }

  /** Collects the files of a merge. A null commit stands for a compaction. */
  static WriteResult of(
      Subtask subtask,
      MergeResult merged,
      @Nullable CommitInfo commit,
      Set<String> deletedKeysBefore) {
    MergeContext work = merged.context();

    Map<String, Long> deletedBefore = new HashMap<>();
    Set<String> removed = new HashSet<>();
    if (!merged.replacesRows()) {
      List<LiveDataFile> changed = new ArrayList<>(work.files().removed());
      changed.forEach(file -> removed.add(file.location()));
      work.files().live().stream()
          .filter(file -> file.isCommitted() && file.hasNewDeletes())
          .forEach(changed::add);
      for (LiveDataFile file : changed) {
        deletedBefore.put(
            file.location(), file.deletedRowCount(work.io(), work.allocator(), false));
      }
    }
    List<DataFile> deletedKeys = new ArrayList<>(merged.deletedKeyFiles());
    Set<String> dropped = new HashSet<>(deletedKeysBefore);
    dropped.removeAll(DeletedKeysBranch.locations(deletedKeys));
    deletedKeys.removeIf(file -> deletedKeysBefore.contains(file.location()));
    Map<String, DeleteFile> deletes = Map.copyOf(merged.deletes());
    List<DataFile> removedKeys = List.copyOf(merged.removedKeys());
    Files files =
        new Files(work.files().added(), removed, deletes, removedKeys, deletedKeys, dropped);
    return new WriteResult(
        subtask,
        commit == null,
        merged.replacesRows(),
        files,
        deletedBefore,
        commit == null ? Map.of() : commit.summary(),
        commit == null ? Map.of() : commit.properties());
  }

  /** Whether every file that it touches is as its writer saw it. */
  boolean isStillValid(MergeContext work) {
    for (Map.Entry<String, Long> before : deletedRowsBefore.entrySet()) {
      LiveDataFile file = work.files().find(before.getKey()).orElse(null);
      if (file == null
          || file.deletedRowCount(work.io(), work.allocator(), true) != before.getValue()) {
        return false;
      }
    }
    return true;
  }

  @Override
  public void applyTo(
      MergeContext work,
      RowLocator locator,
      @Nullable DeletedKeys deletedKeys,
      TableMetadata table) {
    boolean valid = isStillValid(work);
    if (!valid) {
      work.stats().resolvedAgain();
    }
    if (isCompaction && !valid) {
      return;
    }
    if (replacesRows || !valid) {
      TableBuckets buckets = new TableBuckets(table, work.layout().tableSpec().key());
      MergeContext owned = work.onFiles(file -> subtask.ownsSlot(buckets.slotOf(file)));
      if (replacesRows) {
        owned.files().live().forEach(work.files()::remove);
      } else {
        deleteByKeys(owned, locator);
      }
    }
    addTo(work.files(), valid);
    if (deletedKeys != null) {
      deletedKeys.applyChanges(files.addedDeletedKeys, files.droppedDeletedKeys);
    }
  }

  /** Adds the new files, and if the result is still valid, changes the earlier ones. */
  void addTo(TableFiles table, boolean valid) {
    Set<String> added = DeletedKeysBranch.locations(files.added);
    if (valid) {
      files.removed.forEach(location -> table.remove(table.get(location)));
    }
    table.addAll(files.added);
    files.deletes.forEach(
        (location, deletes) -> {
          if (valid || added.contains(location)) {
            table.get(location).adoptDeleteFile(deletes);
          }
        });
  }

  private void deleteByKeys(MergeContext owned, RowLocator locator) {
    if (!owned.layout().isKeyless()) {
      locator.reconcile(owned.files());
      Consumer<KeyList> delete =
          keys -> locator.locate(owned, keys, keys.sortedOrder()).deleteRows();
      Stream.concat(files.added.stream(), files.removedKeys.stream())
          .forEach(file -> owned.readKeys(file, delete));
      // The index does not know of these deletes, so it must forget their files.
      locator.reconcile(owned.files());
      return;
    }
    KeySet values = new KeySet();
    IntArrayList rows = new IntArrayList();
    for (DataFile file : files.removedKeys) {
      owned.readKeys(
          file,
          keys -> {
            for (int key = 0; key < keys.size(); key++) {
              rows.add(values.add(keys.array(), keys.offset(key), keys.length(key)));
            }
          });
    }
    int[] net = new int[values.keys().size()];
    rows.intStream().forEach(value -> net[value]--);
    KeylessMerge.delete(owned, values, net);
  }
}
