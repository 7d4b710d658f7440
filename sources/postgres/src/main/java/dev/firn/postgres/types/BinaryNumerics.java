package dev.firn.postgres.types;

import static dev.firn.source.column.UnscaledLongs.NO_FIT;
import static dev.firn.source.column.UnscaledLongs.powerOfTen;
import static java.nio.charset.StandardCharsets.US_ASCII;

import dev.firn.source.column.UnscaledLongs;
import dev.firn.source.column.ValueParser;
import java.math.BigDecimal;
import java.math.BigInteger;
import java.math.RoundingMode;
import org.apache.iceberg.types.Types;

/** PostgreSQL's numeric in binary form. One of up to 18 digits is read without an object. */
final class BinaryNumerics {
  // Four shorts (digit count, weight, sign, scale), then digits in base 10,000.
  private static final int HEADER_BYTES = 8;
  private static final int BASE = 10_000;
  private static final int MAX_SCALE = 0x3FFF;
  private static final int NEGATIVE = 0x4000;
  private static final int NAN = 0xC000;
  private static final int INFINITY = 0xD000;
  private static final int MINUS_INFINITY = 0xF000;

  private BinaryNumerics() {}

  /** A number that does not fit a long is printed, and passed to the parser of text. */
  static ValueParser parser(Types.DecimalType type, ValueParser ofText) {
    int scale = type.scale();
    int wholeDigits = Math.min(type.precision(), UnscaledLongs.MAX_DIGITS) - scale;
    return (bytes, from, to, column) -> {
      check(bytes, from, to);
      long value = unscaled(bytes, from, wholeDigits, scale);
      if (value != NO_FIT) {
        column.writeDecimal(value, scale);
      } else {
        byte[] text = text(bytes, from).getBytes(US_ASCII);
        ofText.parse(text, 0, text.length, column);
      }
    };
  }

  /** The text that PostgreSQL prints for a numeric in binary form. */
  static String text(byte[] bytes, int from) {
    int sign = unsigned(bytes, from + 4);
    if (isNotFinite(sign)) {
      return sign == NAN ? "NaN" : sign == INFINITY ? "Infinity" : "-Infinity";
    }
    int count = unsigned(bytes, from);
    StringBuilder digits = new StringBuilder(sign == NEGATIVE ? "-0" : "0");
    for (int i = 0; i < count; i++) {
      digits.append(Integer.toString(BASE + unsigned(bytes, from + HEADER_BYTES + 2 * i)), 1, 5);
    }
    int weight = (short) unsigned(bytes, from + 2);
    return new BigDecimal(new BigInteger(digits.toString()), 4 * (count - 1 - weight))
        .setScale(unsigned(bytes, from + 6), RoundingMode.DOWN)
        .toPlainString();
  }

  private static void check(byte[] bytes, int from, int to) {
    int count = to - from < HEADER_BYTES ? 0 : unsigned(bytes, from);
    BinaryFormParsers.requireLength(from, to, HEADER_BYTES + 2 * count);
    int sign = unsigned(bytes, from + 4);
    boolean valid =
        (sign == 0 || sign == NEGATIVE || isNotFinite(sign))
            && unsigned(bytes, from + 6) <= MAX_SCALE;
    for (int at = from + HEADER_BYTES; at < to; at += 2) {
      valid &= unsigned(bytes, at) < BASE;
    }
    if (!valid) {
      throw ValueParser.malformed("number");
    }
  }

  private static boolean isNotFinite(int sign) {
    return sign == NAN || sign == INFINITY || sign == MINUS_INFINITY;
  }

  /** The number times ten to the scale, or NO_FIT if it has too many digits on either side. */
  private static long unscaled(byte[] bytes, int from, int wholeDigits, int scale) {
    int count = unsigned(bytes, from);
    int weight = (short) unsigned(bytes, from + 2);
    int sign = unsigned(bytes, from + 4);
    int ownScale = unsigned(bytes, from + 6);
    if (isNotFinite(sign) || ownScale > scale) {
      return NO_FIT;
    }
    long value = 0;
    for (int i = 0; i < count; i++) {
      int digit = unsigned(bytes, from + HEADER_BYTES + 2 * i);
      int room = wholeDigits - 4 * (weight - i);
      int shift = 4 * (weight - i) + scale;
      if (room <= 0 || (room < 4 && digit >= powerOfTen(room))) {
        return NO_FIT;
      }
      // Decimals beyond the value's own scale do not count, and PostgreSQL sends zeros for them.
      int beyond = 4 * (i - weight) - ownScale;
      if (beyond > 3 || (beyond > 0 && digit % (int) powerOfTen(beyond) != 0)) {
        return NO_FIT;
      }
      value += shift >= 0 ? digit * powerOfTen(shift) : digit / powerOfTen(-shift);
    }
    return sign == NEGATIVE ? -value : value;
  }

  private static int unsigned(byte[] bytes, int at) {
    return (bytes[at] & 0xff) << 8 | (bytes[at + 1] & 0xff);
  }
}
