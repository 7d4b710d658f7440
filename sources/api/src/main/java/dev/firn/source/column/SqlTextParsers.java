package dev.firn.source.column;

import static dev.firn.source.column.ValueParser.malformed;
import static java.nio.charset.StandardCharsets.ISO_8859_1;

import com.fasterxml.jackson.core.io.NumberInput;
import java.math.BigDecimal;
import java.util.HexFormat;
import org.apache.iceberg.types.Type;
import org.apache.iceberg.types.Types;

/**
 * Parsers for the text that SQL databases print for numbers, dates, times, UUIDs and strings.
 * Booleans, binary values and arrays are left to each source, as databases print them differently.
 */
public final class SqlTextParsers {

  private static final int UUID_LENGTH = 36;

  private SqlTextParsers() {}

  /** The parser for a column's type, or for that of its elements if it is a list. */
  public static ValueParser of(ColumnWriter writer) {
    if (writer.output().numberText()) {
      return SqlTextParsers::numberText;
    }
    Type type = writer.primitiveType();
    return switch (type.typeId()) {
      case INTEGER, LONG -> SqlTextParsers::whole;
      case DECIMAL -> decimal(((Types.DecimalType) type).scale());
      case FLOAT -> (bytes, from, to, column) -> column.writeFloat((float) real(bytes, from, to));
      case DOUBLE -> (bytes, from, to, column) -> column.writeDouble(real(bytes, from, to));
      case DATE -> SqlTimeParsers::date;
      case TIME -> SqlTimeParsers::time;
      case TIMESTAMP -> {
        boolean zoned = ((Types.TimestampType) type).shouldAdjustToUTC();
        yield (bytes, from, to, column) -> SqlTimeParsers.timestamp(bytes, from, to, zoned, column);
      }
      case UUID -> SqlTextParsers::uuid;
      default -> (bytes, from, to, column) -> column.writeUtf8(bytes, from, to);
    };
  }

  static String ascii(byte[] bytes, int from, int to) {
    return new String(bytes, from, to - from, ISO_8859_1);
  }

  private static void whole(byte[] bytes, int from, int to, ColumnWriter column) {
    long value = UnscaledLongs.parse(bytes, from, to, 0);
    if (value != UnscaledLongs.NO_FIT) {
      column.writeLong(value);
    } else {
      anyNumber(ascii(bytes, from, to), column);
    }
  }

  private static ValueParser decimal(int scale) {
    return (bytes, from, to, column) -> {
      long value = UnscaledLongs.parse(bytes, from, to, scale);
      if (value != UnscaledLongs.NO_FIT) {
        column.writeDecimal(value, scale);
      } else {
        anyNumber(ascii(bytes, from, to), column);
      }
    };
  }

  private static void anyNumber(String text, ColumnWriter column) {
    if (ValueText.isNotFinite(text)) {
      column.markUnfit();
      return;
    }
    // No database prints an exact number with an exponent.
    if (text.indexOf('e') >= 0 || text.indexOf('E') >= 0) {
      throw malformed("number");
    }
    try {
      column.writeDecimal(new BigDecimal(text));
    } catch (NumberFormatException e) {
      throw malformed("number");
    }
  }

  /** Gives what {@link ValueText#ofNumbers} does, by cutting off the zeros that end a fraction. */
  private static void numberText(byte[] bytes, int from, int to, ColumnWriter column) {
    int point = from;
    while (point < to && bytes[point] != '.') {
      point++;
    }
    int end = to;
    while (end > point && (bytes[end - 1] == '0' || end - 1 == point)) {
      end--;
    }
    column.setBytes(bytes, from, end);
  }

  private static double real(byte[] bytes, int from, int to) {
    try {
      return NumberInput.parseDouble(ascii(bytes, from, to), true);
    } catch (NumberFormatException e) {
      throw malformed("double precision");
    }
  }

  private static void uuid(byte[] bytes, int from, int to, ColumnWriter column) {
    if (to - from != UUID_LENGTH) {
      throw malformed("uuid");
    }
    for (int dash = from + 8; dash <= from + 23; dash += 5) {
      if (bytes[dash] != '-') {
        throw malformed("uuid");
      }
    }
    column.writeUuid(
        hex(bytes, from, 8) << 32 | hex(bytes, from + 9, 4) << 16 | hex(bytes, from + 14, 4),
        hex(bytes, from + 19, 4) << 48 | hex(bytes, from + 24, 12));
  }

  /** The value of up to 16 hexadecimal digits. */
  public static long hex(byte[] bytes, int from, int digits) {
    long value = 0;
    for (int at = from; at < from + digits; at++) {
      if (!HexFormat.isHexDigit(bytes[at])) {
        throw malformed("hexadecimal string");
      }
      value = value << 4 | HexFormat.fromHexDigit(bytes[at]);
    }
    return value;
  }
}
