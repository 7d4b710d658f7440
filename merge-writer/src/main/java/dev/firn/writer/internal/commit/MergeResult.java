package dev.firn.writer.internal.commit;

import dev.firn.writer.internal.files.MergeContext;
import dev.firn.writer.internal.merge.DeletedKeys;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.apache.iceberg.DataFile;
import org.apache.iceberg.DeleteFile;
import org.jspecify.annotations.Nullable;

/**
 * The files that a pending commit has made.
 *
 * @param deletes the new delete files, by data file
 * @param replacesRows whether the rows from before are all gone
 * @param deletedKeys null for a table without versions
 * @param removedKeys files of the keys that are left without a row
 */
public record MergeResult(
    MergeContext context,
    Map<String, DeleteFile> deletes,
    boolean replacesRows,
    @Nullable DeletedKeys deletedKeys,
    List<DataFile> removedKeys) {
  public List<DataFile> deletedKeyFiles() {
    return deletedKeys == null ? List.of() : deletedKeys.files();
  }

  /** The files that are needed afterwards. */
  Set<String> locationsInUse() {
    Set<String> used = new HashSet<>(context.files().locationsInUse(deletes));
    used.addAll(DeletedKeysBranch.locations(deletedKeyFiles()));
    used.addAll(DeletedKeysBranch.locations(removedKeys));
    return used;
  }
}
