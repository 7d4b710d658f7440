package dev.firn.columnar.keys;

import dev.firn.catalog.table.FirnColumns;
import java.util.Arrays;
import java.util.List;
import org.apache.arrow.vector.FieldVector;
import org.apache.iceberg.types.Types.NestedField;

/** A {@link KeyEncoder} for some of the fields of a batch, which finds their vectors itself. */
public final class BatchKeyEncoder {
  private final KeyEncoder encoder;
  private final int[] columns;
  private final int rescued;

  /** Takes the fields of a batch, and those among them that make the key. */
  public BatchKeyEncoder(List<NestedField> fields, List<NestedField> key) {
    // Files from before a change of key may have nulls there.
    this.encoder = new KeyEncoder(key.stream().map(NestedField::asOptional).toList());
    this.columns = key.stream().mapToInt(fields::indexOf).toArray();
    this.rescued = fields.stream().map(NestedField::name).toList().indexOf(FirnColumns.RESCUED);
  }

  /** Adds the keys of the first {@code count} rows to a list. */
  public void encodeAll(List<FieldVector> vectors, int count, KeyList keys) {
    encoder.encodeAll(
        Arrays.stream(columns).mapToObj(vectors::get).toList(),
        rescued < 0 ? null : vectors.get(rescued),
        count,
        keys);
  }
}
