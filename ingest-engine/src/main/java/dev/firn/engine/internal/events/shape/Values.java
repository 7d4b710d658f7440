package dev.firn.engine.internal.events.shape;

import static java.util.Objects.requireNonNull;
import static java.util.stream.Collectors.joining;

import com.fasterxml.jackson.databind.node.TextNode;
import dev.firn.engine.internal.events.format.Fields;
import dev.firn.engine.internal.events.format.Literals;
import dev.firn.feed.internal.NumberText;
import java.math.BigDecimal;
import java.math.MathContext;
import java.math.RoundingMode;
import java.nio.ByteBuffer;
import java.time.Instant;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.time.LocalTime;
import java.time.ZoneOffset;
import java.time.format.DateTimeFormatter;
import java.time.temporal.ChronoField;
import java.util.ArrayList;
import java.util.Base64;
import java.util.List;
import java.util.UUID;
import org.apache.iceberg.types.Type;
import org.apache.iceberg.types.Types;
import org.apache.iceberg.util.ByteBuffers;
import org.jspecify.annotations.Nullable;

/** The values of {@link Fields} in Iceberg's internal form, which {@link Cells} takes. */
public final class Values {
  private static final long DAY = 86_400_000_000L;
  private static final int FIRST_DAY = (int) LocalDate.of(1, 1, 1).toEpochDay();
  private static final int LAST_DAY = (int) LocalDate.of(9999, 12, 31).toEpochDay();

  /** Trino keeps the milliseconds of a timestamp with a zone in 52 bits. */
  private static final long MOST_ZONED_SECONDS = (1L << 51) / 1000 - 1;

  private static final long MOST_LOCAL_SECONDS = Long.MAX_VALUE / 1_000_000 - 2;
  private static final int MOST_DIGITS = 38;
  private static final int SURE_DOUBLE_DIGITS = 15;
  private static final int MOST_DOUBLE_DIGITS = 17;

  private Values() {}

  /** The value in a type, or null if that cannot hold it. A string holds any value's text. */
  public static @Nullable Object exact(Object value, Type type) {
    return switch (type.typeId()) {
      case STRING -> text(value);
      case LONG -> value instanceof Long ? value : ifSame(value, nearest(value, type));
      case INTEGER ->
          value instanceof Long whole && whole == whole.intValue()
              ? value
              : ifSame(value, nearest(value, type));
      case DECIMAL ->
          value instanceof BigDecimal number
                  && type instanceof Types.DecimalType decimal
                  && number.scale() == decimal.scale()
                  && number.precision() <= decimal.precision()
              ? value
              : ifSame(value, nearest(value, type));
      case DOUBLE ->
          value instanceof Double
              ? value
              : value instanceof Float real
                  ? (Object) real.doubleValue()
                  : ifPrintsAs(value, nearest(value, type));
      case FLOAT -> value instanceof Float ? value : ifPrintsAs(value, nearest(value, type));
      case BOOLEAN -> value instanceof Boolean ? value : null;
      case UUID -> value instanceof UUID ? value : null;
      case BINARY -> value instanceof ByteBuffer ? value : null;
      case DATE ->
          value instanceof LocalDate date && date.toEpochDay() == (int) date.toEpochDay()
              ? (Object) date.toEpochDay()
              : null;
      case TIME ->
          value instanceof LocalTime time && time.toNanoOfDay() % 1000 == 0
              ? nearest(value, type)
              : null;
      case TIMESTAMP -> micros(value, (Types.TimestampType) type, true);
      case LIST -> list(value, type.asListType().elementType());
      default -> null;
    };
  }

  /**
   * What a column shows for a value that is rescued: a rounded number, the year 1 or 9999, or null.
   */
  static @Nullable Object nearest(Object value, Type type) {
    boolean infinite = value instanceof Fields.Unfit unfit && unfit.text().endsWith("infinity");
    boolean early = infinite && text(value).startsWith("-");
    return switch (type.typeId()) {
      case LONG, INTEGER -> {
        BigDecimal whole = rounded(value, 0);
        int bits = type.typeId() == Type.TypeID.LONG ? Long.SIZE : Integer.SIZE;
        yield whole != null && whole.unscaledValue().bitLength() < bits
            ? (Object) whole.longValue()
            : null;
      }
      case DECIMAL -> {
        Types.DecimalType decimal = (Types.DecimalType) type;
        BigDecimal number = rounded(value, decimal.scale());
        yield number != null && number.precision() <= decimal.precision() ? number : null;
      }
      case DOUBLE ->
          value instanceof Number number && Double.isFinite(number.doubleValue())
              ? (Object) number.doubleValue()
              : null;
      case FLOAT ->
          value instanceof Number number && Float.isFinite(number.floatValue())
              ? (Object) number.floatValue()
              : null;
      case DATE -> infinite ? (Object) (early ? FIRST_DAY : LAST_DAY) : null;
      case TIME -> value instanceof LocalTime time ? (Object) (time.toNanoOfDay() / 1000) : null;
      case TIMESTAMP ->
          infinite ? (Object) edge(early) : micros(value, (Types.TimestampType) type, false);
      default -> null;
    };
  }

  /** Numbers as a string or a list of strings holds them, or null if the value is anything else. */
  static @Nullable Object numberText(Object value, Type type) {
    if (!type.isListType()) {
      if (value instanceof Number number) {
        return NumberText.of(number);
      }
      return text(value).matches("NaN|-?Infinity") ? text(value) : null;
    }
    if (!(value instanceof List<?> elements)) {
      return null;
    }
    List<@Nullable Object> texts = new ArrayList<>(elements.size());
    for (Object each : elements) {
      Object text = each == null ? null : numberText(each, type.asListType().elementType());
      if (each != null && text == null) {
        return null;
      }
      texts.add(text);
    }
    return texts;
  }

  /** The text that is masked or rescued: JSON's own for its values, ISO 8601, and base64. */
  public static String text(Object value) {
    if (value instanceof String text) {
      return text;
    }
    if (value instanceof Fields.JsonText json) {
      return json.json();
    }
    if (value instanceof Fields.Unfit unfit) {
      return unfit.text();
    }
    if (value instanceof Fields.ObjectId id) {
      return id.hex();
    }
    if (value instanceof BigDecimal number) {
      return Math.abs((long) number.scale()) <= Literals.MOST_SCALE
          ? number.toPlainString()
          : number.toString();
    }
    if (value instanceof ByteBuffer bytes) {
      return Base64.getEncoder().encodeToString(ByteBuffers.toByteArray(bytes));
    }
    if (value instanceof List<?> elements) {
      return elements.stream().map(Values::json).collect(joining(",", "[", "]"));
    }
    if (value instanceof LocalDateTime time) {
      return DateTimeFormatter.ISO_LOCAL_DATE_TIME.format(time);
    }
    return value instanceof LocalTime time
        ? DateTimeFormatter.ISO_LOCAL_TIME.format(time)
        : value.toString();
  }

  private static String json(@Nullable Object value) {
    if (value == null) {
      return "null";
    }
    boolean bare =
        value instanceof Boolean
            || value instanceof Fields.JsonText
            || value instanceof List
            || asDecimal(value) != null;
    return bare ? text(value) : TextNode.valueOf(text(value)).toString();
  }

  private static @Nullable List<@Nullable Object> list(Object value, Type element) {
    if (!(value instanceof List<?> elements)) {
      return null;
    }
    List<@Nullable Object> converted = new ArrayList<>(elements.size());
    for (Object each : elements) {
      Object exact = each == null ? null : exact(each, element);
      if (each != null && exact == null) {
        return null;
      }
      converted.add(exact);
    }
    return converted;
  }

  private static @Nullable Long micros(Object value, Types.TimestampType type, boolean exactly) {
    long seconds;
    int nanos;
    if (value instanceof Instant time && type.shouldAdjustToUTC()) {
      seconds = time.getEpochSecond();
      nanos = time.getNano();
    } else if (value instanceof LocalDateTime time && !type.shouldAdjustToUTC()) {
      seconds = time.toEpochSecond(ZoneOffset.UTC);
      nanos = time.get(ChronoField.NANO_OF_SECOND);
    } else {
      return null;
    }
    if (Math.abs(seconds) > (type.shouldAdjustToUTC() ? MOST_ZONED_SECONDS : MOST_LOCAL_SECONDS)) {
      return exactly ? null : edge(seconds < 0);
    }
    return exactly && nanos % 1000 != 0 ? null : (Long) (seconds * 1_000_000 + nanos / 1000);
  }

  private static Long edge(boolean early) {
    return early ? FIRST_DAY * DAY : (LAST_DAY + 1) * DAY - 1;
  }

  private static @Nullable BigDecimal asDecimal(@Nullable Object value) {
    if (value instanceof BigDecimal number) {
      return number;
    }
    return value instanceof Number number && Double.isFinite(number.doubleValue())
        ? new BigDecimal(number.toString())
        : null;
  }

  /** Looks at the exponent first, as rounding a number with a huge one takes forever. */
  private static @Nullable BigDecimal rounded(Object value, int scale) {
    BigDecimal number = asDecimal(value);
    if (number == null) {
      return null;
    }
    long wholeDigits = (long) number.precision() - number.scale();
    if (number.signum() == 0 || wholeDigits < -MOST_DIGITS - 1) {
      return BigDecimal.ZERO.setScale(scale);
    }
    return wholeDigits > MOST_DIGITS ? null : number.setScale(scale, RoundingMode.HALF_EVEN);
  }

  private static @Nullable Object ifSame(Object value, @Nullable Object near) {
    return near != null && requireNonNull(asDecimal(near)).compareTo(asDecimal(value)) == 0
        ? near
        : null;
  }

  /** A float holds a number if, printed with as many digits, it is that number. */
  private static @Nullable Object ifPrintsAs(Object value, @Nullable Object near) {
    BigDecimal number = asDecimal(value);
    if (number == null || !(near instanceof Number real)) {
      return null;
    }
    if (number.signum() == 0
        || (near instanceof Double
            && number.precision() <= SURE_DOUBLE_DIGITS
            && Math.abs(real.doubleValue()) >= Double.MIN_NORMAL)) {
      return near;
    }
    BigDecimal held = new BigDecimal(real.doubleValue());
    int digits =
        value instanceof Long ? number.precision() : number.stripTrailingZeros().precision();
    boolean same =
        held.compareTo(number) == 0
            || (digits <= MOST_DOUBLE_DIGITS
                && !(value instanceof Long)
                && (held.round(new MathContext(digits, RoundingMode.HALF_EVEN)).compareTo(number)
                        == 0
                    || new BigDecimal(near.toString()).compareTo(number) == 0));
    return same ? near : null;
  }
}
