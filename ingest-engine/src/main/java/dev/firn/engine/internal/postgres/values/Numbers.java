package dev.firn.engine.internal.postgres.values;

import static java.nio.charset.StandardCharsets.US_ASCII;

import dev.firn.feed.internal.Cells;
import java.math.BigDecimal;
import java.math.BigInteger;
import java.math.RoundingMode;
import java.util.Set;
import java.util.stream.LongStream;
import org.apache.arrow.vector.DecimalVector;
import org.apache.arrow.vector.FieldVector;
import org.apache.iceberg.types.Types;
import org.jspecify.annotations.Nullable;

/**
 * Integers and numerics. The common ones fit a long and make no object; the rest use BigDecimal.
 */
final class Numbers {
  private static final int LONG_DIGITS = 18;
  private static final long NO_FIT = Long.MIN_VALUE;
  private static final long[] POWERS =
      LongStream.iterate(1, power -> power * 10).limit(LONG_DIGITS + 1).toArray();
  private static final Set<String> NOT_FINITE = Set.of("NaN", "Infinity", "-Infinity");

  // The binary form: four shorts (digit count, weight, sign, scale), then digits in base 10,000.
  private static final int HEADER_BYTES = 8;
  private static final int BASE = 10_000;
  private static final int MOST_SCALE = 0x3FFF;
  private static final int NEGATIVE = 0x4000;
  private static final int NAN = 0xC000;
  private static final int INFINITY = 0xD000;
  private static final int MINUS_INFINITY = 0xF000;

  private Numbers() {}

  static ValueDecoder whole(long least, long most) {
    return (bytes, from, to, vector, row) -> {
      long value = unscaled(bytes, from, to, 0);
      boolean exact = true;
      if (value == NO_FIT) {
        BigDecimal number = parse(bytes, from, to);
        BigInteger rounded =
            number == null ? null : number.setScale(0, RoundingMode.HALF_EVEN).toBigInteger();
        if (number == null || rounded == null || rounded.bitLength() >= Long.SIZE) {
          return false;
        }
        value = rounded.longValue();
        exact = number.compareTo(BigDecimal.valueOf(value)) == 0;
      }
      if (value < least || value > most) {
        return false;
      }
      Cells.setWhole(vector, row, value);
      return exact;
    };
  }

  static ValueDecoder decimal(Types.DecimalType type) {
    int scale = type.scale();
    long limit = POWERS[Math.min(type.precision(), LONG_DIGITS)];
    return (bytes, from, to, vector, row) -> {
      long value = unscaled(bytes, from, to, scale);
      if (value > -limit && value < limit) {
        ((DecimalVector) vector).setSafe(row, value);
        return true;
      }
      BigDecimal number = parse(bytes, from, to);
      BigDecimal rounded = number == null ? null : number.setScale(scale, RoundingMode.HALF_EVEN);
      if (rounded == null || rounded.precision() > type.precision()) {
        return false;
      }
      ((DecimalVector) vector).setSafe(row, rounded);
      return rounded.compareTo(number) == 0;
    };
  }

  static ValueDecoder binaryDecimal(Types.DecimalType type) {
    int scale = type.scale();
    int wholeDigits = Math.min(type.precision(), LONG_DIGITS) - scale;
    ValueDecoder ofText = decimal(type);
    return (bytes, from, to, vector, row) -> {
      checkBinary(bytes, from, to);
      long value = binaryUnscaled(bytes, from, wholeDigits, scale);
      if (value != NO_FIT) {
        ((DecimalVector) vector).setSafe(row, value);
        return true;
      }
      byte[] text = binaryText(bytes, from).getBytes(US_ASCII);
      return ofText.decode(text, 0, text.length, vector, row);
    };
  }

  /** Into a string, without the zeros that end a fraction. */
  static boolean trimmed(byte[] bytes, int from, int to, FieldVector vector, int row) {
    int point = from;
    while (point < to && bytes[point] != '.') {
      point++;
    }
    int end = to;
    while (end > point && (bytes[end - 1] == '0' || end - 1 == point)) {
      end--;
    }
    return TextValues.verbatim(bytes, from, end, vector, row);
  }

  /** The text that PostgreSQL prints for a numeric in binary form. */
  static String binaryText(byte[] bytes, int from) {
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

  private static void checkBinary(byte[] bytes, int from, int to) {
    int count = to - from < HEADER_BYTES ? 0 : unsigned(bytes, from);
    BinaryValues.requireLength(from, to, HEADER_BYTES + 2 * count);
    int sign = unsigned(bytes, from + 4);
    boolean valid =
        (sign == 0 || sign == NEGATIVE || isNotFinite(sign))
            && unsigned(bytes, from + 6) <= MOST_SCALE;
    for (int at = from + HEADER_BYTES; at < to; at += 2) {
      valid &= unsigned(bytes, at) < BASE;
    }
    if (!valid) {
      throw TextValues.malformed("number");
    }
  }

  private static boolean isNotFinite(int sign) {
    return sign == NAN || sign == INFINITY || sign == MINUS_INFINITY;
  }

  private static long binaryUnscaled(byte[] bytes, int from, int wholeDigits, int scale) {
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
      if (room <= 0 || (room < 4 && digit >= POWERS[room])) {
        return NO_FIT;
      }
      // Decimals beyond the value's own scale do not count, and PostgreSQL sends zeros for them.
      int beyond = 4 * (i - weight) - ownScale;
      if (beyond > 3 || (beyond > 0 && digit % (int) POWERS[beyond] != 0)) {
        return NO_FIT;
      }
      value += shift >= 0 ? digit * POWERS[shift] : digit / POWERS[-shift];
    }
    return sign == NEGATIVE ? -value : value;
  }

  /** The text's value times ten to the scale, if that is whole and has at most 18 digits. */
  private static long unscaled(byte[] bytes, int from, int to, int scale) {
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
    if (digits == 0 || shift < 0 || digits + shift > LONG_DIGITS) {
      return NO_FIT;
    }
    return (negative ? -value : value) * POWERS[shift];
  }

  /** Null for NaN and the infinities. */
  private static @Nullable BigDecimal parse(byte[] bytes, int from, int to) {
    String text = TextValues.ascii(bytes, from, to);
    if (NOT_FINITE.contains(text)) {
      return null;
    }
    try {
      // PostgreSQL prints no exponent, and a huge one would take forever to round.
      if (text.indexOf('e') < 0 && text.indexOf('E') < 0) {
        return new BigDecimal(text);
      }
    } catch (NumberFormatException e) {
      throw TextValues.malformed("number");
    }
    throw TextValues.malformed("number");
  }

  private static int unsigned(byte[] bytes, int at) {
    return (bytes[at] & 0xff) << 8 | (bytes[at + 1] & 0xff);
  }
}
