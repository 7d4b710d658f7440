package dev.firn.source;

import java.time.Duration;
import org.jspecify.annotations.Nullable;

/**
 * The log, read in commit order.
 *
 * <p><b>Order of calls.</b> The engine calls {@link #stopAt} once, and then {@link #advance} over
 * and over. To commit, between two transactions, it calls {@link #position} and {@link #flush},
 * writes the tables and the checkpoint, and then may call {@link #acknowledge}. It can {@link
 * #close} the stream at any point, also inside a transaction; what was not committed is then read
 * again by a later stream.
 *
 * <p><b>Threads.</b> All calls come from the thread that uses the {@link Source}, and receivers
 * must be called only from within {@link #advance} and {@link #flush}. A stream may fetch ahead on
 * a thread of its own, within a bound in bytes.
 *
 * <p><b>Failures.</b> It throws as a source does, and a {@link TableOutOfSyncException} if the log
 * cannot say what happened to one table. It must let a receiver's exceptions through. After any
 * exception it is only closed.
 */
public interface ChangeStream extends AutoCloseable {
  /** Where a stream is after {@link #advance}. */
  enum ReadState {
    /** Part of a transaction has been delivered, so nothing can be committed. */
    INSIDE_TRANSACTION,
    /** After a whole transaction, or idle. */
    BETWEEN_TRANSACTIONS,
    /** Exactly at the position given to {@link #stopAt}. */
    AT_LIMIT,
    /**
     * Between transactions, and before one that the subscriptions do not fit. The stream goes no
     * further; once it is closed, the source describes its tables anew.
     */
    BEFORE_SCHEMA_CHANGE,
    /**
     * Between transactions, and before a record that cannot be read. The next {@link #advance}
     * throws the reason.
     */
    BEFORE_BAD_RECORD
  }

  /** Sets a position that the stream must not pass, or with null lifts it. */
  void stopAt(@Nullable SourcePosition limit);

  /**
   * Reads to the end of a transaction, or some way into a large one. If the log has nothing new, it
   * waits for at most so long.
   */
  ReadState advance(Duration wait);

  /** The position after the last whole transaction. */
  SourcePosition position();

  /** The number of row changes that this stream has read for its tables, flushed or not. */
  long changeCount();

  /**
   * Hands the batches that are not full yet to their receivers. It is called between transactions.
   */
  void flush();

  /**
   * Says that the lake has everything up to a position, so the source may discard that part of its
   * log. It takes effect by {@link #close} at the latest.
   */
  void acknowledge(SourcePosition position);

  /** Drops the rows that were not flushed, and closes their batches. */
  @Override
  void close();
}
