package dev.firn.feed;

import dev.firn.catalog.table.FirnColumns;
import dev.firn.columnar.arrow.RowGatherer;
import dev.firn.columnar.arrow.VectorValues;
import dev.firn.columnar.arrow.Vectors;
import dev.firn.columnar.batch.RowEventType;
import java.util.List;
import java.util.function.Consumer;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.vector.FieldVector;
import org.apache.arrow.vector.VectorSchemaRoot;

/**
 * Builds the batches that the feed passes on: rows that were read, each with its event type, time
 * and snapshot.
 */
final class EventBatchWriter implements AutoCloseable {
  private final int selected;
  private final int storedEvent;
  private final int storedMicros;
  private final int storedMillis;
  private final Consumer<VectorSchemaRoot> receiver;
  private final List<FieldVector> output;
  private final RowGatherer gather = new RowGatherer();

  private long snapshotId;
  private long micros;

  EventBatchWriter(
      FeedColumns columns, BufferAllocator allocator, Consumer<VectorSchemaRoot> receiver) {
    this.selected = columns.selected().size();
    this.storedEvent = columns.metadataColumnIndex(FirnColumns.EVENT);
    this.storedMicros = columns.metadataColumnIndex(FirnColumns.EVENT_TIME);
    this.storedMillis = columns.metadataColumnIndex(FirnColumns.ORIGIN_TIME);
    this.receiver = receiver;
    this.output = Vectors.create(columns.output().columns(), allocator);
  }

  /** Sets the snapshot and the time of the events that follow. */
  void startCommit(long id, long sourceMicros) {
    snapshotId = id;
    micros = sourceMicros;
  }

  /** Passes on the events that were added for these rows, if there are any. */
  void flush(List<FieldVector> rows) {
    if (gather.size() > 0) {
      gather.copyAll(List.of(rows), output.subList(0, selected), 0);
      Vectors.seal(output, gather.size());
      receiver.accept(new VectorSchemaRoot(output));
      Vectors.reset(output);
      gather.clear();
    }
  }

  /**
   * Adds an event.
   *
   * @param newRow the row that the change wrote, which may know its own time; -1 if it wrote none
   */
  void add(RowEventType event, List<FieldVector> rows, int row, int newRow) {
    int at = gather.size();
    if (storedEvent < 0) {
      event.writeTo(output.get(selected), at);
    } else if (row == newRow) {
      VectorValues.copy(rows.get(storedEvent), row, output.get(selected), at);
    } else {
      return; // a row that was removed from a table of events is no new event
    }
    gather.add(0, row);
    VectorValues.setLong(output.get(selected + 1), at, micros(rows, newRow));
    VectorValues.setLong(output.get(selected + 2), at, snapshotId);
  }

  @Override
  public void close() {
    Vectors.close(output);
  }

  private long micros(List<FieldVector> rows, int row) {
    if (row >= 0
        && storedMicros >= 0
        && VectorValues.get(rows.get(storedMicros), row) instanceof Long time) {
      return time;
    }
    return row >= 0
            && storedMillis >= 0
            && VectorValues.get(rows.get(storedMillis), row) instanceof Long time
        ? time * 1000
        : micros;
  }
}
