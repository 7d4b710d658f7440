package dev.firn.source;

import java.time.Duration;
import org.jspecify.annotations.Nullable;

/**
 * The log, read in commit order. The source fetches ahead in the background, within a bound in
 * bytes; receivers are called on the thread that calls {@link #advance} and {@link #flush}.
 */
public interface ChangeStream extends AutoCloseable {
  /** Where a stream stands. */
  enum ReadState {
    INSIDE_TRANSACTION,
    BETWEEN_TRANSACTIONS,
    /** Exactly at the position given to {@link #stopAt}. */
    AT_LIMIT,
    /**
     * Between transactions, and before one that the subscriptions do not fit. The stream goes no
     * further; once it is closed, the source describes its tables anew.
     */
    BEFORE_SCHEMA_CHANGE,
    /**
     * Between transactions, and before a record that cannot be read. Going on throws the reason.
     */
    BEFORE_BAD_RECORD
  }

  /** Sets a position that the stream must not pass, or with null lifts it. */
  void stopAt(@Nullable SourcePosition limit);

  /** Reads to the end of a transaction, or some way into a large one, waiting at most so long. */
  ReadState advance(Duration wait);

  /** The position after the last whole transaction. */
  SourcePosition position();

  /** The row changes delivered so far. */
  long changeCount();

  /** Hands the batches that are not full yet to their receivers. */
  void flush();

  /**
   * Lets the source recycle its log up to a position. It takes effect by {@link #close} at the
   * latest.
   */
  void acknowledge(SourcePosition position);

  @Override
  void close();
}
