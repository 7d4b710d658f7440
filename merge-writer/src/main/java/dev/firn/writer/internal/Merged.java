package dev.firn.writer.internal;

import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.apache.iceberg.DataFile;
import org.apache.iceberg.DeleteFile;
import org.jspecify.annotations.Nullable;

/**
 * The files that an open commit has made.
 *
 * @param deletes the new delete files, by data file
 * @param replaces whether the rows from before are all gone
 * @param deletedKeys null for a table without versions
 * @param removedKeys files of the keys that are left without a row
 */
record Merged(
    Workspace work,
    Map<String, DeleteFile> deletes,
    boolean replaces,
    @Nullable DeletedKeys deletedKeys,
    List<DataFile> removedKeys) {
  List<DataFile> remembered() {
    return deletedKeys == null ? List.of() : deletedKeys.files();
  }

  /** The files that are needed afterwards. */
  Set<String> used() {
    Set<String> used = new HashSet<>(work.files().used(deletes));
    used.addAll(DeletedKeysBranch.locations(remembered()));
    used.addAll(DeletedKeysBranch.locations(removedKeys));
    return used;
  }
}
