package dev.firn.source.ability;

import dev.firn.columnar.batch.ChangeBatch;
import java.util.List;
import org.apache.arrow.vector.FieldVector;

/**
 * A {@code TableSubscription.Receiver} that can read values back from the lake. The engine
 * implements it, for a source whose log leaves out values that it needs.
 */
public interface SupportsRowLookup {
  /**
   * Passes some columns of the rows with some keys, as all accepted batches leave them. Call it on
   * the stream's thread. The batch of keys stays the caller's.
   */
  void lookUp(ChangeBatch keys, List<Integer> batchColumns, FoundRowConsumer receiver);

  /** Takes the rows that were found. It may be given one twice. */
  interface FoundRowConsumer {
    /**
     * Takes one row.
     *
     * @param keyRow the key's row in the batch of keys
     * @param vectors one for each wanted column, then the rescued values; valid during the call
     * @param row the found row's index in the vectors
     */
    void found(int keyRow, List<FieldVector> vectors, int row);
  }
}
