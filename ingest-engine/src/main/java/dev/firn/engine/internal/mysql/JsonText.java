package dev.firn.engine.internal.mysql;

import dev.firn.feed.internal.Bytes;
import java.util.Arrays;
import java.util.Base64;
import java.util.HexFormat;

/** Prints MySQL's binary JSON as the server does. */
final class JsonText {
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
  private static final int TIME = 11;
  private static final int DATETIME = 12;
  private static final int VAR_STRING = 253;
  private static final int BASE64_LINE = 76;

  private final byte[] bytes;
  private final Bytes out;
  private int afterLength;

  private JsonText(byte[] bytes, Bytes out) {
    this.bytes = bytes;
    this.out = out;
  }

  static void print(byte[] bytes, int from, int to, Bytes out) {
    if (from == to) {
      // What a NOT NULL column has where no value was given.
      ServerText.text("null", out);
    } else {
      new JsonText(bytes, out).value(bytes[from], from + 1);
    }
  }

  private void value(int type, int at) {
    switch (type) {
      case SMALL_OBJECT, LARGE_OBJECT, SMALL_ARRAY, LARGE_ARRAY ->
          container(type <= LARGE_OBJECT, type % 2 == 0 ? 2 : 4, at);
      case LITERAL ->
          ServerText.text(bytes[at] == 0 ? "null" : bytes[at] == 1 ? "true" : "false", out);
      case DOUBLE -> {
        String text = ServerText.real(Double.longBitsToDouble(Bytes.longLe(bytes, at)));
        ServerText.text(text.contains(".") || text.contains("e") ? text : text + ".0", out);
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
        // Signed and unsigned integers of 2, 4 and 8 bytes take turns.
        int size = 2 << ((type - INT16) / 2);
        boolean unsigned = type % 2 == 0;
        int spare = unsigned ? 0 : Long.SIZE - 8 * size;
        ServerText.whole(Cursor.littleEndian(bytes, at, size) << spare >> spare, unsigned, out);
      }
    }
  }

  /**
   * A count and a size, an entry for each key, and one for each value, which holds a small one
   * itself.
   */
  private void container(boolean object, int size, int start) {
    int count = (int) Cursor.littleEndian(bytes, start, size);
    Cursor keys = new Cursor(bytes, start + 2 * size);
    Cursor values = new Cursor(bytes, keys.at() + (object ? count * (size + 2) : 0));
    out.put(object ? '{' : '[');
    for (int i = 0; i < count; i++) {
      if (i > 0) {
        out.put(',');
        out.put(' ');
      }
      if (object) {
        string(start + (int) keys.number(size), (int) keys.number(2));
        out.put(':');
        out.put(' ');
      }
      int type = values.next();
      int entry = values.at();
      int offset = (int) values.number(size);
      boolean inline = type >= LITERAL && type <= (size == 2 ? UINT16 : UINT32);
      value(type, inline ? entry : start + offset);
    }
    out.put(object ? '}' : ']');
  }

  private void opaque(int type, int at, int length) {
    if (type == TableMap.DECIMAL) {
      ServerText.decimal(bytes, at + 2, bytes[at], bytes[at + 1], out);
      return;
    }
    if (type == VAR_STRING) {
      string(at, length);
      return;
    }
    out.put('"');
    switch (type) {
      case TableMap.DATE -> ServerText.date(Bytes.longLe(bytes, at), out);
      case TIME -> ServerText.time(Bytes.longLe(bytes, at), 6, out);
      case DATETIME, TIMESTAMP -> ServerText.dateTime(Bytes.longLe(bytes, at), 6, out);
      default ->
          ServerText.text(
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
        ServerText.text(
            special >= 0
                ? "\\" + "\"\\bfnrt".charAt(special)
                : "\\u00" + HexFormat.of().toHexDigits((byte) c),
            out);
      }
    }
    out.put(bytes, plain, from + length - plain);
    out.put('"');
  }

  /** Seven bits a byte. */
  private int length(int from) {
    int length = 0;
    afterLength = from;
    do {
      length |= (bytes[afterLength] & 0x7f) << (7 * (afterLength - from));
    } while (bytes[afterLength++] < 0);
    return length;
  }
}
