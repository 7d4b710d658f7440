package dev.firn.mysql.internal.types;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.stream.Collectors.joining;

import com.fasterxml.jackson.core.io.NumberOutput;
import dev.firn.columnar.arrow.GrowableBytes;
import dev.firn.mysql.internal.connection.PacketCursor;
import java.math.BigDecimal;
import java.math.MathContext;
import java.time.LocalDate;
import java.util.List;
import java.util.stream.IntStream;

/** Prints numbers, times and addresses as the server does. No locale or time zone takes part. */
public final class MySqlValuePrinter {
  private static final int GROUP_DIGITS = 9;
  private static final int[] GROUP_BYTES = {0, 1, 1, 2, 2, 3, 3, 4, 4, 4};
  private static final int[] POWERS = {1, 10, 100, 1000, 10_000, 100_000, 1_000_000};
  private static final int DAY_SECONDS = 86_400;
  private static final int MAX_PLAIN_DIGITS = 15;

  private MySqlValuePrinter() {}

  static void text(String text, GrowableBytes out) {
    byte[] bytes = text.getBytes(UTF_8);
    out.put(bytes, 0, bytes.length);
  }

  static void integer(long value, boolean unsigned, GrowableBytes out) {
    if (unsigned && value < 0) {
      text(Long.toUnsignedString(value), out);
    } else {
      int start = out.extend(20);
      out.truncate(NumberOutput.outputLong(value, out.array(), start));
    }
  }

  /** The fewest digits that read back as the value, with an exponent only if it is far from 1. */
  static String real(double value) {
    if (value == 0) {
      return 1 / value < 0 ? "-0" : "0";
    }
    BigDecimal number = new BigDecimal(NumberOutput.toString(value, true)).stripTrailingZeros();
    if (number.precision() == 2 && Math.abs(value) < Double.MIN_NORMAL) {
      // Java takes two digits where one would do.
      BigDecimal shorter = number.round(new MathContext(1));
      number = shorter.doubleValue() == value ? shorter : number;
    }
    int point = number.precision() - number.scale();
    if (point > -MAX_PLAIN_DIGITS && (point <= MAX_PLAIN_DIGITS || number.scale() > 0)) {
      return number.toPlainString();
    }
    return number.scaleByPowerOfTen(1 - point).toPlainString() + "e" + (point - 1);
  }

  /** How many bytes hold so many digits on one side of a decimal's point. */
  public static int decimalBytes(int digits) {
    return digits / GROUP_DIGITS * Integer.BYTES + GROUP_BYTES[digits % GROUP_DIGITS];
  }

  /**
   * Prints the binary form of a decimal, which has groups of nine digits, counted from the point.
   * Its first bit is inverted, and a negative number has all its bits inverted besides.
   */
  static void decimal(byte[] bytes, int from, int precision, int scale, GrowableBytes out) {
    int mask = bytes[from] < 0 ? 0 : 0xff;
    if (mask != 0) {
      out.put('-');
    }
    int first = out.size();
    int at = from;
    for (int left = precision; left > 0 || out.size() == first; ) {
      int whole = left - scale;
      if (whole <= 0 && out.size() == first) {
        out.put('0');
      }
      if (whole == 0 && scale > 0) {
        out.put('.');
      }
      int digits = whole > 0 ? (whole - 1) % GROUP_DIGITS + 1 : Math.min(left, GROUP_DIGITS);
      int group = 0;
      for (int i = 0; i < GROUP_BYTES[digits]; i++, at++) {
        group = group << 8 | ((bytes[at] ^ mask ^ (at == from ? 0x80 : 0)) & 0xff);
      }
      if (out.size() > first) {
        digits(group, digits, out);
      } else if (group != 0) {
        integer(group, false, out);
      }
      left -= digits;
    }
  }

  static void date(long year, long month, long day, GrowableBytes out) {
    digits((int) year, 4, out);
    out.put('-');
    digits((int) month, 2, out);
    out.put('-');
    digits((int) day, 2, out);
  }

  /**
   * Takes the server's packed form: bit fields for the date and the time, then 24 bits of
   * microseconds.
   */
  static void date(long packed, GrowableBytes out) {
    date((packed >> 46) / 13, (packed >> 46) % 13, packed >> 41 & 31, out);
  }

  static void dateTime(long packed, int fractionDigits, GrowableBytes out) {
    date(packed, out);
    out.put(' ');
    time(packed & ((1L << 41) - 1), fractionDigits, out);
  }

  static void time(long packed, int fractionDigits, GrowableBytes out) {
    if (packed < 0) {
      out.put('-');
    }
    long size = Math.abs(packed);
    clock((int) (size >> 36), (int) (size >> 30 & 63), (int) (size >> 24 & 63), out);
    fraction((int) (size & 0xffffff), fractionDigits, out);
  }

  /** In UTC. Zero stands for the zero date. */
  static void timestamp(long seconds, int micros, int fractionDigits, GrowableBytes out) {
    if (seconds == 0 && micros == 0) {
      dateTime(0, fractionDigits, out);
      return;
    }
    LocalDate date = LocalDate.ofEpochDay(seconds / DAY_SECONDS);
    date(date.getYear(), date.getMonthValue(), date.getDayOfMonth(), out);
    out.put(' ');
    int second = (int) (seconds % DAY_SECONDS);
    clock(second / 3600, second / 60 % 60, second % 60, out);
    fraction(micros, fractionDigits, out);
  }

  static String inet4(byte[] bytes, int from) {
    return IntStream.range(from, from + 4)
        .mapToObj(i -> Integer.toString(bytes[i] & 0xff))
        .collect(joining("."));
  }

  /** The first longest run of zeros is left out, even one of a single word. */
  static String inet6(byte[] bytes) {
    List<String> words =
        IntStream.range(0, 8)
            .mapToObj(i -> Long.toHexString(PacketCursor.bigEndian(bytes, 2 * i, 2)))
            .toList();
    int start = 0;
    int longest = 0;
    for (int i = 0, run = 0; i < words.size(); i++) {
      run = words.get(i).equals("0") ? run + 1 : 0;
      if (run > longest) {
        longest = run;
        start = i + 1 - run;
      }
    }
    if (start == 0 && (longest == 6 || (longest == 5 && words.get(5).equals("ffff")))) {
      return (longest == 6 ? "::" : "::ffff:") + inet4(bytes, 12);
    }
    return longest == 0
        ? String.join(":", words)
        : String.join(":", words.subList(0, start))
            + "::"
            + String.join(":", words.subList(start + longest, 8));
  }

  private static void clock(int hours, int minutes, int seconds, GrowableBytes out) {
    digits(hours, hours < 100 ? 2 : 3, out);
    out.put(':');
    digits(minutes, 2, out);
    out.put(':');
    digits(seconds, 2, out);
  }

  private static void fraction(int micros, int digits, GrowableBytes out) {
    if (digits > 0) {
      out.put('.');
      digits(micros / POWERS[6 - digits], digits, out);
    }
  }

  private static void digits(int value, int count, GrowableBytes out) {
    int start = out.extend(count);
    byte[] array = out.array();
    int rest = value;
    for (int at = start + count - 1; at >= start; at--) {
      array[at] = (byte) ('0' + rest % 10);
      rest /= 10;
    }
  }
}
