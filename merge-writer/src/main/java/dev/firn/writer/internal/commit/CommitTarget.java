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
 * What an open commit builds on and is handed to: the {@link CatalogCommitTarget}, or one writer's
 * {@code BucketAssignment} of it.
 */
public interface CommitTarget extends AutoCloseable {
  String name();

  /** The table as it was last loaded. */
  TableMetadata base();

  /** The table's properties after all that was handed over. */
  Map<String, String> properties();

  /** Loads the table again, and says whether rows may now lie elsewhere. */
  boolean reload();

  /** More than the number of any row that the table has ever had. */
  long nextSequence();

  /**
   * Fills a workspace with the files after all that was handed over, and brings the deleted keys
   * there.
   */
  void loadFiles(
      Table table, MergeContext work, RowLocator finder, @Nullable DeletedKeys deletedKeys);

  /** Whether it takes the keys of removed rows too. */
  boolean needsRemovedKeys();

  /** Returns false if it was refused. */
  boolean commit(MergeResult merged, CommitInfo commit) throws UnknownOutcomeException;

  /** The same for files that hold the rows of those they replace. */
  boolean commitRewrite(
      MergeContext work, Map<String, DeleteFile> deletes, Map<String, String> summary)
      throws UnknownOutcomeException;

  @Override
  void close();
}
