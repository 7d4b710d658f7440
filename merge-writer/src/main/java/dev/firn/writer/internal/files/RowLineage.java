package dev.firn.writer.internal.files;

import java.util.ArrayList;
import java.util.List;
import org.apache.arrow.vector.BigIntVector;
import org.apache.arrow.vector.FieldVector;
import org.apache.iceberg.DataFile;
import org.apache.iceberg.MetadataColumns;
import org.apache.iceberg.Schema;
import org.apache.iceberg.TableMetadata;
import org.apache.iceberg.types.Types.NestedField;
import org.jspecify.annotations.Nullable;

/**
 * What the rows of a data file inherit from its manifest entry, in format 3. A row that moves to
 * another file would inherit anew, so there its id and its sequence number are written out.
 *
 * @param firstRowId null until an upgraded table has had its first commit
 */
public record RowLineage(@Nullable Long firstRowId, long sequence) {
  private static final int MIN_FORMAT_VERSION = 3;
  private static final List<NestedField> COLUMNS =
      List.of(MetadataColumns.ROW_ID, MetadataColumns.LAST_UPDATED_SEQUENCE_NUMBER);

  /** Takes a file that was read from a manifest of the main branch. */
  static RowLineage of(DataFile file) {
    return new RowLineage(file.firstRowId(), file.dataSequenceNumber());
  }

  static boolean isKeptIn(TableMetadata table) {
    return table.formatVersion() >= MIN_FORMAT_VERSION;
  }

  /** A schema with the two columns at its end. Readers go by their ids, not their names. */
  public static Schema addTo(Schema schema) {
    List<NestedField> fields = new ArrayList<>(schema.columns());
    for (NestedField column : COLUMNS) {
      String name = column.name();
      while (schema.findField(name) != null) {
        name += "_";
      }
      fields.add(NestedField.optional(column.fieldId(), name, column.type()));
    }
    return new Schema(fields);
  }

  /** Fills in what the file does not have written out, in the last two of some sealed vectors. */
  public void fill(List<FieldVector> vectors, int[] positions, int count) {
    BigIntVector ids = (BigIntVector) vectors.get(vectors.size() - 2);
    BigIntVector sequences = (BigIntVector) vectors.get(vectors.size() - 1);
    if (firstRowId != null) {
      long first = firstRowId;
      for (int row = 0; row < count; row++) {
        if (ids.isNull(row)) {
          ids.set(row, first + positions[row]);
        }
      }
    }
    for (int row = 0; row < count; row++) {
      if (sequences.isNull(row)) {
        sequences.set(row, sequence);
      }
    }
  }
}
