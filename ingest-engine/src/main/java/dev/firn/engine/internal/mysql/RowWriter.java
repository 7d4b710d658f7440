package dev.firn.engine.internal.mysql;

import dev.firn.engine.internal.source.Projection;
import dev.firn.source.column.RowBatcher;
import dev.firn.writer.internal.ChangeBatch;
import dev.firn.writer.internal.Origin;
import org.jspecify.annotations.Nullable;

/** Writes a table's rows to a batcher, by a projection. Not thread-safe. */
final class RowWriter {
  private final RowBatcher batches;
  private final MySqlColumnDecoder[] decoders;
  private final int[] places;
  private final boolean[] inKey;

  RowWriter(Projection projection, RowBatcher batches) {
    this.batches = batches;
    MySqlTable table = (MySqlTable) projection.table();
    places = places(projection);
    decoders = new MySqlColumnDecoder[places.length];
    inKey = new boolean[places.length];
    for (int i = 0; i < places.length; i++) {
      decoders[i] = new MySqlColumnDecoder(table.column(places[i]).definition(), batches.column(i));
      inKey[i] = table.key().contains(projection.outputs().get(i).column().id());
    }
  }

  /** The places in the table of a projection's columns. */
  static int[] places(Projection projection) {
    return projection.outputs().stream()
        .mapToInt(((MySqlTable) projection.table())::placeOf)
        .toArray();
  }

  void write(Row row, boolean onlyKey, ChangeBatch.Operation operation, @Nullable Origin origin) {
    batches.startRow(origin);
    long bytes = 0;
    for (int i = 0; i < places.length; i++) {
      if (!onlyKey || inKey[i]) {
        bytes += decoders[i].decode(row, places[i]);
      }
    }
    batches.endRow(operation, bytes);
  }
}
