package dev.firn.engine.internal.source;

import dev.firn.writer.internal.ChangeBatch;
import dev.firn.writer.internal.RowLookup;
import java.util.List;

/** What a {@link Subscription.Receiver} implements if it can tell the values that its rows have. */
public interface StoredValues {
  /**
   * Passes some columns of the rows with some keys, as all accepted batches leave them. Call it on
   * the stream's thread. The batch of keys stays the caller's.
   */
  void lookUp(ChangeBatch keys, List<Integer> batchColumns, RowLookup.Receiver receiver);
}
