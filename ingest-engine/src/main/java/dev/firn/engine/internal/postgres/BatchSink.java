package dev.firn.engine.internal.postgres;

import dev.firn.engine.internal.postgres.values.ColumnDecoder;
import dev.firn.engine.internal.postgres.values.PgType;
import dev.firn.engine.internal.source.OutOfStep;
import dev.firn.engine.internal.source.Projection;
import dev.firn.engine.internal.source.Subscription;
import dev.firn.source.column.RowBatcher;
import dev.firn.writer.internal.ChangeBatch;
import dev.firn.writer.internal.Origin;
import java.util.List;
import java.util.Set;
import java.util.stream.IntStream;

/** Decodes rows from the log into batches, and hands those to the table's receiver. */
final class BatchSink implements RowSink {
  private final PgTable table;
  private final Subscription.Receiver receiver;
  private final List<Projection.Output> outputs;
  private final ColumnDecoder[] decoders;

  /** For each output, its column in a tuple. */
  private final int[] sources;

  private final int[] everyColumn;
  private final int[] identifyingColumns;
  private final RowBatcher rows;

  BatchSink(Projection projection, Subscription.Receiver receiver) {
    this.table = (PgTable) projection.table();
    this.receiver = receiver;
    this.outputs = projection.outputs();
    this.rows = RowBatcher.ofLog(outputs, RowBatcher.SMALL_BATCH_BYTES, receiver);
    this.sources =
        outputs.stream().mapToInt(output -> table.indexOf(output.column().id())).toArray();
    this.decoders = new ColumnDecoder[sources.length];
    this.everyColumn = IntStream.range(0, sources.length).toArray();
    this.identifyingColumns =
        table.key().isEmpty()
            ? everyColumn
            : table.key().stream().mapToInt(projection::indexOf).toArray();
    expect(Set.of());
  }

  /** Says which columns of a tuple are still of type real, whose text stands for a float. */
  void expect(Set<Integer> reals) {
    for (int column = 0; column < decoders.length; column++) {
      PgType type = table.pgColumns().get(sources[column]).type();
      PgType logged =
          reals.contains(sources[column])
              ? new PgType(PgType.Kind.FLOAT4, -1, type.delimiter())
              : type;
      decoders[column] = ColumnDecoder.ofText(logged, rows.column(column));
    }
  }

  @Override
  public void row(ChangeBatch.Operation operation, Tuple tuple) {
    if (!receiver.wants(operation)) {
      return;
    }
    rows.startRow(tuple.origin());
    long bytes = 0;
    for (int column : identifyingColumns) {
      int source = sources[column];
      if (tuple.isUnchanged(source) || (!table.key().isEmpty() && !tuple.hasValue(source))) {
        throw new OutOfStep(table.name(), "a change in the log does not say which row it means");
      }
    }
    for (int column :
        operation.removes() && !receiver.keepsEvents() ? identifyingColumns : everyColumn) {
      int source = sources[column];
      if (tuple.hasValue(source)) {
        try {
          bytes += tuple.decode(source, decoders[column]);
        } catch (IllegalArgumentException e) {
          throw new OutOfStep(
              table.name(),
              "in the log's column " + outputs.get(column).column().name() + ", " + e.getMessage());
        }
      } else if (tuple.isUnchanged(source)) {
        rows.column(column).markUnchanged();
      }
    }
    rows.endRow(operation, bytes);
  }

  @Override
  public void truncate(Origin origin) {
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
