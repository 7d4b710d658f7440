package dev.firn.engine.verify;

import dev.firn.catalog.FirnException;
import dev.firn.columnar.batch.ChangeBatch;
import dev.firn.columnar.batch.ChangeOrigin;
import dev.firn.source.TableSubscription;
import it.unimi.dsi.fastutil.longs.LongOpenHashSet;
import it.unimi.dsi.fastutil.longs.LongSet;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Supplier;

/**
 * Collects the keys of a table that the log changes between the lake's position and the source's
 * snapshot.
 */
final class InFlightKeys implements TableSubscription.Receiver {
  private static final int MAX_KEYS = 4_000_000;

  private final HashedRows.ComparedColumns columns;
  private final Supplier<ChangeBatch> batches;
  private final AtomicInteger keysOfAllTables;
  private final LongSet keys = new LongOpenHashSet();
  private boolean truncated;

  InFlightKeys(
      HashedRows.ComparedColumns columns,
      Supplier<ChangeBatch> batches,
      AtomicInteger keysOfAllTables) {
    this.columns = columns;
    this.batches = batches;
    this.keysOfAllTables = keysOfAllTables;
  }

  LongSet keys() {
    return keys;
  }

  boolean isTruncated() {
    return truncated;
  }

  @Override
  public ChangeBatch newBatch() {
    return batches.get();
  }

  @Override
  public void accept(ChangeBatch batch) {
    int before = keys.size();
    try (batch) {
      HashedRows rows = new HashedRows(columns, batch.sealedVectors(), batch.size());
      for (int row = 0; row < rows.size(); row++) {
        keys.add(rows.keyHash(row));
      }
    }
    if (keysOfAllTables.addAndGet(keys.size() - before) > MAX_KEYS) {
      throw new FirnException.OutsideFailure(
          "The lake is more than 4 million changed rows behind the source, too far to compare. Run"
              + " firn sync first, or let the service catch up.");
    }
  }

  @Override
  public void truncate(ChangeOrigin origin) {
    truncated = true;
  }
}
