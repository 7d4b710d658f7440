package dev.firn.writer;

import dev.firn.feed.internal.KeyList;
import dev.firn.writer.internal.KeySet;
import java.util.Arrays;

/**
 * The net effect of a change log on each key that it names.
 *
 * <p>A <i>version</i> of a row is a number: a row of the log, {@link #NONE}, or below that the
 * stored row of a key, as it was before the log. Each key ends at a latest version, and each row of
 * the log points to the version before it, from which it takes the values that it lacks. A key
 * change points to the old key's version, so values follow the row.
 */
final class Fold {
  static final int NONE = -1;

  private final KeySet keys = new KeySet();
  private final int[] latest;
  private final int[] earlier;

  Fold(ChangeLog log, Layout layout) {
    boolean keepsDeleted = layout.deletedColumn() >= 0;
    int[] keyOf = log.numberKeys(layout, keys);
    earlier = new int[log.size()];
    latest = new int[keys.keys().size()];
    Arrays.setAll(latest, Fold::stored);
    for (int row = 0; row < log.size(); row++) {
      int key = keyOf[row];
      boolean follows =
          row > 0
              && log.batch(row - 1).operation(log.rowInBatch(row - 1))
                  == ChangeBatch.Operation.BEFORE;
      earlier[row] = follows ? earlier[row - 1] : latest[key];
      latest[key] = log.removes(row) && !keepsDeleted ? NONE : row;
    }
  }

  /** The version that is a key's stored row; applied to such a version, the key. */
  static int stored(int keyOrVersion) {
    return -2 - keyOrVersion;
  }

  KeyList keys() {
    return keys.keys();
  }

  int latest(int key) {
    return latest[key];
  }

  int earlier(int row) {
    return earlier[row];
  }
}
