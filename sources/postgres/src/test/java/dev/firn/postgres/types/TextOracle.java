package dev.firn.postgres.types;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;
import static java.time.temporal.ChronoUnit.MICROS;

import java.math.BigDecimal;
import java.math.RoundingMode;
import java.nio.ByteBuffer;
import java.time.DateTimeException;
import java.time.Duration;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.time.LocalTime;
import java.time.ZoneOffset;
import java.util.ArrayList;
import java.util.HexFormat;
import java.util.List;
import java.util.Optional;
import java.util.UUID;
import java.util.function.Function;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.iceberg.types.Type;
import org.apache.iceberg.types.Types;
import org.jspecify.annotations.Nullable;

/** What a text means, worked out slowly and by the JDK. Each character stands for one byte. */
final class TextOracle {
  /** What the column must hold, and whether that is the value itself. */
  record Reading(@Nullable Object value, boolean exact) {}

  static final LocalDateTime POSTGRES_EPOCH = LocalDateTime.of(2000, 1, 1, 0, 0);

  private static final Reading LOST = new Reading(null, false);
  private static final LocalDateTime EPOCH = LocalDateTime.of(1970, 1, 1, 0, 0);
  private static final LocalDateTime FIRST = LocalDateTime.of(1, 1, 1, 0, 0);
  private static final LocalDateTime LAST = LocalDateTime.of(9999, 12, 31, 23, 59, 59, 999_999_000);
  private static final String DAY = "(?<year>\\d{4,7})-(?<month>\\d\\d)-(?<day>\\d\\d)";
  private static final String CLOCK = "(?<clock>\\d\\d:\\d\\d:\\d\\d(\\.\\d{1,6})?)";
  private static final Pattern DATE = Pattern.compile(DAY + "(?<bc> BC)?");
  private static final Pattern TIME = Pattern.compile(CLOCK);
  private static final Pattern TIMESTAMP =
      Pattern.compile(DAY + " " + CLOCK + "(?<zone>[+-]\\d\\d(:\\d\\d){0,2})?(?<bc> BC)?");
  private static final Pattern NUMBER = Pattern.compile("[+-]?(\\d+\\.?\\d*|\\.\\d+)");
  private static final Pattern UUID_TEXT =
      Pattern.compile("\\p{XDigit}{8}(-\\p{XDigit}{4}){3}-\\p{XDigit}{12}");
  private static final Pattern BYTEA = Pattern.compile("\\\\x(\\p{XDigit}*)");
  private static final Pattern ELEMENT =
      Pattern.compile("(?:\"((?:[^\"\\\\]|\\\\.)*+)\"|([^\",][^,]*+))(,|\\z)", Pattern.DOTALL);

  private TextOracle() {}

  /** Empty if the text is no value of the type. */
  static Optional<Reading> read(Type type, String text) {
    try {
      return Optional.of(reading(type, text));
    } catch (IllegalArgumentException | DateTimeException | ArithmeticException e) {
      return Optional.empty();
    }
  }

  static String utf8(String bytes) {
    return new String(bytes.getBytes(ISO_8859_1), UTF_8);
  }

  private static Reading reading(Type type, String text) {
    return switch (type.typeId()) {
      case LIST -> list(type.asListType().elementType(), text);
      case BOOLEAN -> exactly(match(Pattern.compile("[tf]"), text).group().equals("t"));
      case INTEGER -> number(text, 0, BigDecimal::intValueExact);
      case LONG -> number(text, 0, BigDecimal::longValueExact);
      case DECIMAL -> decimal((Types.DecimalType) type, text);
      case FLOAT -> exactly(Float.parseFloat(text));
      case DOUBLE -> exactly(Double.parseDouble(text));
      case DATE -> date(text);
      case TIME -> time(text);
      case TIMESTAMP -> timestamp(text, ((Types.TimestampType) type).shouldAdjustToUTC());
      case UUID -> exactly(UUID.fromString(match(UUID_TEXT, text).group()));
      case BINARY -> exactly(ByteBuffer.wrap(HexFormat.of().parseHex(match(BYTEA, text).group(1))));
      default -> exactly(utf8(text));
    };
  }

  private static Reading list(Type type, String text) {
    String inside = match(Pattern.compile("(?s)[{\\[](.*)}"), text).group(1);
    if (text.startsWith("[") || text.startsWith("{{")) {
      return LOST;
    }
    List<@Nullable Object> values = new ArrayList<>();
    boolean exact = true;
    Matcher next = ELEMENT.matcher(inside);
    for (boolean more = !inside.isEmpty(); more; next.region(next.end(), inside.length())) {
      if (!next.lookingAt()) {
        throw new IllegalArgumentException();
      }
      String bare = next.group(2);
      Reading element =
          "NULL".equals(bare)
              ? exactly(null)
              : reading(type, bare != null ? bare : next.group(1).replaceAll("(?s)\\\\(.)", "$1"));
      values.add(element.value);
      exact &= element.exact;
      more = !next.group(3).isEmpty();
    }
    return new Reading(values, exact);
  }

  private static Reading decimal(Types.DecimalType type, String text) {
    return number(
        text, type.scale(), rounded -> rounded.precision() <= type.precision() ? rounded : null);
  }

  private static Reading number(
      String text, int scale, Function<BigDecimal, @Nullable Object> narrow) {
    if (text.matches("NaN|-?Infinity")) {
      return LOST;
    }
    BigDecimal number = new BigDecimal(match(NUMBER, text).group());
    BigDecimal rounded = number.setScale(scale, RoundingMode.HALF_EVEN);
    try {
      Object value = narrow.apply(rounded);
      return new Reading(value, value != null && rounded.compareTo(number) == 0);
    } catch (ArithmeticException tooLarge) {
      return LOST;
    }
  }

  private static Reading date(String text) {
    if (text.matches("-?infinity")) {
      LocalDateTime nearest = text.startsWith("-") ? FIRST : LAST;
      return new Reading((int) nearest.toLocalDate().toEpochDay(), false);
    }
    long day = day(match(DATE, text)).toEpochDay();
    return exactly(Math.toIntExact(day));
  }

  private static Reading time(String text) {
    Duration clock = clock(match(TIME, text));
    return clock.toDays() == 1 ? LOST : exactly(clock.toNanos() / 1000);
  }

  private static Reading timestamp(String text, boolean zoned) {
    if (text.matches("-?infinity")) {
      return new Reading(MICROS.between(EPOCH, text.startsWith("-") ? FIRST : LAST), false);
    }
    Matcher parts = match(TIMESTAMP, text);
    String zone = parts.group("zone");
    LocalDateTime utc =
        day(parts)
            .atStartOfDay()
            .plus(clock(parts))
            .minusSeconds(zone == null ? 0 : ZoneOffset.of(zone).getTotalSeconds());
    long lastReadable = zoned ? ((1L << 51) - 1) * 1000 : Long.MAX_VALUE - 1_000_000;
    boolean readable =
        !utc.isAfter(EPOCH.plus(lastReadable, MICROS))
            && !utc.isBefore(EPOCH.minus(lastReadable, MICROS));
    LocalDateTime nearest = utc.isBefore(EPOCH) ? FIRST : LAST;
    return new Reading(MICROS.between(EPOCH, readable ? utc : nearest), readable);
  }

  private static LocalDate day(Matcher parts) {
    int year = Integer.parseInt(parts.group("year"));
    if (year == 0) {
      throw new IllegalArgumentException();
    }
    return LocalDate.of(
        parts.group("bc") == null ? year : 1 - year,
        Integer.parseInt(parts.group("month")),
        Integer.parseInt(parts.group("day")));
  }

  private static Duration clock(Matcher parts) {
    String clock = parts.group("clock");
    return clock.matches("24:00:00(\\.0+)?")
        ? Duration.ofDays(1)
        : Duration.ofNanos(LocalTime.parse(clock).toNanoOfDay());
  }

  private static Matcher match(Pattern pattern, String text) {
    Matcher matcher = pattern.matcher(text);
    if (!matcher.matches()) {
      throw new IllegalArgumentException();
    }
    return matcher;
  }

  private static Reading exactly(@Nullable Object value) {
    return new Reading(value, true);
  }
}
