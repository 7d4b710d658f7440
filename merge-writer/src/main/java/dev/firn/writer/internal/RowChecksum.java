package dev.firn.writer.internal;

import java.util.concurrent.atomic.LongAdder;

/**
 * The number of some encoded rows and the sum of their hashes, which no order changes. Thread-safe.
 */
final class RowChecksum {
  private final LongAdder sum = new LongAdder();
  private final LongAdder rows = new LongAdder();

  void add(byte[] row, int offset, int length) {
    sum.add(KeySet.hash(row, offset, length));
    rows.increment();
  }

  boolean hasSameRows(RowChecksum other) {
    return rows.sum() == other.rows.sum() && sum.sum() == other.sum.sum();
  }
}
