package dev.firn.postgres.internal.connection;

import dev.firn.columnar.arrow.GrowableBytes;

/** Checks bytes in place. The JDK's decoder would make objects for each value. */
public final class Utf8 {
  private static final long HIGH_BITS = 0x8080808080808080L;

  private Utf8() {}

  static boolean isAscii(byte[] bytes, int from, int to) {
    return endOfAscii(bytes, from, to) == to;
  }

  /** Whether the bytes are well-formed: no overlong form, surrogate, or code beyond U+10FFFF. */
  public static boolean isValid(byte[] bytes, int from, int to) {
    int at = endOfAscii(bytes, from, to);
    while (at < to) {
      int first = bytes[at] & 0xff;
      int length = first < 0xe0 ? 2 : first < 0xf0 ? 3 : 4;
      if (first < 0xc2 || first > 0xf4 || length > to - at) {
        return false;
      }
      int code = first & (0x7f >> length);
      for (int i = 1; i < length; i++) {
        if ((bytes[at + i] & 0xc0) != 0x80) {
          return false;
        }
        code = code << 6 | (bytes[at + i] & 0x3f);
      }
      if ((length == 3 && (code < 0x800 || Character.isSurrogate((char) code)))
          || (length == 4 && !Character.isSupplementaryCodePoint(code))) {
        return false;
      }
      at = endOfAscii(bytes, at + length, to);
    }
    return true;
  }

  private static int endOfAscii(byte[] bytes, int from, int to) {
    int at = from;
    while (to - at >= Long.BYTES && (GrowableBytes.longBe(bytes, at) & HIGH_BITS) == 0) {
      at += Long.BYTES;
    }
    while (at < to && bytes[at] >= 0) {
      at++;
    }
    return at;
  }
}
