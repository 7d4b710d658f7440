package dev.firn.feed;

import org.apache.arrow.memory.BufferAllocator;
import dev.firn.feed.internal.Cells;
import java.util.function.Consumer;
import dev.firn.feed.internal.Event;
import org.apache.arrow.vector.FieldVector;
import dev.firn.feed.internal.FirnColumns;
import dev.firn.feed.internal.Gather;
import java.util.List;
import org.apache.arrow.vector.VectorSchemaRoot;
import dev.firn.feed.internal.Vectors;
/** Turns rows that were read into batches of events. */
final class EventBatches implements AutoCloseable {
  private final int selected;
  private final int storedEvent;
  private final int storedMicros;
  private final int storedMillis;
  private final Consumer<VectorSchemaRoot> receiver;
  private final List<FieldVector> output;
  private final Gather gather = new Gather();
  private List<FieldVector> rows = List.of();
  private long snapshotId;
  private long micros;

  EventBatches(FeedColumns columns, BufferAllocator allocator, Consumer<VectorSchemaRoot> receiver) {
    this.selected = columns.selected();
    this.storedEvent = columns.stamp(FirnColumns.EVENT);
    this.storedMicros = columns.stamp(FirnColumns.EVENT_TIME);
    this.storedMillis = columns.stamp(FirnColumns.ORIGIN_TIME);
    this.receiver = receiver;
    this.output = Vectors.create(columns.output().columns(), allocator);
  }

  /** Says whose the following events are. */
  void commit(long id, long sourceMicros) {
    snapshotId = id;
    micros = sourceMicros;
  }

  /** Passes on the events that a step adds for some rows. */
  void batch(List<FieldVector> vectors, Runnable step) {
    rows = vectors;
    gather.clear();
    step.run();
    if (gather.size() > 0) {
      gather.copyAll(List.of(vectors), output.subList(0, selected), 0);
      Vectors.seal(output, gather.size());
      receiver.accept(new VectorSchemaRoot(output));
      Vectors.reset(output);
    }
  }

  /**
   * Adds an event.
   *
   * @param newRow the row that the change wrote, which may know its own time; -1 if it wrote none
   */
  void add(Event event, int row, int newRow) {
    int at = gather.size();
    if (storedEvent < 0) {
      event.writeTo(output.get(selected), at);
    } else if (row == newRow) {
      Cells.copy(rows.get(storedEvent), row, output.get(selected), at);
    } else {
      return; // an event that someone removed from a table of events has still happened
    }
    gather.add(0, row);
    Cells.setWhole(output.get(selected + 1), at, micros(newRow));
    Cells.setWhole(output.get(selected + 2), at, snapshotId);
  }

  @Override
  public void close() {
    Vectors.close(output);
  }

  private long micros(int row) {
    if (row >= 0 && storedMicros >= 0 && Cells.value(rows.get(storedMicros), row) instanceof Long time) {
      return time;
    }
    return row >= 0 && storedMillis >= 0 && Cells.value(rows.get(storedMillis), row) instanceof Long time ? time * 1000 : micros;
  }
}
