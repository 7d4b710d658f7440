package dev.firn.feed;

import java.io.Serializable;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * A part of some {@link Changes}, which another process can read with {@link ChangeFeed#read}. It
 * holds only numbers, so it can travel as JSON too. The components may change in any release.
 *
 * @param start the snapshot before the split's first commit, or null for an empty table
 * @param commits the snapshots that its commits lead to, oldest first
 * @param slice which of the {@code slices} parts of each commit's rows it has, from 0
 * @param end the last snapshot of the whole range
 * @param schemaId the schema of the whole range's rows
 * @param laterSchemaChanges those between the split's last commit and the end, newest first
 */
public record ChangeSplit(
    @Nullable Long start,
    List<Long> commits,
    int slice,
    int slices,
    boolean net,
    long end,
    int schemaId,
    List<Integer> keyFieldIds,
    List<SchemaChange> laterSchemaChanges)
    implements Serializable {

  /**
   * A commit after which the table had another schema.
   *
   * @param copied whether a copy may have replaced columns with others of the same name
   */
  public record SchemaChange(int earlierSchemaId, boolean copied) implements Serializable {}

  public ChangeSplit {
    commits = List.copyOf(commits);
    keyFieldIds = List.copyOf(keyFieldIds);
    laterSchemaChanges = List.copyOf(laterSchemaChanges);
  }
}
