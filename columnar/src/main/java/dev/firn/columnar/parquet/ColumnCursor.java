package dev.firn.columnar.parquet;

import dev.firn.columnar.arrow.VectorValues;
import dev.firn.columnar.arrow.Vectors;
import java.util.List;
import org.apache.arrow.vector.FieldVector;
import org.apache.arrow.vector.complex.ListVector;
import org.apache.parquet.schema.Type;
import org.jspecify.annotations.Nullable;

/** Reads one column of a row group, forwards only. */
@FunctionalInterface
interface ColumnCursor {
  /** Sets the vector's first {@code count} rows to the values at those positions. */
  void read(int[] positions, int count, FieldVector vector);

  static ColumnCursor constant(@Nullable Object value) {
    return (positions, count, vector) -> {
      for (int row = 0; value != null && row < count; row++) {
        VectorValues.set(vector, row, value);
      }
    };
  }

  static ColumnCursor of(Type column, List<LeafCursor> leaves) {
    LeafCursor first = leaves.get(0);
    if (column.isPrimitive()) {
      return (positions, count, vector) -> {
        for (int row = 0; row < count; row++) {
          first.seek(positions[row]);
          first.readValue(vector, row);
        }
      };
    }
    int emptyLevel = column.isRepetition(Type.Repetition.OPTIONAL) ? 1 : 0;
    return (positions, count, vector) -> {
      ListVector list = (ListVector) vector;
      List<FieldVector> targets = Vectors.leaves(list);
      for (int row = 0; row < count; row++) {
        first.seek(positions[row]);
        if (first.definitionLevel() < emptyLevel) {
          continue;
        }
        int start = list.startNewValue(row);
        int size = 0;
        if (first.definitionLevel() > emptyLevel) {
          for (int leaf = 0; leaf < leaves.size(); leaf++) {
            leaves.get(leaf).seek(positions[row]);
            size = leaves.get(leaf).readElements(targets.get(leaf), start);
          }
        }
        VectorValues.endValue(list, row, start, size);
      }
    };
  }
}
