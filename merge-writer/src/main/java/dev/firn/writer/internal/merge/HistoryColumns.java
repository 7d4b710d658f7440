package dev.firn.writer.internal.merge;

import static java.util.stream.Collectors.joining;

import dev.firn.writer.internal.files.WriteLayout;
import java.util.LinkedHashMap;
import java.util.Map;
import org.apache.iceberg.Schema;
import org.apache.iceberg.types.Types;
import org.apache.iceberg.types.Types.NestedField;

/**
 * Where a history table has its periods, as indexes among the layout's fields.
 *
 * @param fieldIds for each field of the current table, its field in the history table
 */
public record HistoryColumns(
    int validFrom, int validTo, int fromExact, int toExact, Map<Integer, Integer> fieldIds) {
  /** The columns that a history table is created with. They keep these ids. */
  public static final Schema PERIOD =
      new Schema(
          NestedField.optional(1, "_valid_from", Types.TimestampType.withZone()),
          NestedField.optional(2, "_valid_to", Types.TimestampType.withZone()),
          NestedField.optional(3, "_valid_from_exact", Types.BooleanType.get()),
          NestedField.optional(4, "_valid_to_exact", Types.BooleanType.get()));

  public static final int VALID_TO_ID = 2;

  /** The table property with {@link #fieldIds}, which only a history table has. */
  public static final String FIELD_IDS = "firn.history.field-ids";

  static boolean areIn(WriteLayout layout) {
    return layout.tableSpec().properties().containsKey(FIELD_IDS);
  }

  public static HistoryColumns of(WriteLayout layout) {
    int[] columns =
        PERIOD.columns().stream().mapToInt(field -> layout.column(field.fieldId())).toArray();
    return new HistoryColumns(
        columns[0],
        columns[1],
        columns[2],
        columns[3],
        parseFieldIds(layout.tableSpec().properties()));
  }

  public static Map<Integer, Integer> parseFieldIds(Map<String, String> properties) {
    Map<Integer, Integer> ids = new LinkedHashMap<>();
    for (String pair : properties.getOrDefault(FIELD_IDS, "").split(",", -1)) {
      if (!pair.isEmpty()) {
        String[] both = pair.split(":", 2);
        ids.put(Integer.valueOf(both[0]), Integer.valueOf(both[1]));
      }
    }
    return ids;
  }

  public static String formatFieldIds(Map<Integer, Integer> ids) {
    return ids.entrySet().stream()
        .map(pair -> pair.getKey() + ":" + pair.getValue())
        .collect(joining(","));
  }
}
