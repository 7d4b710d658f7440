package dev.firn.source.ability;

import dev.firn.source.Source;
import dev.firn.source.TableSubscription;
import dev.firn.source.table.TableName;
import java.util.Optional;
import java.util.Set;
import java.util.function.Consumer;

/**
 * A source that {@link SupportsReplay} and can lend tables to a second connection, so that its own
 * stream need not go back for them. A new connection alone would not do, as such a source knows its
 * tables only from what its streams have read.
 */
public interface SupportsSecondReader {

  /** The source, if it can lend tables. */
  static Optional<SupportsSecondReader> of(Source source) {
    return source instanceof SupportsSecondReader lender && lender.canBeReadTwice()
        ? Optional.of(lender)
        : Optional.empty();
  }

  /** Whether two readers can be at different places in the log. */
  boolean canBeReadTwice();

  /**
   * Whether a stream has stopped because the log must be read again for this table. If the next
   * stream has the table all the same, it does that itself.
   */
  boolean needsRereading(TableName table);

  /** Lends some tables for one pass. It is called while no stream is open. */
  Loan lend(Set<TableName> tables);

  /**
   * Writes the bad events that second readers have found, if there are any. It is called while no
   * stream is open.
   *
   * @param commit opens the dead-letter table, has the consumer write to it, and commits it
   */
  void recordDeadLetters(Consumer<Consumer<TableSubscription>> commit);

  /** Some tables, while a second connection reads for them. */
  interface Loan {

    /**
     * Opens that connection, on any thread. Its one stream skips the changes of all other tables.
     */
    Source connect();

    /**
     * Whether the stream has passed bad events that the dead-letter table lacks. Nothing that it
     * has delivered may then be committed.
     */
    boolean hasUnrecordedDeadLetters();

    /**
     * Tells the lender what the connection has learned. It is called once, by the lender's thread,
     * after the connection has been closed.
     *
     * @return whether another pass would get further for that
     */
    boolean end();
  }
}
