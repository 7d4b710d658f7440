package dev.firn.source;

import dev.firn.columnar.batch.ChangeBatch;
import dev.firn.columnar.batch.ChangeOrigin;
import dev.firn.source.table.Projection;
import dev.firn.source.table.TableFingerprint;
import java.util.Optional;

/**
 * A table whose changes a stream is to deliver.
 *
 * @param from the position that the table already has; earlier transactions are skipped
 * @param fingerprint the table's fingerprint at that position
 * @param readBack if present, each change up to this snapshot only names a key, and the receiver
 *     gets that key's row as the snapshot has it
 */
public record TableSubscription(
    Projection projection,
    SourcePosition from,
    TableFingerprint fingerprint,
    Optional<SourceSnapshot> readBack,
    Receiver receiver) {
  /** How the changes to come relate to the rows that a table has. */
  public enum Continuity {
    CONTINUES,
    /** They take the place of its rows. */
    REPLACES,
    AFTER_GAP
  }

  /** Takes one table's changes, in log order. */
  public interface Receiver {
    ChangeBatch newBatch();

    /** The batch is the receiver's from now on. */
    void accept(ChangeBatch batch);

    void truncate(ChangeOrigin origin);

    default Continuity continuity() {
      return Continuity.CONTINUES;
    }

    /**
     * Whether changes are kept as they come, so that an old row is wanted whole, and with every
     * update.
     */
    default boolean keepsEvents() {
      return false;
    }

    default boolean wants(ChangeBatch.Operation operation) {
      return true;
    }

    /** Whether it wants the rows that the log has from somebody's snapshot. */
    default boolean wantsReads() {
      return true;
    }
  }
}
