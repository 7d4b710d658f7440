package dev.firn.engine.internal.mysql;

import dev.firn.engine.internal.source.Projection;
import dev.firn.writer.internal.ChangeBatch;
import java.util.List;

/** Puts rows into batches, by a projection. Not thread-safe. */
final class RowWriter {
  private static final int BATCH_ROWS = 16_384;
  private static final int BATCH_BYTES = 4 << 20;

  private final ColumnWriter[] writers;
  private final int[] places;
  private final boolean[] inKey;
  private long bytes;

  RowWriter(Projection projection) {
    MySqlTable table = (MySqlTable) projection.table();
    List<Projection.Output> outputs = projection.outputs();
    places = outputs.stream().mapToInt(table::placeOf).toArray();
    writers = new ColumnWriter[places.length];
    inKey = new boolean[places.length];
    for (int i = 0; i < places.length; i++) {
      writers[i] = new ColumnWriter(table.column(places[i]).definition(), outputs.get(i));
      inKey[i] = table.key().contains(outputs.get(i).column().id());
    }
  }

  /** The places in the table of the columns that it writes. */
  int[] places() {
    return places.clone();
  }

  /** Returns whether the batch is full. */
  boolean write(Row row, boolean onlyKey, ChangeBatch.Operation operation, ChangeBatch batch) {
    bytes = batch.size() == 0 ? 0 : bytes;
    for (int i = 0; i < places.length; i++) {
      if (!onlyKey || inKey[i]) {
        bytes += writers[i].write(row, places[i], batch);
      }
    }
    batch.endRow(operation);
    return operation != ChangeBatch.Operation.BEFORE
        && (batch.size() >= BATCH_ROWS || bytes >= BATCH_BYTES);
  }
}
