package dev.firn.writer.internal.load;

import dev.firn.columnar.arrow.RowGatherer;
import dev.firn.columnar.arrow.Vectors;
import java.util.List;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.vector.FieldVector;
import org.apache.iceberg.types.Types.NestedField;

/** The rows of several batches, end to end in one set of sealed vectors. Not thread-safe. */
final class RowBuffer implements AutoCloseable {
  private final List<FieldVector> vectors;
  private final RowGatherer gather = new RowGatherer();
  private int size;

  RowBuffer(List<NestedField> fields, BufferAllocator allocator) {
    this.vectors = Vectors.create(fields, allocator);
  }

  /** Copies the first rows of sealed vectors. */
  void add(List<FieldVector> batch, int count) {
    gather.clear();
    for (int row = 0; row < count; row++) {
      gather.add(0, row);
    }
    copyFrom(batch);
  }

  /** Copies the rows of sealed vectors that a part of an array names. */
  void add(List<FieldVector> batch, int[] rows, int from, int to) {
    gather.clear();
    for (int i = from; i < to; i++) {
      gather.add(0, rows[i]);
    }
    copyFrom(batch);
  }

  List<FieldVector> vectors() {
    return vectors;
  }

  int size() {
    return size;
  }

  long bytes() {
    return Vectors.bytes(vectors, 0, size);
  }

  void clear() {
    Vectors.reset(vectors);
    size = 0;
  }

  @Override
  public void close() {
    Vectors.close(vectors);
  }

  private void copyFrom(List<FieldVector> batch) {
    gather.copyAll(List.of(batch), vectors, size);
    size += gather.size();
    Vectors.seal(vectors, size);
  }
}
