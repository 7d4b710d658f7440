package dev.firn.engine.internal.postgres.values;

import dev.firn.feed.internal.Bytes;
import java.util.UUID;
import org.apache.arrow.vector.BigIntVector;
import org.apache.arrow.vector.BitVector;
import org.apache.arrow.vector.FixedSizeBinaryVector;
import org.apache.arrow.vector.Float4Vector;
import org.apache.arrow.vector.Float8Vector;
import org.apache.arrow.vector.IntVector;
import org.apache.iceberg.types.Type;
import org.apache.iceberg.types.Types;
import org.jspecify.annotations.Nullable;

/** Decoders for the binary form, which costs the server and Firn less than text in a copy. */
final class BinaryValues {
  private BinaryValues() {}

  /** Null where the text form is to be read instead. */
  static @Nullable ValueDecoder decoder(PgType source, Type target) {
    if (source.kind() == PgType.Kind.NUMERIC && target instanceof Types.DecimalType decimal) {
      return Numbers.binaryDecimal(decimal);
    }
    if (source.isArray() || !target.equals(source.icebergType())) {
      return null;
    }
    return switch (source.kind()) {
      case BOOL ->
          (bytes, from, to, vector, row) -> {
            requireLength(from, to, 1);
            ((BitVector) vector).setSafe(row, bytes[from]);
            return true;
          };
      case INT2 ->
          (bytes, from, to, vector, row) -> {
            requireLength(from, to, Short.BYTES);
            ((IntVector) vector).setSafe(row, bytes[from] << 8 | (bytes[from + 1] & 0xff));
            return true;
          };
      case INT4 ->
          (bytes, from, to, vector, row) -> {
            ((IntVector) vector).setSafe(row, int4(bytes, from, to));
            return true;
          };
      case INT8 ->
          (bytes, from, to, vector, row) -> {
            ((BigIntVector) vector).setSafe(row, int8(bytes, from, to));
            return true;
          };
      case FLOAT4 ->
          (bytes, from, to, vector, row) -> {
            // Text has one NaN, so the binary form's many become that one.
            float value = Float.intBitsToFloat(int4(bytes, from, to));
            ((Float4Vector) vector).setSafe(row, Float.isNaN(value) ? Float.NaN : value);
            return true;
          };
      case FLOAT8 ->
          (bytes, from, to, vector, row) -> {
            double value = Double.longBitsToDouble(int8(bytes, from, to));
            ((Float8Vector) vector).setSafe(row, Double.isNaN(value) ? Double.NaN : value);
            return true;
          };
      case DATE ->
          (bytes, from, to, vector, row) -> Times.setDate(int4(bytes, from, to), vector, row);
      case TIME ->
          (bytes, from, to, vector, row) -> Times.setTime(int8(bytes, from, to), vector, row);
      case TIMESTAMP ->
          (bytes, from, to, vector, row) ->
              Times.setTimestamp(int8(bytes, from, to), false, vector, row);
      case TIMESTAMPTZ ->
          (bytes, from, to, vector, row) ->
              Times.setTimestamp(int8(bytes, from, to), true, vector, row);
      case UUID -> uuid();
      case BYTEA, TEXT, VARCHAR, BPCHAR -> TextValues::verbatim;
      case NUMERIC, OID, OTHER -> null;
    };
  }

  /** The text that PostgreSQL prints for a value that had to be rescued. */
  static String text(PgType.Kind kind, byte[] bytes, int from) {
    return switch (kind) {
      case NUMERIC -> Numbers.binaryText(bytes, from);
      case TIME -> Times.printTime(Bytes.longBe(bytes, from));
      case DATE -> bytes[from] < 0 ? "-infinity" : "infinity";
      default -> {
        long micros = Bytes.longBe(bytes, from);
        if (micros == Long.MIN_VALUE || micros == Long.MAX_VALUE) {
          yield micros < 0 ? "-infinity" : "infinity";
        }
        yield Times.printTimestamp(micros, Times.EPOCH_DAYS, kind == PgType.Kind.TIMESTAMPTZ);
      }
    };
  }

  static void requireLength(int from, int to, int length) {
    if (to - from != length) {
      throw TextValues.malformed("binary form of its type");
    }
  }

  private static int int4(byte[] bytes, int from, int to) {
    requireLength(from, to, Integer.BYTES);
    return Bytes.intBe(bytes, from);
  }

  private static long int8(byte[] bytes, int from, int to) {
    requireLength(from, to, Long.BYTES);
    return Bytes.longBe(bytes, from);
  }

  private static ValueDecoder uuid() {
    byte[] value = new byte[16];
    return (bytes, from, to, vector, row) -> {
      requireLength(from, to, value.length);
      System.arraycopy(bytes, from, value, 0, value.length);
      ((FixedSizeBinaryVector) vector).setSafe(row, value);
      return true;
    };
  }
}
