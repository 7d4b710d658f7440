package dev.firn.engine.verify;

import dev.firn.columnar.arrow.GrowableBytes;
import dev.firn.columnar.arrow.VectorValues;
import dev.firn.columnar.keys.KeyEncoder;
import dev.firn.columnar.keys.KeySet;
import java.util.List;
import java.util.StringJoiner;
import org.apache.arrow.vector.FieldVector;
import org.apache.iceberg.transforms.Transforms;
import org.apache.iceberg.types.Types.NestedField;
import org.jspecify.annotations.Nullable;

/**
 * A batch of rows from either side, with hashes that are equal when the values are. Not
 * thread-safe.
 */
final class HashedRows {
  private final ComparedColumns columns;
  private final List<FieldVector> key;
  private final List<FieldVector> values;
  private final @Nullable FieldVector rescued;
  private final @Nullable FieldVector deleted;
  private final int size;
  private final GrowableBytes bytes = new GrowableBytes();

  /**
   * The columns of a table that are compared, by their places in a batch.
   *
   * @param deleted the column that marks soft deletes, or -1
   */
  record ComparedColumns(
      List<NestedField> fields, List<Integer> key, List<Integer> values, int deleted) {
    private KeyEncoder encoder(List<Integer> columns) {
      return new KeyEncoder(
          columns.stream().map(fields::get).map(NestedField::asOptional).toList());
    }
  }

  private final KeyEncoder keyEncoder;
  private final KeyEncoder valueEncoder;

  /** Takes a sealed vector per field, then the rescued values if there are any. */
  HashedRows(ComparedColumns columns, List<FieldVector> vectors, int size) {
    this.columns = columns;
    this.key = columns.key.stream().map(vectors::get).toList();
    this.values = columns.values.stream().map(vectors::get).toList();
    this.rescued =
        vectors.size() > columns.fields.size() ? vectors.get(columns.fields.size()) : null;
    this.deleted = columns.deleted < 0 ? null : vectors.get(columns.deleted);
    this.size = size;
    this.keyEncoder = columns.encoder(columns.key);
    this.valueEncoder = columns.encoder(columns.values);
  }

  int size() {
    return size;
  }

  boolean isSoftlyDeleted(int row) {
    return deleted != null && VectorValues.isTrue(deleted, row);
  }

  long keyHash(int row) {
    bytes.truncate(0);
    keyEncoder.encode(key, rescued, row, bytes);
    return KeySet.hash(bytes.array(), 0, bytes.size());
  }

  /** A hash of the whole row, given that of its key. */
  long rowHash(int row, long keyHash) {
    bytes.truncate(0);
    bytes.putLongLe(keyHash);
    valueEncoder.encode(values, rescued, row, bytes);
    return KeySet.hash(bytes.array(), 0, bytes.size());
  }

  String describeKey(int row) {
    StringJoiner text = new StringJoiner(", ");
    for (int i = 0; i < key.size(); i++) {
      NestedField field = columns.fields.get(columns.key.get(i));
      String exact = rescued == null ? null : VectorValues.rescuedText(rescued, row, field.name());
      Object value = VectorValues.get(key.get(i), row);
      text.add(
          field.name()
              + "="
              + (exact != null ? exact : Transforms.identity().toHumanString(field.type(), value)));
    }
    return text.toString();
  }
}
