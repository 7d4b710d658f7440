package dev.firn.feed;

/**
 * The number that goes through the sorter with a row. It says where the row is stored, and whether
 * it was added or removed, which is its sign.
 */
final class RowTag {
  private RowTag() {}

  /**
   * @param part the place of the row's {@link RowDifference.FileRows} in their list
   */
  static long of(int part, int position, boolean added) {
    return (added ? 0 : Long.MIN_VALUE) | ((long) part << Integer.SIZE) | position;
  }

  static boolean isAdded(long tag) {
    return tag >= 0;
  }

  static int part(long tag) {
    return (int) (tag >>> Integer.SIZE) & Integer.MAX_VALUE;
  }

  static int position(long tag) {
    return (int) tag;
  }
}
