package dev.firn.source.testing;

import dev.firn.columnar.arrow.VectorValues;
import dev.firn.columnar.batch.ChangeBatch;
import java.util.ArrayList;
import java.util.List;
import org.apache.arrow.vector.FieldVector;
import org.jspecify.annotations.Nullable;

/** The content of a batch, to compare. */
public final class BatchRows {
  public static final String ABSENT = "(absent)";

  private BatchRows() {}

  /** Each row as its operation and then its values, of which the rescued ones are last. */
  public static List<List<@Nullable Object>> of(ChangeBatch batch) {
    List<FieldVector> vectors = batch.sealedVectors();
    List<List<@Nullable Object>> rows = new ArrayList<>();
    for (int row = 0; row < batch.size(); row++) {
      List<@Nullable Object> cells = new ArrayList<>(List.of(batch.operation(row)));
      for (int column = 0; column < vectors.size(); column++) {
        cells.add(
            batch.isAbsent(column, row) ? ABSENT : VectorValues.get(vectors.get(column), row));
      }
      rows.add(cells);
    }
    return rows;
  }
}
