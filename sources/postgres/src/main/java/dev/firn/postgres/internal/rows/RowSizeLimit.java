package dev.firn.postgres.internal.rows;

import dev.firn.source.table.TableName;

/** The limit on one row. A row is in the heap several times over on its way to a file. */
public final class RowSizeLimit {
  public static final long MAX_BYTES = Math.min(256L << 20, Runtime.getRuntime().maxMemory() / 4);

  private RowSizeLimit() {}

  /** What to say of a row that is over the limit. */
  public static String problem(TableName table, int bytes) {
    return "%s has a row of %d MB, and the limit is %d MB: a quarter of the heap, and 256 MB at most. Raise the heap with FIRN_OPTS=-Xmx…, shorten the row, or exclude the column."
        .formatted(table, bytes >> 20, MAX_BYTES >> 20);
  }
}
