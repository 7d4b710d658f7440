package dev.firn.catalog.transaction;

import java.util.Set;
import org.apache.iceberg.catalog.TableIdentifier;
import org.jspecify.annotations.Nullable;

/**
 * What a catalog has said to a transaction. Unless it is {@link Answer#COMMITTED}, only the tables
 * show which changes have landed: a client's retry is refused by its own first attempt, and a
 * server may stop halfway.
 *
 * @param stalled if the transaction ran out of time, the tables that may be the cause
 */
public record TransactionResult(
    Answer answer, @Nullable RuntimeException failure, Set<TableIdentifier> stalled) {
  /** The kinds of answer. */
  public enum Answer {
    COMMITTED,
    /** A yes from a catalog that does not {@link CatalogTransactions#confirmsEveryChange}. */
    ACCEPTED,
    /** What has not landed by now never will. */
    REFUSED,
    /** It may have landed, or may do so later. */
    UNKNOWN
  }

  public static final TransactionResult COMMITTED =
      new TransactionResult(Answer.COMMITTED, null, Set.of());
  public static final TransactionResult ACCEPTED =
      new TransactionResult(Answer.ACCEPTED, null, Set.of());

  public static TransactionResult refused(RuntimeException failure) {
    return new TransactionResult(Answer.REFUSED, failure, Set.of());
  }

  public static TransactionResult unknown(RuntimeException failure) {
    return new TransactionResult(Answer.UNKNOWN, failure, Set.of());
  }
}
