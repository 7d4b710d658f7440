package dev.firn.engine.internal.postgres;

import dev.firn.engine.internal.postgres.values.PostgresValuePrinter;
import dev.firn.feed.internal.Cells;
import java.util.List;
import java.util.Map;
import java.util.StringJoiner;
import org.apache.arrow.vector.FieldVector;
import org.apache.iceberg.types.Type;
import org.jspecify.annotations.Nullable;

/** Turns a value of the lake back into text that PostgreSQL reads as the value that it had. */
final class StoredText {
  private StoredText() {}

  static @Nullable String of(
      PgColumn column, Type type, FieldVector vector, FieldVector rescued, int row) {
    if (Cells.value(rescued, row) instanceof Map<?, ?> texts
        && texts.get(vector.getName()) instanceof String exact) {
      return exact;
    }
    Object value = Cells.value(vector, row);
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
