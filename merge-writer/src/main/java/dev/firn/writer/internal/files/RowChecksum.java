package dev.firn.writer.internal.files;

import dev.firn.columnar.keys.KeySet;
import java.util.concurrent.atomic.LongAdder;

/**
 * The number of some encoded rows and the sum of their hashes, which no order changes. Thread-safe.
 */
public final class RowChecksum {
  private final LongAdder sum = new LongAdder();
  private final LongAdder rows = new LongAdder();

  public void add(byte[] row, int offset, int length) {
    sum.add(KeySet.hash(row, offset, length));
    rows.increment();
  }

  public boolean hasSameRows(RowChecksum other) {
    return rows.sum() == other.rows.sum() && sum.sum() == other.sum.sum();
  }
}
