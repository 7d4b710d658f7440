package dev.firn.engine.internal.postgres;

import dev.firn.catalog.FirnException;
import dev.firn.engine.internal.source.TableName;

/** The limit on one row. A row is in the heap several times over on its way to a file. */
final class RowSize {
  static final long LARGEST = Math.min(256L << 20, Runtime.getRuntime().maxMemory() / 4);

  private RowSize() {}

  static void check(TableName table, int bytes) {
    if (bytes > LARGEST) {
      throw new FirnException.NeedsDecision(
          "%s has a row of %d MB, and the limit is %d MB: a quarter of the heap, and 256 MB at most. Nothing was lost. Raise the heap with FIRN_OPTS=-Xmx…, or exclude the column."
              .formatted(table, bytes >> 20, LARGEST >> 20));
    }
  }
}
