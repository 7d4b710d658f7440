package dev.firn.source.column;

import java.util.stream.LongStream;

/** Decimals of up to 18 digits, whose digits fit a long, so that reading one makes no object. */
public final class UnscaledLongs {
  public static final int MAX_DIGITS = 18;

  /** Stands for a number that needs a BigDecimal. */
  public static final long NO_FIT = Long.MIN_VALUE;

  private static final long[] POWERS =
      LongStream.iterate(1, power -> power * 10).limit(MAX_DIGITS + 1).toArray();

  private UnscaledLongs() {}

  public static long powerOfTen(int exponent) {
    return POWERS[exponent];
  }

  /** The text's value times ten to the scale, if that is whole and has at most 18 digits. */
  static long parse(byte[] bytes, int from, int to, int scale) {
    boolean negative = from < to && bytes[from] == '-';
    long value = 0;
    int digits = 0;
    int point = -1;
    for (int at = negative ? from + 1 : from; at < to; at++) {
      int digit = bytes[at] - '0';
      if (digit >= 0 && digit <= 9) {
        value = value * 10 + digit;
        digits++;
      } else if (bytes[at] == '.' && point < 0) {
        point = digits;
      } else {
        return NO_FIT;
      }
    }
    int shift = scale - (point < 0 ? 0 : digits - point);
    if (digits == 0 || shift < 0 || digits + shift > MAX_DIGITS) {
      return NO_FIT;
    }
    return (negative ? -value : value) * POWERS[shift];
  }
}
