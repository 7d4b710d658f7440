package dev.firn.mysql.internal.types;

import dev.firn.columnar.arrow.GrowableBytes;
import dev.firn.mysql.internal.connection.PacketCursor;
import java.util.Arrays;
import java.util.Base64;
import java.util.HexFormat;

/** Prints MySQL's binary JSON as the server does. */
final class BinaryJsonPrinter {
  private static final int SMALL_OBJECT = 0;
  private static final int LARGE_OBJECT = 1;
  private static final int SMALL_ARRAY = 2;
  private static final int LARGE_ARRAY = 3;
  private static final int LITERAL = 4;
  private static final int INT16 = 5;
  private static final int UINT16 = 6;
  private static final int UINT32 = 8;
  private static final int DOUBLE = 11;
  private static final int STRING = 12;
  private static final int OPAQUE = 15;

  // An opaque value has the code of its SQL type.
  private static final int TIMESTAMP = 7;
  private static final int DATE = 10;
  private static final int TIME = 11;
  private static final int DATETIME = 12;
  private static final int DECIMAL = 246;
  private static final int VAR_STRING = 253;
  private static final int BASE64_LINE = 76;

  private final byte[] bytes;
  private final GrowableBytes out;
  private int afterLength;

  private BinaryJsonPrinter(byte[] bytes, GrowableBytes out) {
    this.bytes = bytes;
    this.out = out;
  }

  static void print(byte[] bytes, int from, int to, GrowableBytes out) {
    if (from == to) {
      // What a NOT NULL column has where no value was given.
      MySqlValuePrinter.text("null", out);
    } else {
      new BinaryJsonPrinter(bytes, out).value(bytes[from], from + 1);
    }
  }

  private void value(int type, int at) {
    switch (type) {
      case SMALL_OBJECT, LARGE_OBJECT, SMALL_ARRAY, LARGE_ARRAY ->
          container(type <= LARGE_OBJECT, type % 2 == 0 ? 2 : 4, at);
      case LITERAL ->
          MySqlValuePrinter.text(bytes[at] == 0 ? "null" : bytes[at] == 1 ? "true" : "false", out);
      case DOUBLE -> {
        String text =
            MySqlValuePrinter.real(Double.longBitsToDouble(GrowableBytes.longLe(bytes, at)));
        MySqlValuePrinter.text(text.contains(".") || text.contains("e") ? text : text + ".0", out);
      }
      case STRING -> {
        int length = length(at);
        string(afterLength, length);
      }
      case OPAQUE -> {
        int length = length(at + 1);
        opaque(bytes[at] & 0xff, afterLength, length);
      }
      default -> {
        if (type < INT16 || type > DOUBLE) {
          throw new IllegalArgumentException("a JSON value has an unknown type");
        }
        // The codes are for int16, uint16, int32, uint32, int64 and uint64, in that order.
        int size = 2 << ((type - INT16) / 2);
        boolean unsigned = type % 2 == 0;
        int spare = unsigned ? 0 : Long.SIZE - 8 * size;
        MySqlValuePrinter.integer(
            PacketCursor.littleEndian(bytes, at, size) << spare >> spare, unsigned, out);
      }
    }
  }

  /**
   * An object or array has a count, a size, an entry for each key, and one for each value. A
   * value's entry holds its offset, or the value itself if that is small enough.
   */
  private void container(boolean object, int size, int start) {
    int count = (int) PacketCursor.littleEndian(bytes, start, size);
    PacketCursor keys = new PacketCursor(bytes, start + 2 * size);
    PacketCursor values =
        new PacketCursor(bytes, keys.position() + (object ? count * (size + 2) : 0));
    out.put(object ? '{' : '[');
    for (int i = 0; i < count; i++) {
      if (i > 0) {
        out.put(',');
        out.put(' ');
      }
      if (object) {
        string(start + (int) keys.readInteger(size), (int) keys.readInteger(2));
        out.put(':');
        out.put(' ');
      }
      int type = values.readByte();
      int entry = values.position();
      int offset = (int) values.readInteger(size);
      boolean inline = type >= LITERAL && type <= (size == 2 ? UINT16 : UINT32);
      value(type, inline ? entry : start + offset);
    }
    out.put(object ? '}' : ']');
  }

  private void opaque(int type, int at, int length) {
    if (type == DECIMAL) {
      MySqlValuePrinter.decimal(bytes, at + 2, bytes[at], bytes[at + 1], out);
      return;
    }
    if (type == VAR_STRING) {
      string(at, length);
      return;
    }
    out.put('"');
    switch (type) {
      case DATE -> MySqlValuePrinter.date(GrowableBytes.longLe(bytes, at), out);
      case TIME -> MySqlValuePrinter.time(GrowableBytes.longLe(bytes, at), 6, out);
      case DATETIME, TIMESTAMP ->
          MySqlValuePrinter.dateTime(GrowableBytes.longLe(bytes, at), 6, out);
      default ->
          MySqlValuePrinter.text(
              "base64:type"
                  + type
                  + ":"
                  + Base64.getMimeEncoder(BASE64_LINE, new byte[] {'\n'})
                      .encodeToString(Arrays.copyOfRange(bytes, at, at + length))
                      .replace("\n", "\\n"),
              out);
    }
    out.put('"');
  }

  private void string(int from, int length) {
    out.put('"');
    int plain = from;
    for (int at = from; at < from + length; at++) {
      int c = bytes[at] & 0xff;
      if (c < ' ' || c == '"' || c == '\\') {
        out.put(bytes, plain, at - plain);
        plain = at + 1;
        int special = "\"\\\b\f\n\r\t".indexOf(c);
        MySqlValuePrinter.text(
            special >= 0
                ? "\\" + "\"\\bfnrt".charAt(special)
                : "\\u00" + HexFormat.of().toHexDigits((byte) c),
            out);
      }
    }
    out.put(bytes, plain, from + length - plain);
    out.put('"');
  }

  /** Reads a length of seven bits a byte, and sets {@link #afterLength}. */
  private int length(int from) {
    int length = 0;
    afterLength = from;
    do {
      length |= (bytes[afterLength] & 0x7f) << (7 * (afterLength - from));
    } while (bytes[afterLength++] < 0);
    return length;
  }
}
