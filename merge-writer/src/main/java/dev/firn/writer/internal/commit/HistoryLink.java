package dev.firn.writer.internal.commit;

import dev.firn.writer.internal.files.TableFiles;
import dev.firn.writer.spec.CommitInfo;
import java.util.Map;
import java.util.UUID;
import org.apache.iceberg.Schema;
import org.apache.iceberg.TableMetadata;

/**
 * The properties by which a table tells its history table what that has to record. A commit whose
 * changes the history has too names the history's commit. Any other commit of rows or columns
 * leaves an {@link UnrecordedCommit}, also while no history is being kept.
 */
public final class HistoryLink {
  /** The name of the history table, which is in the table's namespace. */
  public static final String TABLE = "firn.history.table";

  /** The id of the history's last commit of changes. Both tables have it. */
  public static final String COMMIT_ID = "firn.history.commit-id";

  private static final String UNRECORDED = "firn.history.unrecorded";

  /**
   * The last commit that has changed the table by other means than changes that the history got.
   *
   * @param id empty if there was none; that of the history's commit, if that has some of its
   *     changes
   * @param previousId the id of the one before it
   * @param parentId the snapshot that it was made on, or -1
   */
  public record UnrecordedCommit(String id, String previousId, long parentId) {
    public static UnrecordedCommit of(TableMetadata table) {
      String[] parts = table.property(UNRECORDED, "::-1").split(":", 3);
      return new UnrecordedCommit(parts[0], parts[1], Long.parseLong(parts[2]));
    }
  }

  private HistoryLink() {}

  /** The properties of a commit on this version of a table whose changes the history lacks. */
  public static Map<String, String> unrecorded(TableMetadata base, String id) {
    return Map.of(
        UNRECORDED,
        String.join(
            ":",
            id,
            UnrecordedCommit.of(base).id,
            Long.toString(TableCommitter.currentSnapshotId(base))));
  }

  /** The properties that any commit of files has to add, given the schema that it has. */
  static Map<String, String> toProperties(
      TableMetadata base, Schema schema, TableFiles files, CommitInfo commit) {
    return base.properties().containsKey(TABLE)
            && !commit.properties().containsKey(COMMIT_ID)
            && (files.removesAny() || !files.added().isEmpty() || !schema.sameSchema(base.schema()))
        ? unrecorded(base, UUID.randomUUID().toString())
        : Map.of();
  }
}
