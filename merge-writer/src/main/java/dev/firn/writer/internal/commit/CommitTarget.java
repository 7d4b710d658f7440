package dev.firn.writer.internal.commit;

import dev.firn.writer.internal.commit.CommitRetryLoop.UnknownOutcomeException;
import dev.firn.writer.internal.files.MergeContext;
import dev.firn.writer.internal.merge.DeletedKeys;
import dev.firn.writer.internal.merge.RowLocator;
import dev.firn.writer.spec.CommitInfo;
import java.util.Map;
import org.apache.iceberg.DeleteFile;
import org.apache.iceberg.Table;
import org.apache.iceberg.TableMetadata;
import org.jspecify.annotations.Nullable;

/**
 * Where a {@link PendingCommit} reads the table's files, and where it commits: either a {@link
 * CatalogCommitTarget}, or the {@code BucketAssignment} of one of a job's writers.
 */
public interface CommitTarget extends AutoCloseable {
  String name();

  /** The table as it was last loaded. */
  TableMetadata base();

  /** The table's properties after every commit that this target has accepted. */
  default Map<String, String> properties() {
    return base().properties();
  }

  /** Loads the table again, and says whether rows may now lie elsewhere. */
  boolean reload();

  /** More than the sequence number of any row that the table has ever had. */
  long nextSequence();

  /**
   * Loads the table's files into the context, as every accepted commit leaves them, and updates the
   * deleted keys to match.
   */
  void loadFiles(
      Table table, MergeContext work, RowLocator locator, @Nullable DeletedKeys deletedKeys);

  /** Whether a commit must also have files with the keys of the rows that it removes. */
  default boolean needsRemovedKeys() {
    return false;
  }

  /** Returns false if it was refused. */
  boolean commit(MergeResult merged, CommitInfo commit) throws UnknownOutcomeException;

  /** The same for files that hold the rows of those they replace. */
  boolean commitRewrite(
      MergeContext work, Map<String, DeleteFile> deletes, Map<String, String> summary)
      throws UnknownOutcomeException;

  @Override
  void close();
}
