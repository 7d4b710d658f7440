package dev.firn.events.format;

import static java.util.Objects.requireNonNull;

import dev.firn.columnar.batch.ChangeOrigin;
import java.math.BigDecimal;
import java.math.BigInteger;
import java.time.DateTimeException;
import java.time.Instant;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.time.LocalTime;
import java.time.OffsetDateTime;
import java.time.ZoneOffset;
import java.util.Base64;
import java.util.HexFormat;
import java.util.Locale;
import java.util.UUID;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/** Values that are written as text or as a count. Each method returns null for what is not one. */
public final class Literals {
  /** The most digits after the point that a number is computed with. It is PostgreSQL's limit. */
  public static final int MAX_SCALE = 16_383;

  private static final int MAX_DECIMAL_BYTES = 1 << 16;
  private static final long NANOS = 1_000_000_000;
  private static final Pattern WHOLE = Pattern.compile("0|-?[1-9]\\d{0,18}");
  private static final int UUID_CHARS = 36;
  private static final String TIME_PATTERN = "0000-00-00T00:00:00.000000000";
  private static final int SECONDS_END = 19;
  private static final Pattern NUMBER =
      Pattern.compile("[-+]?(\\d{1,1000}(\\.\\d{0,1000})?|\\.\\d{1,1000})([eE][-+]?\\d{1,4})?");

  /** How Debezium writes PostgreSQL's infinite timestamps, if not as the ends of a long. */
  private static final long INFINITY = 9223372036825200000L;

  private static final long MINUS_INFINITY = -9223372036832400000L;

  /** The same for dates. Neither is one that PostgreSQL has. */
  private static final long INFINITE_DAY = LocalDate.of(5_877_611, 6, 21).toEpochDay();

  private static final long MINUS_INFINITE_DAY = LocalDate.of(-5_877_611, 6, 22).toEpochDay();

  private Literals() {}

  /** Converts a count of days since 1970. */
  public static Object date(long days) {
    // Where it overflows, infinity is the day before minus infinity.
    if (days == INFINITE_DAY || days == MINUS_INFINITE_DAY - 1 || days == MINUS_INFINITE_DAY) {
      return new Fields.Unfit(days == MINUS_INFINITE_DAY ? "-infinity" : "infinity");
    }
    return days == (int) days ? LocalDate.ofEpochDay(days) : new Fields.Unfit(Long.toString(days));
  }

  /** Converts a count of time units since 1970. */
  public static Object timestamp(long count, long perSecond) {
    if (count >= INFINITY || count <= MINUS_INFINITY) {
      return new Fields.Unfit(count > 0 ? "infinity" : "-infinity");
    }
    return LocalDateTime.ofEpochSecond(
        Math.floorDiv(count, perSecond),
        (int) (Math.floorMod(count, perSecond) * (NANOS / perSecond)),
        ZoneOffset.UTC);
  }

  public static byte @Nullable [] base64(@Nullable Object value) {
    try {
      return value instanceof String text ? Base64.getDecoder().decode(text) : null;
    } catch (IllegalArgumentException e) {
      return null;
    }
  }

  /** Kafka Connect's decimal: its unscaled value in two's complement, in base64. */
  public static @Nullable BigDecimal unscaled(@Nullable Object value, int scale) {
    byte[] bytes = base64(value);
    if (bytes == null || bytes.length == 0 || bytes.length > MAX_DECIMAL_BYTES) {
      return null;
    }
    return new BigDecimal(new BigInteger(bytes), scale);
  }

  /** Debezium's decimal of no fixed scale: an object with the scale and the unscaled value. */
  public static @Nullable BigDecimal variableDecimal(Object value) {
    Fields parts = JsonTokens.fields(value);
    return parts.get("scale") instanceof Long scale && scale >= -MAX_SCALE && scale <= MAX_SCALE
        ? unscaled(parts.get("value"), scale.intValue())
        : null;
  }

  public static @Nullable BigDecimal number(String text) {
    return NUMBER.matcher(text).matches() ? new BigDecimal(text) : null;
  }

  /** Also as tools write it that keep numbers as doubles, or long ones as text: 7.0 and "7". */
  static @Nullable Long whole(@Nullable Object value) {
    if (value instanceof Long number) {
      return number;
    }
    try {
      if (value instanceof String text) {
        return WHOLE.matcher(text).matches() ? Long.valueOf(text) : null;
      }
      return value instanceof BigDecimal number ? (Long) number.longValueExact() : null;
    } catch (ArithmeticException | NumberFormatException e) {
      return null;
    }
  }

  public static @Nullable UUID uuid(String text) {
    if (text.length() != UUID_CHARS) {
      return null;
    }
    // The JDK's parser takes groups of other lengths too.
    for (int i = 0; i < UUID_CHARS; i++) {
      boolean dash = i == 8 || i == 13 || i == 18 || i == 23;
      if (dash ? text.charAt(i) != '-' : !HexFormat.isHexDigit(text.charAt(i))) {
        return null;
      }
    }
    return UUID.fromString(text);
  }

  /**
   * Reads ISO 8601 with an offset. The usual form, in UTC, is read without the JDK's general
   * parser, which would take longer than all the rest of an event.
   *
   * @throws DateTimeException if it is no such time
   */
  public static Instant instant(String text) {
    int end = text.length() - 1;
    boolean usual =
        end >= SECONDS_END
            && end != SECONDS_END + 1
            && end < TIME_PATTERN.length() + 1
            && text.charAt(end) == 'Z';
    for (int i = 0; usual && i < end; i++) {
      char c = text.charAt(i);
      usual = TIME_PATTERN.charAt(i) == '0' ? c >= '0' && c <= '9' : c == TIME_PATTERN.charAt(i);
    }
    if (!usual) {
      return OffsetDateTime.parse(text).toInstant();
    }
    int nanos = 0;
    for (int i = SECONDS_END + 1; i < TIME_PATTERN.length(); i++) {
      nanos = 10 * nanos + (i < end ? text.charAt(i) - '0' : 0);
    }
    return LocalDateTime.of(
            100 * twoDigits(text, 0) + twoDigits(text, 2),
            twoDigits(text, 5),
            twoDigits(text, 8),
            twoDigits(text, 11),
            twoDigits(text, 14),
            twoDigits(text, 17),
            nanos)
        .toInstant(ZoneOffset.UTC);
  }

  private static int twoDigits(String digits, int at) {
    return 10 * (digits.charAt(at) - '0') + digits.charAt(at + 1) - '0';
  }

  /** A time of day. MySQL's go from -838 to 838 hours, and PostgreSQL's to 24:00:00. */
  public static Object time(long count, long perSecond) {
    long seconds = Math.abs(count / perSecond);
    long nanos = Math.abs(count % perSecond) * (NANOS / perSecond);
    if (count >= 0 && seconds >= 0 && seconds < 86_400) {
      return LocalTime.ofNanoOfDay(seconds * NANOS + nanos);
    }
    String text =
        String.format(
            Locale.ROOT,
            "%s%02d:%02d:%02d.%09d",
            count < 0 ? "-" : "",
            seconds / 3600,
            seconds / 60 % 60,
            seconds % 60,
            nanos);
    return new Fields.Unfit(text.replaceFirst("\\.?0{1,9}$", ""));
  }

  /** The origin of an event. A missing or absurd time becomes the present. */
  static ChangeOrigin origin(
      @Nullable Long millis, @Nullable Long transaction, @Nullable Long lsn, @Nullable Long xmin) {
    boolean usable = millis != null && millis >= 0 && millis < 253_402_300_800_000L;
    long micros = (usable ? requireNonNull(millis) : System.currentTimeMillis()) * 1000;
    return new ChangeOrigin(micros, transaction, lsn, xmin, false, usable);
  }
}
