package dev.firn.feed;

import java.util.ArrayList;
import org.apache.arrow.memory.BufferAllocator;
import dev.firn.feed.internal.Cells;
import org.apache.iceberg.DataFile;
import org.apache.arrow.vector.FieldVector;
import org.apache.iceberg.io.FileIO;
import dev.firn.feed.internal.FirnColumns;
import java.util.List;
import org.apache.iceberg.types.Types.NestedField;
import java.util.Objects;
import dev.firn.feed.internal.ParquetRows;
import org.roaringbitmap.RoaringBitmap;
import org.apache.iceberg.Schema;
import dev.firn.feed.internal.Vectors;
/**
 * How the rows of one snapshot give the feed's fields, which are those of a later schema.
 *
 * <p>A column is known by its id, whatever its name. But where Iceberg cannot change a type in place, a
 * copy puts a new column in the place of the old. Before that copy the old one is read, and converted.
 *
 * @param schema the snapshot's
 * @param stored for each of the feed's fields, what to read from the files
 */
record Reading(Schema schema, List<NestedField> fields, List<NestedField> stored) {
  static Reading of(Schema schema, List<NestedField> fields) {
    return new Reading(schema, fields, fields);
  }

  /** The reading of the snapshot before this one. */
  Reading before(Schema earlier, boolean copied) {
    return new Reading(earlier, fields, copied ? stored.stream().map(field -> predecessor(field, earlier)).toList() : stored);
  }

  /** Passes some rows of a file, but for those that are deleted softly. */
  void read(FileIO io, DataFile file, RoaringBitmap rows, BufferAllocator allocator, ParquetRows.Receiver receiver) {
    try (ParquetRows parquet = ParquetRows.open(io, file)) {
      RoaringBitmap present = rows.clone();
      NestedField deleted = schema.asStruct().field(FirnColumns.DELETED);
      if (deleted != null) {
        parquet.read(List.of(deleted), rows, allocator, (vectors, positions, count) -> {
              for (int row = 0; row < count; row++) {
                if (Objects.equals(Cells.value(vectors.get(0), row), true)) {
                  present.remove(positions[row]);
                }
              }
            });
      }
      parquet.read(stored, present, allocator, (vectors, positions, count) -> {
            List<FieldVector> converted = new ArrayList<>();
            try {
              receiver.accept(convert(vectors, count, allocator, converted), positions, count);
            } finally {
              Vectors.close(converted);
            }
          });
    }
  }

  private NestedField predecessor(NestedField field, Schema earlier) {
    NestedField named = schema.findField(field.fieldId());
    NestedField namesake = named == null ? null : earlier.asStruct().field(named.name());
    return namesake != null && earlier.findField(field.fieldId()) == null && schema.findField(namesake.fieldId()) == null ? namesake : field;
  }

  private List<FieldVector> convert(List<FieldVector> vectors, int count, BufferAllocator allocator, List<FieldVector> made) {
    List<FieldVector> result = new ArrayList<>(vectors);
    for (int column = 0; column < fields.size(); column++) {
      NestedField from = stored.get(column);
      NestedField to = fields.get(column);
      if (from.fieldId() != to.fieldId()) {
        FieldVector target = Vectors.create(List.of(to), allocator).get(0);
        made.add(target);
        for (int row = 0; row < count; row++) {
          Cells.set(target, row, Retyping.convert(Cells.value(vectors.get(column), row), from, to));
        }
        target.setValueCount(count);
        result.set(column, target);
      }
    }
    return result;
  }
}
