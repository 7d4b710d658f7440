package dev.firn.postgres.internal.log;

import dev.firn.columnar.batch.ChangeBatch;
import dev.firn.columnar.batch.ChangeOrigin;
import dev.firn.postgres.internal.catalog.PostgresTable;
import dev.firn.postgres.types.PostgresColumnDecoder;
import dev.firn.postgres.types.PostgresType;
import dev.firn.source.TableOutOfSyncException;
import dev.firn.source.TableSubscription;
import dev.firn.source.column.RowBatcher;
import dev.firn.source.table.Projection;
import java.util.List;
import java.util.Set;
import java.util.stream.IntStream;

/** Decodes rows from the log into batches, and hands those to the table's receiver. */
final class BatchingTupleSink implements TupleSink {
  private final PostgresTable table;
  private final TableSubscription.Receiver receiver;
  private final List<Projection.Output> outputs;
  private final PostgresColumnDecoder[] decoders;

  /** For each output column, its index in a tuple. */
  private final int[] tupleIndexes;

  private final int[] everyColumn;
  private final int[] identifyingColumns;
  private final RowBatcher rows;

  BatchingTupleSink(Projection projection, TableSubscription.Receiver receiver) {
    this.table = (PostgresTable) projection.table();
    this.receiver = receiver;
    this.outputs = projection.outputs();
    this.rows = RowBatcher.ofLog(outputs, RowBatcher.SMALL_BATCH_BYTES, receiver);
    this.tupleIndexes =
        outputs.stream().mapToInt(output -> table.indexOf(output.column().id())).toArray();
    this.decoders = new PostgresColumnDecoder[tupleIndexes.length];
    this.everyColumn = IntStream.range(0, tupleIndexes.length).toArray();
    this.identifyingColumns =
        table.key().isEmpty()
            ? everyColumn
            : table.key().stream().mapToInt(projection::indexOf).toArray();
    setRealColumns(Set.of());
  }

  /**
   * Sets the tuple indexes of the columns that the log still has as type real. Their text is read
   * as a float, even if the column has been widened since.
   */
  void setRealColumns(Set<Integer> realColumns) {
    for (int column = 0; column < decoders.length; column++) {
      PostgresType type = table.postgresColumns().get(tupleIndexes[column]).type();
      PostgresType logged =
          realColumns.contains(tupleIndexes[column])
              ? new PostgresType(PostgresType.Kind.FLOAT4, -1, type.delimiter())
              : type;
      decoders[column] = PostgresColumnDecoder.ofText(logged, rows.column(column));
    }
  }

  @Override
  public void row(ChangeBatch.Operation operation, LogTuple tuple) {
    if (!receiver.wants(operation)) {
      return;
    }
    rows.startRow(tuple.origin());
    long bytes = 0;
    for (int column : identifyingColumns) {
      int index = tupleIndexes[column];
      if (tuple.isUnchanged(index) || (!table.key().isEmpty() && !tuple.hasValue(index))) {
        throw new TableOutOfSyncException(
            table.name(), "a change in the log does not say which row it means");
      }
    }
    for (int column :
        operation.removes() && !receiver.keepsEvents() ? identifyingColumns : everyColumn) {
      int index = tupleIndexes[column];
      if (tuple.hasValue(index)) {
        try {
          bytes += tuple.decode(index, decoders[column]);
        } catch (IllegalArgumentException e) {
          throw new TableOutOfSyncException(
              table.name(),
              "in the log's column " + outputs.get(column).column().name() + ", " + e.getMessage());
        }
      } else if (tuple.isUnchanged(index)) {
        rows.column(column).markUnchanged();
      }
    }
    rows.endRow(operation, bytes);
  }

  @Override
  public void truncate(ChangeOrigin origin) {
    flush();
    receiver.truncate(origin);
  }

  @Override
  public void flush() {
    rows.flush();
  }

  @Override
  public void close() {
    rows.close();
  }
}
