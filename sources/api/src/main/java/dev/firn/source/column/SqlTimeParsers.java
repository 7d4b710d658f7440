package dev.firn.source.column;

import java.time.Month;
import java.time.Year;

/**
 * Parsers for the SQL text of dates and times, with PostgreSQL's additions: long years, {@code BC}
 * and {@code infinity}. SQL and Iceberg both extend the Gregorian calendar backwards, and no time
 * zone or locale of the JVM takes part.
 */
final class SqlTimeParsers {
  private static final long SECOND = 1_000_000L;
  private static final int DAY_SECONDS = 86_400;
  private static final int LEAP_DAYS_BEFORE_1970 = 477;
  private static final int MAX_OFFSET_SECONDS = 18 * 3600;

  private SqlTimeParsers() {}

  static void date(byte[] bytes, int from, int to, ColumnWriter column) {
    if (isInfinite(bytes, from, to)) {
      column.writeInfinity(bytes[from] == '-');
      return;
    }
    boolean bc = isBc(bytes, from, to);
    long days = days(bytes, from, bc ? to - 3 : to, bc);
    require(days == (int) days);
    column.writeDate((int) days);
  }

  static void time(byte[] bytes, int from, int to, ColumnWriter column) {
    column.writeTime(micros(bytes, from, to));
  }

  /** A text without an offset is read as UTC. */
  static void timestamp(byte[] bytes, int from, int to, boolean zoned, ColumnWriter column) {
    if (isInfinite(bytes, from, to)) {
      column.writeInfinity(bytes[from] == '-');
      return;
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
    long days = days(bytes, from, space, bc);
    long micros = micros(bytes, space + 1, zone);
    long seconds = days * DAY_SECONDS + micros / SECOND - offsetSeconds(bytes, zone, end);
    if (Math.abs(seconds) < Long.MAX_VALUE / SECOND) {
      column.writeTimestamp(seconds * SECOND + micros % SECOND, zoned);
    } else {
      column.writeInfinity(seconds < 0);
    }
  }

  /** A zone's offset is empty, or a sign and HH, HH:MM or HH:MM:SS. */
  private static int offsetSeconds(byte[] bytes, int from, int to) {
    require((to - from) % 3 == 0 && to - from <= 9);
    int seconds = 0;
    for (int at = from, unit = 3600; at < to; at += 3, unit /= 60) {
      require(at == from || bytes[at] == ':');
      seconds += sexagesimal(bytes, at + 1) * unit;
    }
    require(seconds <= MAX_OFFSET_SECONDS);
    return from < to && bytes[from] == '-' ? -seconds : seconds;
  }

  /** Days since 1970 of Y-MM-DD. It makes no LocalDate, as it runs for every value. */
  private static long days(byte[] bytes, int from, int to, boolean bc) {
    if (to - from < 10 || to - from > 13 || bytes[to - 3] != '-' || bytes[to - 6] != '-') {
      throw ValueParser.malformed("date");
    }
    int written = number(bytes, from, to - 6);
    int month = number(bytes, to - 5, to - 3);
    int day = number(bytes, to - 2, to);
    int year = bc ? 1 - written : written;
    boolean leap = Year.isLeap(year);
    require(written > 0 && month >= 1 && month <= 12);
    require(day >= 1 && day <= Month.of(month).length(leap));
    int leapDays =
        Math.floorDiv(year - 1, 4) - Math.floorDiv(year - 1, 100) + Math.floorDiv(year - 1, 400);
    long firstOfYear = 365L * (year - 1970) + leapDays - LEAP_DAYS_BEFORE_1970;
    return firstOfYear + Month.of(month).firstDayOfYear(leap) - 1 + day - 1;
  }

  /** Microseconds of HH:MM:SS and up to six decimals. */
  private static long micros(byte[] bytes, int from, int to) {
    if (to - from < 8 || to - from > 15 || bytes[from + 2] != ':' || bytes[from + 5] != ':') {
      throw ValueParser.malformed("time");
    }
    require(to - from == 8 || (to - from > 9 && bytes[from + 8] == '.'));
    long fraction = number(bytes, from + 9, to);
    for (int digits = to - from - 9; digits < 6; digits++) {
      fraction *= 10;
    }
    long minutes = number(bytes, from, from + 2) * 60L + sexagesimal(bytes, from + 3);
    long micros = (minutes * 60 + sexagesimal(bytes, from + 6)) * SECOND + fraction;
    require(micros <= ValueFitter.DAY_MICROS);
    return micros;
  }

  private static int sexagesimal(byte[] bytes, int at) {
    int value = number(bytes, at, at + 2);
    require(value < 60);
    return value;
  }

  private static void require(boolean valid) {
    if (!valid) {
      throw ValueParser.malformed("date or time");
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
        && SqlTextParsers.ascii(bytes, from, to).matches("-?infinity");
  }

  private static boolean isBc(byte[] bytes, int from, int to) {
    return to - from > 3 && bytes[to - 1] == 'C' && bytes[to - 2] == 'B' && bytes[to - 3] == ' ';
  }
}
