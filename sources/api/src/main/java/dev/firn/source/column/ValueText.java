package dev.firn.source.column;

import static java.util.stream.Collectors.joining;

import com.fasterxml.jackson.databind.node.TextNode;
import dev.firn.columnar.text.NumberText;
import java.math.BigDecimal;
import java.nio.ByteBuffer;
import java.time.LocalDateTime;
import java.time.LocalTime;
import java.time.format.DateTimeFormatter;
import java.util.Base64;
import java.util.List;
import org.apache.iceberg.types.Type;
import org.apache.iceberg.util.ByteBuffers;
import org.jspecify.annotations.Nullable;

/**
 * The text of a value whose source has none of its own. Masks and rescued values in users' tables
 * are made of it, so it must never change.
 */
public final class ValueText {
  /** PostgreSQL's largest scale. JSON can have exponents too large to write out. */
  private static final int MAX_PLAIN_SCALE = 16_383;

  private ValueText() {}

  /** JSON's own text for its values, ISO 8601 for times, and base64 for bytes. */
  public static String of(Object value) {
    if (value instanceof String text) {
      return text;
    }
    if (value instanceof TextValue known) {
      return known.text();
    }
    if (value instanceof BigDecimal number) {
      return Math.abs((long) number.scale()) <= MAX_PLAIN_SCALE
          ? number.toPlainString()
          : number.toString();
    }
    if (value instanceof ByteBuffer bytes) {
      return Base64.getEncoder().encodeToString(ByteBuffers.toByteArray(bytes));
    }
    if (value instanceof List<?> elements) {
      return elements.stream().map(ValueText::json).collect(joining(",", "[", "]"));
    }
    if (value instanceof LocalDateTime time) {
      return DateTimeFormatter.ISO_LOCAL_DATE_TIME.format(time);
    }
    return value instanceof LocalTime time
        ? DateTimeFormatter.ISO_LOCAL_TIME.format(time)
        : value.toString();
  }

  /**
   * For a column of numbers that has become a string, or a list of strings. Null if the value is
   * anything but numbers, which such a column still rescues.
   */
  static @Nullable Object ofNumbers(Object value, Type type) {
    if (type.isListType()) {
      return ValueFitter.eachElement(
          value, each -> ofNumbers(each, type.asListType().elementType()));
    }
    if (value instanceof Number number) {
      return NumberText.of(number);
    }
    return isNotFinite(of(value)) ? of(value) : null;
  }

  /** Whether a text is one by which Java, JSON encoders and PostgreSQL name a non-finite number. */
  public static boolean isNotFinite(String text) {
    return text.equals("NaN") || text.equals("Infinity") || text.equals("-Infinity");
  }

  private static String json(@Nullable Object value) {
    if (value == null) {
      return "null";
    }
    boolean bare =
        value instanceof Boolean
            || value instanceof List
            || (value instanceof TextValue known && known.isJson())
            || (value instanceof Number number && NumberText.isFinite(number));
    return bare ? of(value) : TextNode.valueOf(of(value)).toString();
  }
}
