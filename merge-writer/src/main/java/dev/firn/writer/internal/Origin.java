package dev.firn.writer.internal;

import org.jspecify.annotations.Nullable;

/**
 * The source transaction that made a change. What the source does not tell is null.
 *
 * @param commitMicros when it committed, since 1970
 * @param read whether the source's own snapshot read the row, so that an insert is no change
 */
public record Origin(
    long commitMicros,
    @Nullable Long transaction,
    @Nullable Long lsn,
    @Nullable Long xmin,
    boolean read) {
  public Origin(
      long commitMicros, @Nullable Long transaction, @Nullable Long lsn, @Nullable Long xmin) {
    this(commitMicros, transaction, lsn, xmin, false);
  }
}
