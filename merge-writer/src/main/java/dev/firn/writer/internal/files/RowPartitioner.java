package dev.firn.writer.internal.files;

import dev.firn.columnar.arrow.VectorValues;
import it.unimi.dsi.fastutil.ints.IntArrays;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.IntSummaryStatistics;
import java.util.List;
import java.util.Map;
import org.apache.arrow.vector.FieldVector;
import org.apache.iceberg.PartitionKey;
import org.apache.iceberg.StructLike;
import org.jspecify.annotations.Nullable;

/** Numbers the Iceberg partitions that rows fall into. Not thread-safe. */
public final class RowPartitioner implements StructLike {
  private final PartitionKey current;
  private final int columns;
  private final Map<PartitionKey, Integer> numbers = new HashMap<>();
  private final List<PartitionKey> partitions = new ArrayList<>();
  private List<FieldVector> vectors = List.of();
  private int row;

  public RowPartitioner(WriteLayout layout) {
    this.current = new PartitionKey(layout.partitionSpec(), layout.schema());
    this.columns = layout.schema().columns().size();
  }

  public int partitionOf(List<FieldVector> rowVectors, int rowIndex) {
    vectors = rowVectors;
    row = rowIndex;
    current.partition(this);
    Integer number = numbers.get(current);
    if (number == null) {
      number = partitions.size();
      partitions.add(current.copy());
      numbers.put(partitions.get(number), number);
    }
    return number;
  }

  public StructLike partition(int number) {
    return partitions.get(number);
  }

  /** The indexes of the array, grouped by value and otherwise in order. */
  public static int[] grouped(int[] partitionNumbers) {
    int[] order = new int[partitionNumbers.length];
    IntSummaryStatistics range = Arrays.stream(partitionNumbers).summaryStatistics();
    int least = range.getMin();
    if (order.length == 0 || (long) range.getMax() - least > order.length) {
      Arrays.setAll(order, i -> i);
      IntArrays.radixSortIndirect(order, partitionNumbers, true);
      return order;
    }
    int[] starts = new int[range.getMax() - least + 2];
    for (int number : partitionNumbers) {
      starts[number - least + 1]++;
    }
    for (int i = 1; i < starts.length; i++) {
      starts[i] += starts[i - 1];
    }
    for (int i = 0; i < order.length; i++) {
      order[starts[partitionNumbers[i] - least]++] = i;
    }
    return order;
  }

  @Override
  public int size() {
    return columns;
  }

  @Override
  public <T> @Nullable T get(int column, Class<T> type) {
    return type.cast(VectorValues.get(vectors.get(column), row));
  }

  @Override
  public <T> void set(int column, T value) {
    throw new UnsupportedOperationException("Rows are read-only");
  }
}
