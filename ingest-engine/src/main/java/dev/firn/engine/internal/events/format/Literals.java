package dev.firn.engine.internal.events.format;

import static java.util.Objects.requireNonNull;

import java.math.BigDecimal;
import java.math.BigInteger;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.time.LocalTime;
import java.time.ZoneOffset;
import java.util.Base64;
import java.util.Locale;
import java.util.UUID;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/** Values that are written as text or as a count. Each method returns null for what is not one. */
public final class Literals {
  /** The most digits after the point that a number is computed with. It is PostgreSQL's limit. */
  public static final int MOST_SCALE = 16_383;

  private static final int MOST_DECIMAL_BYTES = 1 << 16;
  private static final long NANOS = 1_000_000_000;
  private static final Pattern UUID_TEXT =
      Pattern.compile("\\p{XDigit}{8}(-\\p{XDigit}{4}){3}-\\p{XDigit}{12}");
  private static final Pattern NUMBER =
      Pattern.compile("[-+]?(\\d{1,1000}(\\.\\d{0,1000})?|\\.\\d{1,1000})([eE][-+]?\\d{1,4})?");

  /** How Debezium writes PostgreSQL's infinite timestamps, which are the driver's constants. */
  private static final long INFINITY = 9223372036825200000L;

  private static final long MINUS_INFINITY = -9223372036832400000L;

  /** The same for dates, after their days have overflowed an int. */
  private static final long INFINITE_DAY = (int) Math.floorDiv(INFINITY, 86_400_000L);

  private static final long MINUS_INFINITE_DAY = (int) Math.floorDiv(MINUS_INFINITY, 86_400_000L);

  private Literals() {}

  /** Takes days since 1970. */
  public static Object date(long days) {
    if (days == INFINITE_DAY || days == MINUS_INFINITE_DAY) {
      return new Fields.Unfit(days == INFINITE_DAY ? "infinity" : "-infinity");
    }
    return days == (int) days ? LocalDate.ofEpochDay(days) : new Fields.Unfit(Long.toString(days));
  }

  /** Takes a count since 1970. */
  public static Object timestamp(long count, long perSecond) {
    if (count == INFINITY || count == MINUS_INFINITY) {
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
    if (bytes == null || bytes.length == 0 || bytes.length > MOST_DECIMAL_BYTES) {
      return null;
    }
    return new BigDecimal(new BigInteger(bytes), scale);
  }

  public static @Nullable BigDecimal number(String text) {
    return NUMBER.matcher(text).matches() ? new BigDecimal(text) : null;
  }

  public static @Nullable UUID uuid(String text) {
    return UUID_TEXT.matcher(text).matches() ? UUID.fromString(text) : null;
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

  /** Microseconds of a time in milliseconds, or of now if there is none that they can count. */
  static long micros(@Nullable Long millis) {
    boolean usable = millis != null && millis >= 0 && millis < 253_402_300_800_000L;
    return (usable ? requireNonNull(millis) : System.currentTimeMillis()) * 1000;
  }
}
