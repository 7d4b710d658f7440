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
            ((BitVector) vector).setSafe(row, bytes[from]);
            return true;
          };
      case INT2, INT4 ->
          (bytes, from, to, vector, row) -> {
            int value =
                to - from == Short.BYTES
                    ? bytes[from] << 8 | (bytes[from + 1] & 0xff)
                    : Bytes.intBe(bytes, from);
            ((IntVector) vector).setSafe(row, value);
            return true;
          };
      case INT8 ->
          (bytes, from, to, vector, row) -> {
            ((BigIntVector) vector).setSafe(row, Bytes.longBe(bytes, from));
            return true;
          };
      case FLOAT4 ->
          (bytes, from, to, vector, row) -> {
            // Text has one NaN, so the binary form's many become that one.
            float value = Float.intBitsToFloat(Bytes.intBe(bytes, from));
            ((Float4Vector) vector).setSafe(row, Float.isNaN(value) ? Float.NaN : value);
            return true;
          };
      case FLOAT8 ->
          (bytes, from, to, vector, row) -> {
            double value = Double.longBitsToDouble(Bytes.longBe(bytes, from));
            ((Float8Vector) vector).setSafe(row, Double.isNaN(value) ? Double.NaN : value);
            return true;
          };
      case DATE ->
          (bytes, from, to, vector, row) -> Times.setDate(Bytes.intBe(bytes, from), vector, row);
      case TIME ->
          (bytes, from, to, vector, row) -> Times.setTime(Bytes.longBe(bytes, from), vector, row);
      case TIMESTAMP ->
          (bytes, from, to, vector, row) ->
              Times.setTimestamp(Bytes.longBe(bytes, from), false, vector, row);
      case TIMESTAMPTZ ->
          (bytes, from, to, vector, row) ->
              Times.setTimestamp(Bytes.longBe(bytes, from), true, vector, row);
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

  private static ValueDecoder uuid() {
    byte[] value = new byte[16];
    return (bytes, from, to, vector, row) -> {
      System.arraycopy(bytes, from, value, 0, value.length);
      ((FixedSizeBinaryVector) vector).setSafe(row, value);
      return true;
    };
  }
}
