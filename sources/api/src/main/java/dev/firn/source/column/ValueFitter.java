package dev.firn.source.column;

import static java.util.Objects.requireNonNull;

import dev.firn.columnar.text.NumberText;
import java.math.BigDecimal;
import java.math.MathContext;
import java.math.RoundingMode;
import java.nio.ByteBuffer;
import java.time.Instant;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.time.LocalTime;
import java.time.ZoneOffset;
import java.time.temporal.ChronoField;
import java.util.ArrayList;
import java.util.List;
import java.util.UUID;
import java.util.function.Function;
import org.apache.iceberg.types.Type;
import org.apache.iceberg.types.Types;
import org.jspecify.annotations.Nullable;

/**
 * Decides whether an Iceberg type holds a value, and what it shows for one that it does not.
 *
 * <p>A value is a Boolean, Long, BigDecimal, Float, Double, String, ByteBuffer, UUID, LocalDate,
 * LocalTime, LocalDateTime, Instant or {@link TextValue}, or a List of those. Results are in
 * Iceberg's internal form, with days and microseconds as numbers.
 */
public final class ValueFitter {
  static final long DAY_MICROS = 86_400_000_000L;
  private static final int FIRST_DAY = (int) LocalDate.of(1, 1, 1).toEpochDay();
  private static final int LAST_DAY = (int) LocalDate.of(9999, 12, 31).toEpochDay();

  private static final int MAX_DIGITS = 38;
  private static final int ALWAYS_EXACT_DOUBLE_DIGITS = 15;
  private static final int MAX_DOUBLE_DIGITS = 17;

  private ValueFitter() {}

  /** The type for a declared decimal, whose scale may be negative: a string if it is too wide. */
  public static Type decimalType(int precision, int scale) {
    int digits = Math.max(precision, scale) - Math.min(0, scale);
    return digits < 1 || digits > MAX_DIGITS
        ? Types.StringType.get()
        : Types.DecimalType.of(digits, Math.max(0, scale));
  }

  /** The value in a type, or null if that cannot hold it. A string holds any value's text. */
  public static @Nullable Object exact(Object value, Type type) {
    return switch (type.typeId()) {
      case STRING -> ValueText.of(value);
      case LONG -> value instanceof Long ? value : ifEqual(value, nearest(value, type));
      case INTEGER ->
          value instanceof Long whole && whole == whole.intValue()
              ? value
              : ifEqual(value, nearest(value, type));
      case DECIMAL ->
          value instanceof BigDecimal number
                  && type instanceof Types.DecimalType decimal
                  && number.scale() == decimal.scale()
                  && number.precision() <= decimal.precision()
              ? value
              : ifEqual(value, nearest(value, type));
      case DOUBLE ->
          value instanceof Double
              ? value
              : value instanceof Float real
                  ? (Object) real.doubleValue()
                  : ifRoundTrips(value, nearest(value, type));
      case FLOAT -> value instanceof Float ? value : ifRoundTrips(value, nearest(value, type));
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
      case LIST -> eachElement(value, element -> exact(element, type.asListType().elementType()));
      default -> null;
    };
  }

  /**
   * What a column shows for a value that is rescued: a rounded number, the year 1 or 9999, or null.
   */
  public static @Nullable Object nearest(Object value, Type type) {
    boolean infinite = value instanceof TextValue unfit && unfit.text().endsWith("infinity");
    boolean early = infinite && ValueText.of(value).startsWith("-");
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
          infinite
              ? (Object) firstOrLastMicros(early)
              : micros(value, (Types.TimestampType) type, false);
      default -> null;
    };
  }

  /** What stands for a rescued value in a column that must not be null. */
  static @Nullable Object placeholder(Object value, Type type) {
    return switch (type.typeId()) {
      case STRING -> ValueText.of(value);
      case BOOLEAN -> false;
      case FLOAT -> 0f;
      case DOUBLE -> 0d;
      case UUID -> new UUID(0, 0);
      case BINARY -> ByteBuffer.allocate(0);
      case LIST -> null;
      default -> 0L;
    };
  }

  /**
   * How far from 1970 a timestamp may lie. Trino keeps the milliseconds of one with a zone in 52
   * bits, which last to the year 73326. It rounds a local one in 64 bits of microseconds, so the
   * last second of those is left out.
   */
  static long maxMicros(boolean zoned) {
    return zoned ? ((1L << 51) - 1) * 1000 : Long.MAX_VALUE - 1_000_000;
  }

  /** Converts each element that is not null. Null if the value is no list, or a conversion is. */
  static @Nullable List<@Nullable Object> eachElement(
      Object value, Function<Object, @Nullable Object> conversion) {
    if (!(value instanceof List<?> elements)) {
      return null;
    }
    List<@Nullable Object> converted = new ArrayList<>(elements.size());
    for (Object each : elements) {
      Object exact = each == null ? null : conversion.apply(each);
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
    } else if (value instanceof LocalDate date && !type.shouldAdjustToUTC()) {
      // A replay meets the dates of a column that has since become a timestamp.
      seconds = date.toEpochDay() * (DAY_MICROS / 1_000_000);
      nanos = 0;
    } else {
      return null;
    }
    if (Math.abs(seconds) > maxMicros(type.shouldAdjustToUTC()) / 1_000_000 - 1) {
      return exactly ? null : firstOrLastMicros(seconds < 0);
    }
    return exactly && nanos % 1000 != 0 ? null : (Long) (seconds * 1_000_000 + nanos / 1000);
  }

  private static Long firstOrLastMicros(boolean early) {
    return early ? FIRST_DAY * DAY_MICROS : (LAST_DAY + 1) * DAY_MICROS - 1;
  }

  private static @Nullable BigDecimal asDecimal(@Nullable Object value) {
    if (value instanceof Long whole) {
      return BigDecimal.valueOf(whole);
    }
    return value instanceof Number number && NumberText.isFinite(number)
        ? NumberText.decimal(number)
        : null;
  }

  /** Looks at the exponent first, as rounding a number with a huge one takes forever. */
  private static @Nullable BigDecimal rounded(Object value, int scale) {
    BigDecimal number = asDecimal(value);
    if (number == null) {
      return null;
    }
    long wholeDigits = (long) number.precision() - number.scale();
    if (number.signum() == 0 || wholeDigits < -MAX_DIGITS - 1) {
      return BigDecimal.ZERO.setScale(scale);
    }
    return wholeDigits > MAX_DIGITS ? null : number.setScale(scale, RoundingMode.HALF_EVEN);
  }

  private static @Nullable Object ifEqual(Object value, @Nullable Object near) {
    return near != null && requireNonNull(asDecimal(near)).compareTo(asDecimal(value)) == 0
        ? near
        : null;
  }

  /** A float counts as exact if it gives the number back when printed with as many digits. */
  private static @Nullable Object ifRoundTrips(Object value, @Nullable Object near) {
    BigDecimal number = asDecimal(value);
    if (number == null || !(near instanceof Number real)) {
      return null;
    }
    if (number.signum() == 0
        || (near instanceof Double
            && number.precision() <= ALWAYS_EXACT_DOUBLE_DIGITS
            && Math.abs(real.doubleValue()) >= Double.MIN_NORMAL)) {
      return near;
    }
    BigDecimal held = new BigDecimal(real.doubleValue());
    int digits =
        value instanceof Long ? number.precision() : number.stripTrailingZeros().precision();
    boolean same =
        held.compareTo(number) == 0
            || (digits <= MAX_DOUBLE_DIGITS
                && !(value instanceof Long)
                && (held.round(new MathContext(digits, RoundingMode.HALF_EVEN)).compareTo(number)
                        == 0
                    || new BigDecimal(near.toString()).compareTo(number) == 0));
    return same ? near : null;
  }
}
