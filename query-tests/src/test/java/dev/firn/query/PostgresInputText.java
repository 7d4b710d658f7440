package dev.firn.query;

import static java.util.stream.Collectors.joining;

import java.util.List;
import java.util.Locale;
import java.util.UUID;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.iceberg.types.Type;

/** Turns what Trino reads into text that PostgreSQL takes as input, using none of Firn's code. */
final class PostgresInputText {
  private static final Pattern YEAR_AND_REST = Pattern.compile("([-+]?\\d+)(-.*)");

  private PostgresInputText() {}

  /** What to select so that the value passes through the driver unchanged. */
  static String expression(String column, Type type) {
    return switch (type.typeId()) {
      case LIST ->
          "transform(%s, e -> %s)"
              .formatted(column, expression("e", type.asListType().elementType()));
      case BINARY -> "'\\x' || to_hex(" + column + ")";
      case DATE, TIME, TIMESTAMP, DECIMAL, UUID -> "CAST(" + column + " AS varchar)";
      default -> column;
    };
  }

  /** The input text of a value that {@link #expression} selected. */
  static String of(Object value, Type type, String delimiter) {
    if (value == null) {
      return null;
    }
    return switch (type.typeId()) {
      case LIST ->
          ((List<?>) value)
              .stream()
                  .map(element -> element(of(element, type.asListType().elementType(), delimiter)))
                  .collect(joining(delimiter, "{", "}"));
      case DATE, TIMESTAMP -> withEra(value.toString());
      default -> value.toString();
    };
  }

  private static String element(String text) {
    return text == null ? "NULL" : '"' + text.replace("\\", "\\\\").replace("\"", "\\\"") + '"';
  }

  private static String withEra(String iso) {
    Matcher parts = YEAR_AND_REST.matcher(iso);
    if (!parts.matches()) {
      throw new AssertionError("Trino printed the date " + iso);
    }
    int year = Integer.parseInt(parts.group(1));
    return String.format(
        Locale.ROOT, "%04d%s%s", year > 0 ? year : 1 - year, parts.group(2), year > 0 ? "" : " BC");
  }
}
