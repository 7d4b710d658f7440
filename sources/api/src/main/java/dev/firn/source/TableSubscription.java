package dev.firn.source;

import dev.firn.columnar.batch.ChangeBatch;
import dev.firn.columnar.batch.ChangeOrigin;
import dev.firn.source.table.Projection;
import dev.firn.source.table.RowCondition;
import dev.firn.source.table.TableFingerprint;
import java.util.Optional;

/**
 * A table whose changes a stream is to deliver.
 *
 * @param from the position that the table already has; earlier transactions are skipped
 * @param fingerprint the table's fingerprint at that position
 * @param readBack present only after a copy in several ranges was resumed, so that the table has
 *     rows of different times. For each change up to this snapshot's position, the stream then
 *     delivers the key's row as the snapshot has it, or a delete. A stream whose changes carry
 *     whole rows may ignore it
 */
public record TableSubscription(
    Projection projection,
    SourcePosition from,
    TableFingerprint fingerprint,
    Optional<SourceSnapshot> readBack,
    Receiver receiver) {
  /** Gives the receiver the rows of the {@link #readBack} snapshot that meet a condition. */
  public void readBackRows(RowCondition condition) {
    readBack
        .orElseThrow()
        .read(
            projection,
            condition,
            receiver::newBatch,
            batch -> {
              receiver.accept(batch);
              return receiver.newBatch();
            });
  }

  /** How the changes to come relate to the rows that a table has. */
  public enum Continuity {
    /** They follow on from its rows. */
    CONTINUES,
    /** They take the place of its rows. */
    REPLACES,
    /** The table keeps its rows, but the log has lost changes in between. */
    AFTER_GAP
  }

  /**
   * Takes one table's changes, in log order. The engine implements it, and a source normally writes
   * to it through a {@code RowBatcher}.
   */
  public interface Receiver {
    /** An empty batch. The stream must close it, unless it passes it to {@link #accept}. */
    ChangeBatch newBatch();

    /** Takes a batch, and closes it when done. It may hold part of a transaction, or several. */
    void accept(ChangeBatch batch);

    /**
     * Removes all rows. Changes from before the truncation must have been passed to {@link
     * #accept}.
     */
    void truncate(ChangeOrigin origin);

    default Continuity continuity() {
      return Continuity.CONTINUES;
    }

    /**
     * Whether the table has {@code mode: append}. It then wants the whole old row with every update
     * and delete.
     */
    default boolean keepsEvents() {
      return false;
    }

    /** Whether the table's rule takes such changes. The stream must leave out the others. */
    default boolean wants(ChangeBatch.Operation operation) {
      return true;
    }

    /** Whether it wants the rows that a connector's own snapshot has put into the log. */
    default boolean wantsReads() {
      return true;
    }
  }
}
