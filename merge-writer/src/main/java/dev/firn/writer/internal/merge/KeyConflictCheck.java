package dev.firn.writer.internal.merge;

import static java.util.Objects.requireNonNull;

import dev.firn.catalog.FirnException;
import dev.firn.columnar.batch.ChangeBatch.Operation;
import dev.firn.writer.internal.files.LiveDataFile;
import dev.firn.writer.internal.files.MergeContext;
import dev.firn.writer.internal.files.UncommittedFiles;
import dev.firn.writer.internal.merge.RowLocator.RowLocations;
import java.util.BitSet;
import java.util.List;

/**
 * Keeps a pipeline from replacing or removing another's rows in a table that they share.
 *
 * <p>A file's name tells whose rows it holds, unless another engine or the first release wrote it.
 * A row in such a file is taken to be the pipeline's own if the source updates or deletes it. If
 * the source says that its key is new, it must be another's.
 *
 * @param writerId the pipeline, as file names have it
 * @param otherPipelines the other pipelines' names
 * @param repeatedCopy whether inserts are a copy of rows that the pipeline may have stored before
 */
record KeyConflictCheck(String writerId, List<String> otherPipelines, boolean repeatedCopy) {
  /**
   * Throws if a change would replace another's row. Where the log only deletes the key of such a
   * row, that row is taken out of the locations, so that it stays.
   */
  void check(MergeContext work, ChangeLog log, int[] keyOf, RowLocations old) {
    BitSet met = new BitSet();
    BitSet foreign = new BitSet();
    BitSet claimed = new BitSet();
    for (int row = 0; row < log.size(); row++) {
      int key = keyOf[row];
      LiveDataFile file = old.file(key);
      if (file == null || file.writerId().equals(writerId)) {
        continue;
      }
      if (!file.writerId().isEmpty()) {
        foreign.set(key);
        if (log.operation(row) != Operation.DELETE) {
          claimed.set(key);
        }
      } else if (!met.get(key) && isNewKey(log, keyOf, row)) {
        claimed.set(key);
      }
      met.set(key);
    }
    requireDeleted(work, old, claimed);
    foreign.andNot(claimed);
    foreign.stream().forEach(old::forget);
  }

  private boolean isNewKey(ChangeLog log, int[] keyOf, int row) {
    return switch (log.operation(row)) {
      case INSERT -> !repeatedCopy;
      case UPDATE -> row > 0 && log.isBefore(row - 1) && keyOf[row - 1] != keyOf[row];
      case BEFORE, DELETE -> false;
    };
  }

  /** The key of a row that is deleted softly is free. */
  private void requireDeleted(MergeContext work, RowLocations old, BitSet keys) {
    int deleted = work.layout().deletedColumn();
    if (keys.isEmpty()) {
      return;
    }
    if (deleted < 0) {
      throw conflict(old, keys.nextSetBit(0));
    }
    try (StoredRowFetcher stored = new StoredRowFetcher(work, old)) {
      stored.forEach(
          keys.stream().toArray(),
          deleted,
          key -> {
            if (!stored.isDeleted(stored.row(key))) {
              throw conflict(old, key);
            }
          });
    }
  }

  private FirnException conflict(RowLocations old, int key) {
    String owner = requireNonNull(old.file(key)).writerId();
    for (String other : otherPipelines) {
      if (UncommittedFiles.writerId(other).equals(owner)) {
        return new FirnException.NeedsDecision(
            "One of its rows has the key of a row that the pipeline %s has stored in this shared table. First make the keys differ between the sources, or give the table another name under to"
                .formatted(other));
      }
    }
    return new FirnException.NeedsDecision(
        "One of its new rows has a key that is stored already in the table that it shares with %s. Firn cannot tell whose the stored row is, and a repeated copy would replace it. So first make the keys differ between the sources, or give the table another name under to"
            .formatted(String.join(", ", otherPipelines)));
  }
}
