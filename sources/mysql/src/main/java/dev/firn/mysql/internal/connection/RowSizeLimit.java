package dev.firn.mysql.internal.connection;

/** The limit on one row, which is in the heap several times over on its way to a file. */
public final class RowSizeLimit {
  private RowSizeLimit() {}

  /** A quarter of the heap, and 256 MB at most. Tests lower it. */
  public static long maxBytes() {
    return Long.getLong(
        "firn.mysql.max-row-bytes", Math.min(256L << 20, Runtime.getRuntime().maxMemory() / 4));
  }
}
