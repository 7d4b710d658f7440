package dev.firn.writer.internal.merge;

import dev.firn.writer.internal.files.WriteLayout;
import dev.firn.writer.internal.merge.RowLocator.RowLocations;
import dev.firn.writer.spec.TableSpec.MergeRule;
import java.util.Arrays;
import java.util.BitSet;

/**
 * The net effect of a change log on each key that it names.
 *
 * <p>A <i>version</i> of a row is a number: a row of the log, {@link #NONE}, or below that the
 * stored row of a key, as it was before the log. Each key ends at a latest version, and each row of
 * the log points to the version before it, from which it takes the values that it lacks. A key
 * change points to the old key's version, so values follow the row.
 */
final class ChangeFolder {
  static final int NONE = -1;

  private final ChangeLog log;
  private final RowLocations old;
  private final int[] latest;
  private final int[] earlier;

  /**
   * @param keyOf each row's key
   * @param skipped the rows that have no effect
   */
  ChangeFolder(ChangeLog log, WriteLayout layout, int[] keyOf, RowLocations old, BitSet skipped) {
    this.log = log;
    this.old = old;
    boolean tolerant = layout.has(MergeRule.MISSING_ROWS);
    boolean keepsDeleted = layout.deletedColumn() >= 0;
    earlier = new int[log.size()];
    latest = new int[old.size()];
    Arrays.setAll(latest, ChangeFolder::stored);
    for (int row = skipped.nextClearBit(0); row < log.size(); row = skipped.nextClearBit(row + 1)) {
      int key = keyOf[row];
      // A key change that comes again finds its row under the new key.
      boolean follows =
          row > 0
              && log.isBefore(row - 1)
              && !skipped.get(row - 1)
              && (!tolerant || isRow(earlier[row - 1]));
      earlier[row] = follows ? earlier[row - 1] : latest[key];
      latest[key] = log.removes(row) && !keepsDeleted ? NONE : row;
    }
  }

  /** The version that is a key's stored row; applied to such a version, the key. */
  static int stored(int keyOrVersion) {
    return -2 - keyOrVersion;
  }

  /** A soft delete leaves a row too, unless there was none to delete. */
  boolean isRow(int version) {
    int at = version;
    while (at >= 0 && log.removes(at)) {
      at = earlier[at];
    }
    return at >= 0 || (at != NONE && old.file(stored(at)) != null);
  }

  boolean changes(int key) {
    return latest[key] != stored(key);
  }

  int latest(int key) {
    return latest[key];
  }

  int earlier(int row) {
    return earlier[row];
  }
}
