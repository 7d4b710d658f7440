package dev.firn.writer.internal.merge;

import dev.firn.columnar.arrow.GrowableBytes;
import dev.firn.columnar.batch.ChangeBatch;
import dev.firn.columnar.batch.ChangeBatch.Operation;
import dev.firn.columnar.keys.KeyList;
import dev.firn.columnar.keys.KeySet;
import dev.firn.writer.internal.files.WriteLayout;
import java.util.List;
import java.util.stream.IntStream;
import org.apache.arrow.vector.FieldVector;

/** Several batches as one sequence of rows, numbered from 0 in log order. */
public final class ChangeLog {
  private final List<ChangeBatch> batches;

  private final int[] batchNumbers;
  private final int[] rowInBatch;

  public ChangeLog(List<ChangeBatch> batches) {
    this.batches = List.copyOf(batches);
    int size = batches.stream().mapToInt(ChangeBatch::size).sum();

    rowInBatch = new int[size];
    batchNumbers = new int[size];
    int next = 0;
    for (int number = 0; number < batches.size(); number++) {
      ChangeBatch batch = batches.get(number);
      for (int row = 0; row < batch.size(); row++) {
        batchNumbers[next] = number;

        rowInBatch[next++] = row;
      }
    }
  }

  List<ChangeBatch> batches() {
    return batches;
  }

  int size() {
    return rowInBatch.length;
  }

  ChangeBatch batch(int row) {
    return batches.get(batchNumbers[row]);
  }

  int batchNumber(int row) {
    return batchNumbers[row];
  }

  int rowInBatch(int row) {
    return rowInBatch[row];
  }

  Operation operation(int row) {
    return batch(row).operation(rowInBatch[row]);
  }

  boolean removes(int row) {
    return operation(row).removes();
  }

  boolean isBefore(int row) {
    return operation(row) == Operation.BEFORE;
  }

  /**
   * Fills an empty list with the distinct keys in their order, and returns each row's key number.
   */
  public int[] numberKeys(WriteLayout layout, KeyList keys) {
    KeyList all = new KeyList();
    for (ChangeBatch batch : batches) {
      FieldVector rescued = batch.rescuedColumns().isEmpty() ? null : batch.rescuedVector();
      layout.keyEncoder().encodeAll(layout.keyVectors(batch.vectors()), rescued, batch.size(), all);
    }
    int[] numbers = new int[size()];
    for (int row : all.sortedOrder()) {
      if (keys.size() == 0 || all.compare(row, keys, keys.size() - 1) != 0) {
        keys.bytes().put(all.array(), all.offset(row), all.length(row));
        keys.endKey();
      }
      numbers[row] = keys.size() - 1;
    }
    return numbers;
  }

  /** The same in no order and for a set, which spares a second copy of keys that are whole rows. */
  int[] numberRows(WriteLayout layout, KeySet keys) {
    int[] numbers = new int[size()];
    GrowableBytes key = new GrowableBytes();
    int next = 0;
    for (ChangeBatch batch : batches) {
      List<FieldVector> columns = layout.keyVectors(batch.vectors());
      FieldVector rescued = batch.rescuedColumns().isEmpty() ? null : batch.rescuedVector();
      for (int row = 0; row < batch.size(); row++) {
        key.truncate(0);
        layout.keyEncoder().encode(columns, rescued, row, key);
        numbers[next++] = keys.add(key.array(), 0, key.size());
      }
    }
    return numbers;
  }

  /** For each of some key numbers, a row that has it. */
  static int[] rowsOf(int[] keyOf, int keys, IntStream wanted) {
    int[] rows = new int[keys];
    for (int row = 0; row < keyOf.length; row++) {
      rows[keyOf[row]] = row;
    }
    return wanted.map(key -> rows[key]).toArray();
  }
}
