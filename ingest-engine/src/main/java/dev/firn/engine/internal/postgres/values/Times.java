package dev.firn.engine.internal.postgres.values;

import java.time.LocalDate;
import java.time.Month;
import java.time.Year;
import java.util.Locale;
import org.apache.arrow.vector.DateDayVector;
import org.apache.arrow.vector.FieldVector;
import org.apache.arrow.vector.TimeMicroVector;
import org.apache.arrow.vector.TimeStampVector;

/**
 * Dates and times. PostgreSQL and Iceberg both extend the Gregorian calendar backwards, so this is
 * arithmetic alone: no time zone, locale or calendar of the JVM takes part.
 */
final class Times {
  /** From 1970, where Iceberg counts from, to 2000, where PostgreSQL does. */
  static final int EPOCH_DAYS = 10_957;

  private static final long DAY = 86_400_000_000L;
  private static final long SECOND = 1_000_000L;
  private static final int MOST_OFFSET_SECONDS = 18 * 3600;
  private static final long EPOCH_MICROS = EPOCH_DAYS * DAY;
  private static final int FIRST_DAY = (int) LocalDate.of(1, 1, 1).toEpochDay();
  private static final int LAST_DAY = (int) LocalDate.of(9999, 12, 31).toEpochDay();

  /** Trino keeps the milliseconds of a timestamp with a zone in 52 bits, which last to 73326. */
  private static final long LAST_ZONED = ((1L << 51) - 1) * 1000;

  /** Trino rounds in 64 bits of microseconds, so the last second of those is left out. */
  private static final long LAST_LOCAL = Long.MAX_VALUE - SECOND;

  private Times() {}

  static boolean date(byte[] bytes, int from, int to, FieldVector vector, int row) {
    if (isInfinite(bytes, from, to)) {
      return setDate(bytes[from] == '-' ? Integer.MIN_VALUE : Integer.MAX_VALUE, vector, row);
    }
    boolean bc = isBc(bytes, from, to);
    long days = days(bytes, from, bc ? to - 3 : to, bc) - EPOCH_DAYS;
    require(days > Integer.MIN_VALUE && days < Integer.MAX_VALUE);
    return setDate((int) days, vector, row);
  }

  static boolean time(byte[] bytes, int from, int to, FieldVector vector, int row) {
    return setTime(micros(bytes, from, to), vector, row);
  }

  static ValueDecoder timestamp(boolean zoned) {
    return (bytes, from, to, vector, row) ->
        setTimestamp(timestamp(bytes, from, to), zoned, vector, row);
  }

  /** Takes days since 2000. */
  static boolean setDate(int days, FieldVector vector, int row) {
    boolean finite = days != Integer.MIN_VALUE && days != Integer.MAX_VALUE;
    require(!finite || days <= Integer.MAX_VALUE - EPOCH_DAYS);
    ((DateDayVector) vector)
        .setSafe(row, finite ? days + EPOCH_DAYS : days < 0 ? FIRST_DAY : LAST_DAY);
    return finite;
  }

  /** 24:00:00 is a time to PostgreSQL, but not to Iceberg. */
  static boolean setTime(long micros, FieldVector vector, int row) {
    require(micros >= 0 && micros <= DAY);
    if (micros < DAY) {
      ((TimeMicroVector) vector).setSafe(row, micros);
    }
    return micros < DAY;
  }

  /** Takes microseconds since 2000. */
  static boolean setTimestamp(long micros, boolean zoned, FieldVector vector, int row) {
    boolean fits =
        micros != Long.MIN_VALUE && micros <= (zoned ? LAST_ZONED : LAST_LOCAL) - EPOCH_MICROS;
    ((TimeStampVector) vector)
        .setSafe(
            row,
            fits ? micros + EPOCH_MICROS : micros < 0 ? FIRST_DAY * DAY : (LAST_DAY + 1) * DAY - 1);
    return fits;
  }

  static String printDate(long daysSince1970) {
    return print(daysSince1970, "");
  }

  static String printTime(long micros) {
    long seconds = micros / SECOND;
    String text =
        String.format(
            Locale.ROOT,
            "%02d:%02d:%02d.%06d",
            seconds / 3600,
            seconds / 60 % 60,
            seconds % 60,
            micros % SECOND);
    return text.replaceFirst("\\.?0{1,6}$", "");
  }

  /** Prints microseconds since the day that lies {@code epochDays} after 1970 began. */
  static String printTimestamp(long micros, int epochDays, boolean zoned) {
    return print(
        Math.floorDiv(micros, DAY) + epochDays,
        " " + printTime(Math.floorMod(micros, DAY)) + (zoned ? "+00" : ""));
  }

  private static String print(long days, String time) {
    LocalDate date = LocalDate.ofEpochDay(days);
    int year = date.getYear();
    return String.format(
        Locale.ROOT,
        "%04d-%02d-%02d%s%s",
        year > 0 ? year : 1 - year,
        date.getMonthValue(),
        date.getDayOfMonth(),
        time,
        year > 0 ? "" : " BC");
  }

  /**
   * Microseconds since 2000, with the ends of the range for the infinities, as in the binary form.
   */
  private static long timestamp(byte[] bytes, int from, int to) {
    if (isInfinite(bytes, from, to)) {
      return bytes[from] == '-' ? Long.MIN_VALUE : Long.MAX_VALUE;
    }
    boolean bc = isBc(bytes, from, to);
    int end = bc ? to - 3 : to;
    int space = from;
    while (space < end && bytes[space] != ' ') {
      space++;
    }
    int zone = space;
    while (zone < end && bytes[zone] != '+' && bytes[zone] != '-') {
      zone++;
    }
    long days = days(bytes, from, space, bc) - EPOCH_DAYS;
    long micros = micros(bytes, space + 1, zone) - offsetSeconds(bytes, zone, end) * SECOND;
    try {
      return Math.addExact(Math.multiplyExact(days, DAY), micros);
    } catch (ArithmeticException e) {
      throw TextValues.malformed("timestamp");
    }
  }

  /** Of nothing, or of a sign and HH, HH:MM or HH:MM:SS. */
  private static int offsetSeconds(byte[] bytes, int from, int to) {
    require((to - from) % 3 == 0 && to - from <= 9);
    int seconds = 0;
    for (int at = from, unit = 3600; at < to; at += 3, unit /= 60) {
      require(at == from || bytes[at] == ':');
      seconds += sexagesimal(bytes, at + 1) * unit;
    }
    require(seconds <= MOST_OFFSET_SECONDS);
    return from < to && bytes[from] == '-' ? -seconds : seconds;
  }

  /** Days since 1970 of Y-MM-DD, counted in years that start in March and cycles of 400 of them. */
  private static long days(byte[] bytes, int from, int to, boolean bc) {
    if (to - from < 10 || to - from > 13 || bytes[to - 3] != '-' || bytes[to - 6] != '-') {
      throw TextValues.malformed("date");
    }
    int written = number(bytes, from, to - 6);
    int month = number(bytes, to - 5, to - 3);
    int day = number(bytes, to - 2, to);
    long calendarYear = bc ? 1L - written : written;
    require(written > 0 && month >= 1 && month <= 12 && day >= 1);
    require(day <= 28 || day <= Month.of(month).length(Year.isLeap(calendarYear)));
    long year = calendarYear - (month <= 2 ? 1 : 0);
    long inCycle = Math.floorMod(year, 400);
    long inYear = (153L * ((month + 9) % 12) + 2) / 5 + day - 1;
    return Math.floorDiv(year, 400) * 146_097
        + inCycle * 365
        + inCycle / 4
        - inCycle / 100
        + inYear
        - 719_468;
  }

  /** Microseconds of HH:MM:SS and up to six decimals. */
  private static long micros(byte[] bytes, int from, int to) {
    if (to - from < 8 || to - from > 15 || bytes[from + 2] != ':' || bytes[from + 5] != ':') {
      throw TextValues.malformed("time");
    }
    require(to - from == 8 || (to - from > 9 && bytes[from + 8] == '.'));
    long fraction = number(bytes, from + 9, to);
    for (int digits = to - from - 9; digits < 6; digits++) {
      fraction *= 10;
    }
    long minutes = number(bytes, from, from + 2) * 60L + sexagesimal(bytes, from + 3);
    long micros = (minutes * 60 + sexagesimal(bytes, from + 6)) * SECOND + fraction;
    require(micros <= DAY);
    return micros;
  }

  private static int sexagesimal(byte[] bytes, int at) {
    int value = number(bytes, at, at + 2);
    require(value < 60);
    return value;
  }

  private static void require(boolean valid) {
    if (!valid) {
      throw TextValues.malformed("date or time");
    }
  }

  private static int number(byte[] bytes, int from, int to) {
    int value = 0;
    for (int at = from; at < to; at++) {
      int digit = bytes[at] - '0';
      require(digit >= 0 && digit <= 9);
      value = value * 10 + digit;
    }
    return value;
  }

  private static boolean isInfinite(byte[] bytes, int from, int to) {
    return to > from
        && bytes[to - 1] == 'y'
        && TextValues.ascii(bytes, from, to).matches("-?infinity");
  }

  private static boolean isBc(byte[] bytes, int from, int to) {
    return to - from > 3 && bytes[to - 1] == 'C' && bytes[to - 2] == 'B' && bytes[to - 3] == ' ';
  }
}
