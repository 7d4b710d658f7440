package dev.firn.writer.internal.commit;

import dev.firn.writer.spec.TableSpec;
import java.util.Objects;
import org.apache.iceberg.Snapshot;
import org.apache.iceberg.SnapshotRef;
import org.apache.iceberg.SnapshotSummary;
import org.apache.iceberg.TableMetadata;
import org.apache.iceberg.TableOperations;

/**
 * Keeps another engine's expiry from deleting deletion vectors that are in use.
 *
 * <p>The deletion vectors of a commit share one Puffin file, and later commits replace them one by
 * one. When all snapshots of a table are on its main branch, Iceberg's Java library takes a
 * shortcut: it deletes every file that an expired snapshot has removed, and so a whole Puffin file
 * for one of its vectors. Trino's {@code expire_snapshots} would leave the table unreadable. If any
 * snapshot is off the main branch, the library checks what is still in use. So a table with
 * deletion vectors gets a tag on an empty snapshot without a parent.
 *
 * <p>A snapshot on the main branch always follows in the same commit, as people take a table's
 * newest snapshot for its current one.
 */
final class ExpiryGuard {
  private static final String TAG = "firn-expiry-guard";

  private ExpiryGuard() {}

  /**
   * Whether the table needs the tag, or needs it on a new snapshot.
   *
   * @param addsDeletes whether its next commit has delete files
   */
  static boolean isDue(TableMetadata table, boolean addsDeletes) {
    SnapshotRef tag = table.ref(TAG);
    if (tag != null) {
      // A snapshot keeps its schema in the table, and a purge must be able to drop the old ones.
      return table.properties().containsKey(TableSpec.PURGE_PENDING)
          && !Objects.equals(table.snapshot(tag.snapshotId()).schemaId(), table.currentSchemaId());
    }
    return table.formatVersion() >= 3 && (addsDeletes || hasDeletes(table));
  }

  /**
   * Writes the empty snapshot's manifest list, and returns the table with the tag.
   *
   * @param stored the table as the catalog has it, whose schema the snapshot gets. A REST catalog
   *     gets this snapshot before the rest of its commit, and may never get that
   */
  static TableMetadata addTo(
      TableMetadata table, TableMetadata stored, TableOperations operations) {
    // Iceberg makes a snapshot without a parent only for a table that has no current one.
    TableMetadata.Builder draft =
        TableMetadata.buildFrom(stored).removeRef(SnapshotRef.MAIN_BRANCH);
    // The commit's earlier snapshots have taken sequence numbers and row ids.
    table.snapshots().stream()
        .filter(earlier -> stored.snapshot(earlier.snapshotId()) == null)
        .forEach(draft::addSnapshot);
    TableMetadata empty = draft.build();
    Snapshot snapshot =
        new InMemoryTableOperations(operations, empty).table(TAG).newFastAppend().apply();
    return TableMetadata.buildFrom(table)
        .addSnapshot(snapshot)
        .setRef(
            TAG, SnapshotRef.tagBuilder(snapshot.snapshotId()).maxRefAgeMs(Long.MAX_VALUE).build())
        .build();
  }

  private static boolean hasDeletes(TableMetadata table) {
    Snapshot head = table.currentSnapshot();
    return head != null && !"0".equals(head.summary().get(SnapshotSummary.TOTAL_DELETE_FILES_PROP));
  }
}
