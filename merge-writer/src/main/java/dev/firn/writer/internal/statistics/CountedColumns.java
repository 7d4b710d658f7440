package dev.firn.writer.internal.statistics;

import dev.firn.catalog.table.FirnColumns;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import org.apache.iceberg.Schema;
import org.apache.iceberg.types.Types.NestedField;

/** Chooses the columns whose distinct values are counted. */
public final class CountedColumns {
  /** Each count takes room in the table's metadata, which every commit writes again. */
  private static final int MAX_COLUMNS = 100;

  private CountedColumns() {}

  /**
   * The first columns that are not nested and not Firn's metadata, and the identifier fields.
   *
   * @param wanted the ids of further columns, such as those that a user has analyzed
   */
  public static List<NestedField> of(Schema schema, Set<Integer> wanted) {
    Set<Integer> metadata = FirnColumns.metadataFieldIds(schema);
    List<NestedField> columns = new ArrayList<>();
    int usual = 0;
    for (NestedField field : schema.columns()) {
      int id = field.fieldId();
      if (canCount(field)
          && ((!metadata.contains(id) && usual++ < MAX_COLUMNS)
              || schema.identifierFieldIds().contains(id)
              || wanted.contains(id))) {
        columns.add(field);
      }
    }
    return columns;
  }

  /** Whether the column may be widened, after which the same values have other hashes. */
  static boolean isNarrow(NestedField field) {
    return switch (field.type().typeId()) {
      case INTEGER, FLOAT, DATE -> true;
      default -> false;
    };
  }

  private static boolean canCount(NestedField field) {
    return switch (field.type().typeId()) {
      case BOOLEAN, INTEGER, LONG, FLOAT, DOUBLE, DECIMAL -> true;
      case DATE, TIME, TIMESTAMP, STRING, BINARY, UUID -> true;
      default -> false;
    };
  }
}
