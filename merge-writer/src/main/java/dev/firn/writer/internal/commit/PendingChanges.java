package dev.firn.writer.internal.commit;

import dev.firn.columnar.batch.ChangeBatch;
import dev.firn.writer.internal.commit.PendingCommit.PreparedFiles;
import dev.firn.writer.internal.merge.ChangeJournal;
import dev.firn.writer.table.BulkLoad;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Predicate;
import org.apache.iceberg.DataFile;
import org.jspecify.annotations.Nullable;

/**
 * The changes that a {@link PendingCommit} makes its files of, in their order: an optional
 * replacement of the whole table, then what other writers have prepared or the batches in the
 * journal, then those in memory.
 */
final class PendingChanges {
  private boolean replacesAllRows;
  private @Nullable BulkLoad load;
  private final List<PreparedFiles> preparedByOthers = new ArrayList<>();
  private final ChangeJournal journal;
  private final List<ChangeBatch> buffer = new ArrayList<>();
  private long bufferedBytes;

  PendingChanges(Path journalFolder) {
    this.journal = new ChangeJournal(journalFolder);
  }

  boolean replacesAllRows() {
    return replacesAllRows;
  }

  boolean hasLoad() {
    return load != null;
  }

  List<DataFile> loadedFiles() {
    return load == null ? List.of() : load.files();
  }

  List<PreparedFiles> preparedByOthers() {
    return preparedByOthers;
  }

  ChangeJournal journal() {
    return journal;
  }

  List<ChangeBatch> buffer() {
    return buffer;
  }

  long bufferedBytes() {
    return bufferedBytes;
  }

  void addBufferedBytes(long bytes) {
    bufferedBytes += bytes;
  }

  /** Whether there are any but those in memory. */
  boolean hasFiles() {
    return replacesAllRows || load != null || !preparedByOthers.isEmpty() || !journal.isEmpty();
  }

  void append(BulkLoad newLoad) {
    if (load != null) {
      throw new IllegalStateException("The open commit has a load already");
    }
    load = newLoad;
  }

  /** Takes the place of the table's rows. There must be no changes so far. */
  void replace(@Nullable BulkLoad newLoad) {
    replacesAllRows = true;
    load = newLoad;
  }

  void clearBuffer() {
    buffer.forEach(ChangeBatch::close);
    buffer.clear();
    bufferedBytes = 0;
  }

  /**
   * @param keepFile tests the load's files, of which the others are removed
   */
  void clear(Predicate<String> keepFile) {
    clearBuffer();
    if (load != null) {
      load.deleteFilesExcept(keepFile);
    }
    load = null;
    replacesAllRows = false;
    preparedByOthers.clear();
    journal.clear();
  }
}
