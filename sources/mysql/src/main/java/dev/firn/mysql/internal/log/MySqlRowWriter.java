package dev.firn.mysql.internal.log;

import dev.firn.columnar.batch.ChangeBatch;
import dev.firn.columnar.batch.ChangeOrigin;
import dev.firn.mysql.internal.catalog.MySqlTable;
import dev.firn.mysql.internal.types.MySqlColumnDecoder;
import dev.firn.mysql.internal.types.TextRow;
import dev.firn.source.column.RowBatcher;
import dev.firn.source.table.Projection;
import org.jspecify.annotations.Nullable;

/** Writes a table's rows to a batcher, by a projection. Not thread-safe. */
public final class MySqlRowWriter {
  private final RowBatcher batches;
  private final MySqlColumnDecoder[] decoders;
  private final int[] columnIndexes;
  private final boolean[] inKey;

  public MySqlRowWriter(Projection projection, RowBatcher batches) {
    this.batches = batches;
    MySqlTable table = (MySqlTable) projection.table();
    columnIndexes = columnIndexes(projection);
    decoders = new MySqlColumnDecoder[columnIndexes.length];
    inKey = new boolean[columnIndexes.length];
    for (int i = 0; i < columnIndexes.length; i++) {
      decoders[i] =
          new MySqlColumnDecoder(table.column(columnIndexes[i]).definition(), batches.column(i));
      inKey[i] = table.key().contains(projection.outputs().get(i).column().id());
    }
  }

  /** The indexes in the table of a projection's columns. */
  public static int[] columnIndexes(Projection projection) {
    return projection.outputs().stream()
        .mapToInt(((MySqlTable) projection.table())::indexOf)
        .toArray();
  }

  public void write(
      TextRow row,
      boolean onlyKey,
      ChangeBatch.Operation operation,
      @Nullable ChangeOrigin origin) {
    batches.startRow(origin);
    long bytes = 0;
    for (int i = 0; i < columnIndexes.length; i++) {
      if (!onlyKey || inKey[i]) {
        bytes += decoders[i].decode(row, columnIndexes[i]);
      }
    }
    batches.endRow(operation, bytes);
  }
}
