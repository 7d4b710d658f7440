package dev.firn.engine.internal.postgres.values;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import com.fasterxml.jackson.core.io.NumberInput;
import java.math.BigDecimal;
import java.nio.ByteBuffer;
import java.util.HexFormat;
import java.util.UUID;
import org.apache.arrow.vector.BaseVariableWidthVector;
import org.apache.arrow.vector.BitVector;
import org.apache.arrow.vector.FieldVector;
import org.apache.arrow.vector.FixedSizeBinaryVector;
import org.apache.arrow.vector.FloatingPointVector;
import org.apache.iceberg.types.Type;
import org.apache.iceberg.types.Types;
import org.apache.iceberg.util.ByteBuffers;

/** Decoders for the text form, which is how the log carries every value. */
public final class TextValues {
  private static final int UUID_BYTES = 16;

  private TextValues() {}

  /**
   * The text that PostgreSQL reads as a primitive value of the lake, which is in Iceberg's form.
   */
  public static String print(Type type, Object value) {
    return switch (type.typeId()) {
      case DATE -> Times.printDate((Integer) value);
      case TIME -> Times.printTime((Long) value);
      case TIMESTAMP ->
          Times.printTimestamp((Long) value, 0, ((Types.TimestampType) type).shouldAdjustToUTC());
      case DECIMAL -> ((BigDecimal) value).stripTrailingZeros().toPlainString();
      case BINARY -> "\\x" + HexFormat.of().formatHex(ByteBuffers.toByteArray((ByteBuffer) value));
      default -> value.toString();
    };
  }

  static ValueDecoder decoder(PgType source, Type target) {
    if (target.isListType()) {
      PgType element = new PgType(source.kind(), source.modifier(), (char) 0);
      return new ArrayText(source.delimiter(), decoder(element, target.asListType().elementType()));
    }
    return switch (target.typeId()) {
      case BOOLEAN -> TextValues::bool;
      case INTEGER -> Numbers.whole(Integer.MIN_VALUE, Integer.MAX_VALUE);
      case LONG -> Numbers.whole(Long.MIN_VALUE, Long.MAX_VALUE);
      case DECIMAL -> Numbers.decimal((Types.DecimalType) target);
      case FLOAT, DOUBLE ->
          source.kind() == PgType.Kind.FLOAT4 ? TextValues::float4 : TextValues::float8;
      case DATE -> Times::date;
      case TIME -> Times::time;
      case TIMESTAMP -> Times.timestamp(((Types.TimestampType) target).shouldAdjustToUTC());
      case UUID -> uuid();
      case BINARY -> TextValues::bytea;
      default -> TextValues::verbatim;
    };
  }

  static boolean verbatim(byte[] bytes, int from, int to, FieldVector vector, int row) {
    ((BaseVariableWidthVector) vector).setSafe(row, bytes, from, to - from);
    return true;
  }

  /** The value stays out of the message, which may reach a log. */
  static IllegalArgumentException malformed(String type) {
    return new IllegalArgumentException("a value is not a valid " + type);
  }

  static String ascii(byte[] bytes, int from, int to) {
    return new String(bytes, from, to - from, ISO_8859_1);
  }

  private static boolean bool(byte[] bytes, int from, int to, FieldVector vector, int row) {
    if (to - from != 1 || (bytes[from] != 't' && bytes[from] != 'f')) {
      throw malformed("boolean");
    }
    ((BitVector) vector).setSafe(row, bytes[from] == 't' ? 1 : 0);
    return true;
  }

  /** Also into a double, where the text must still be read as the float that it stands for. */
  private static boolean float4(byte[] bytes, int from, int to, FieldVector vector, int row) {
    try {
      ((FloatingPointVector) vector)
          .setSafeWithPossibleTruncate(row, NumberInput.parseFloat(ascii(bytes, from, to), true));
      return true;
    } catch (NumberFormatException e) {
      throw malformed("real");
    }
  }

  private static boolean float8(byte[] bytes, int from, int to, FieldVector vector, int row) {
    try {
      ((FloatingPointVector) vector)
          .setSafeWithPossibleTruncate(row, NumberInput.parseDouble(ascii(bytes, from, to), true));
      return true;
    } catch (NumberFormatException e) {
      throw malformed("double precision");
    }
  }

  private static ValueDecoder uuid() {
    byte[] value = new byte[UUID_BYTES];
    return (bytes, from, to, vector, row) -> {
      if (to - from != 2 * UUID_BYTES + 4) {
        throw malformed("uuid");
      }
      int at = from;
      for (int i = 0; i < UUID_BYTES; i++) {
        if ((i == 4 || i == 6 || i == 8 || i == 10) && bytes[at++] != '-') {
          throw malformed("uuid");
        }
        value[i] = hex(bytes, at);
        at += 2;
      }
      ((FixedSizeBinaryVector) vector).setSafe(row, value);
      return true;
    };
  }

  private static boolean bytea(byte[] bytes, int from, int to, FieldVector vector, int row) {
    if (to - from < 2 || (to - from) % 2 != 0 || bytes[from] != '\\' || bytes[from + 1] != 'x') {
      throw malformed("bytea");
    }
    byte[] value = new byte[(to - from) / 2 - 1];
    for (int i = 0; i < value.length; i++) {
      value[i] = hex(bytes, from + 2 + 2 * i);
    }
    return verbatim(value, 0, value.length, vector, row);
  }

  private static byte hex(byte[] bytes, int at) {
    if (!HexFormat.isHexDigit(bytes[at]) || !HexFormat.isHexDigit(bytes[at + 1])) {
      throw malformed("hexadecimal string");
    }
    return (byte) (HexFormat.fromHexDigit(bytes[at]) << 4 | HexFormat.fromHexDigit(bytes[at + 1]));
  }
}
