package dev.firn.postgres.internal.rows;

import dev.firn.columnar.arrow.VectorValues;
import dev.firn.postgres.internal.catalog.PostgresColumn;
import dev.firn.postgres.types.PostgresValuePrinter;
import java.util.List;
import java.util.Map;
import java.util.StringJoiner;
import org.apache.arrow.vector.FieldVector;
import org.apache.iceberg.types.Type;
import org.jspecify.annotations.Nullable;

/** Turns a value of the lake back into text that PostgreSQL reads as the value that it had. */
public final class LakeValuePrinter {
  private LakeValuePrinter() {}

  public static @Nullable String print(
      PostgresColumn column, Type type, FieldVector vector, FieldVector rescued, int row) {
    if (VectorValues.get(rescued, row) instanceof Map<?, ?> texts
        && texts.get(vector.getName()) instanceof String exact) {
      return exact;
    }
    Object value = VectorValues.get(vector, row);
    if (!(value instanceof List<?> elements)) {
      return value == null ? null : PostgresValuePrinter.print(type, value);
    }
    StringJoiner array = new StringJoiner(String.valueOf(column.type().delimiter()), "{", "}");
    for (Object element : elements) {
      array.add(
          element == null
              ? "NULL"
              : quoted(PostgresValuePrinter.print(type.asListType().elementType(), element)));
    }
    return array.toString();
  }

  private static String quoted(String element) {
    return '"' + element.replace("\\", "\\\\").replace("\"", "\\\"") + '"';
  }
}
