package dev.firn.feed;

import dev.firn.catalog.table.FirnColumns;
import dev.firn.columnar.arrow.VectorValues;
import dev.firn.columnar.arrow.Vectors;
import dev.firn.columnar.parquet.ParquetRowReader;
import dev.firn.columnar.text.NumberText;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.vector.FieldVector;
import org.apache.iceberg.Schema;
import org.apache.iceberg.types.Types.NestedField;
import org.jspecify.annotations.Nullable;
import org.roaringbitmap.RoaringBitmap;

/**
 * Reads the rows of one snapshot as the feed's fields, which are those of a later schema.
 *
 * <p>A column is known by its id, whatever its name. But where Iceberg cannot change a type in
 * place, a copy replaces the old column with a new one. For snapshots before that copy, the old
 * column is read and converted.
 *
 * @param schema the snapshot's schema
 * @param stored for each of the feed's fields, the field to read from the files
 * @param numberTexts the ids of the feed's fields that hold {@link NumberText}
 */
record SnapshotProjection(
    Schema schema, List<NestedField> fields, List<NestedField> stored, Set<Integer> numberTexts) {
  static SnapshotProjection of(
      Schema schema, List<NestedField> fields, Map<String, String> properties) {
    return new SnapshotProjection(
        schema,
        fields,
        fields,
        fields.stream()
            .map(NestedField::fieldId)
            .filter(id -> NumberText.isUsedBy(id, properties))
            .collect(Collectors.toSet()));
  }

  /**
   * The projection for the snapshot before this one. {@code copied} says whether a copy may lie
   * between them.
   */
  SnapshotProjection before(Schema earlier, boolean copied) {
    return new SnapshotProjection(
        earlier,
        fields,
        copied ? stored.stream().map(field -> predecessor(field, earlier)).toList() : stored,
        numberTexts);
  }

  /** The same for some of the feed's fields. */
  SnapshotProjection only(List<NestedField> some) {
    return some.equals(fields)
        ? this
        : new SnapshotProjection(
            schema,
            some,
            some.stream().map(field -> stored.get(fields.indexOf(field))).toList(),
            numberTexts);
  }

  /** Every field that {@link #read} takes from a file. */
  List<NestedField> fieldsRead() {
    return Stream.concat(stored.stream(), Stream.ofNullable(deletedField())).distinct().toList();
  }

  /** Passes some rows of a file, except those that are marked as deleted. */
  void read(
      ParquetRowReader parquet,
      RoaringBitmap rows,
      BufferAllocator allocator,
      ParquetRowReader.Receiver receiver) {
    RoaringBitmap present = rows.clone();
    NestedField deleted = deletedField();
    if (deleted != null) {
      parquet.read(
          List.of(deleted),
          rows,
          allocator,
          (vectors, positions, count) -> {
            for (int row = 0; row < count; row++) {
              if (VectorValues.isTrue(vectors.get(0), row)) {
                present.remove(positions[row]);
              }
            }
          });
    }
    parquet.read(
        stored,
        present,
        allocator,
        (vectors, positions, count) -> {
          List<FieldVector> converted = new ArrayList<>();
          try {
            receiver.accept(convert(vectors, count, allocator, converted), positions, count);
          } finally {
            Vectors.close(converted);
          }
        });
  }

  private @Nullable NestedField deletedField() {
    return schema.asStruct().field(FirnColumns.DELETED);
  }

  private NestedField predecessor(NestedField field, Schema earlier) {
    NestedField named = schema.findField(field.fieldId());
    NestedField namesake = named == null ? null : earlier.asStruct().field(named.name());
    return namesake != null
            && earlier.findField(field.fieldId()) == null
            && schema.findField(namesake.fieldId()) == null
        ? namesake
        : field;
  }

  private List<FieldVector> convert(
      List<FieldVector> vectors, int count, BufferAllocator allocator, List<FieldVector> made) {
    List<FieldVector> result = new ArrayList<>(vectors);
    for (int column = 0; column < fields.size(); column++) {
      NestedField from = stored.get(column);
      NestedField to = fields.get(column);
      if (from.fieldId() != to.fieldId()) {
        FieldVector target = Vectors.create(List.of(to), allocator).get(0);
        made.add(target);
        for (int row = 0; row < count; row++) {
          Object value = VectorValues.get(vectors.get(column), row);
          VectorValues.set(
              target,
              row,
              numberTexts.contains(to.fieldId())
                  ? ValueConverter.toNumberText(value, from, to)
                  : ValueConverter.convert(value, from, to));
        }
        target.setValueCount(count);
        result.set(column, target);
      }
    }
    return result;
  }
}
