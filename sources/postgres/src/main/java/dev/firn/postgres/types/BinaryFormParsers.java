package dev.firn.postgres.types;

import static dev.firn.postgres.types.PostgresValuePrinter.DAY_MICROS;
import static dev.firn.source.column.ValueParser.malformed;

import dev.firn.columnar.arrow.GrowableBytes;
import dev.firn.source.column.ColumnWriter;
import dev.firn.source.column.SqlTextParsers;
import dev.firn.source.column.ValueParser;
import org.apache.iceberg.types.Type;
import org.apache.iceberg.types.Types;
import org.jspecify.annotations.Nullable;

/** Parsers for the binary form, which costs the server and Firn less than text in a copy. */
final class BinaryFormParsers {
  /** From 1970, where Iceberg counts from, to 2000, where PostgreSQL does. */
  private static final int EPOCH_DAYS = 10_957;

  private static final long EPOCH_MICROS = EPOCH_DAYS * DAY_MICROS;

  private BinaryFormParsers() {}

  /** Null where the text form is to be read instead. */
  static @Nullable ValueParser parser(PostgresType source, ColumnWriter writer) {
    Type target = writer.output().type();
    if (source.kind() == PostgresType.Kind.NUMERIC && target instanceof Types.DecimalType decimal) {
      return BinaryNumerics.parser(decimal, SqlTextParsers.of(writer));
    }
    if (source.isArray() || !target.equals(source.icebergType())) {
      return null;
    }
    return switch (source.kind()) {
      case BOOL ->
          (bytes, from, to, column) -> {
            requireLength(from, to, 1);
            column.writeBoolean(bytes[from] != 0);
          };
      case INT2 ->
          (bytes, from, to, column) -> {
            requireLength(from, to, Short.BYTES);
            column.writeLong(bytes[from] << 8 | (bytes[from + 1] & 0xff));
          };
      case INT4 -> (bytes, from, to, column) -> column.writeLong(int4(bytes, from, to));
      case INT8 -> (bytes, from, to, column) -> column.writeLong(int8(bytes, from, to));
      case FLOAT4 ->
          (bytes, from, to, column) -> {
            // Text has one NaN, so the binary form's many become that one.
            float value = Float.intBitsToFloat(int4(bytes, from, to));
            column.writeFloat(Float.isNaN(value) ? Float.NaN : value);
          };
      case FLOAT8 ->
          (bytes, from, to, column) -> {
            double value = Double.longBitsToDouble(int8(bytes, from, to));
            column.writeDouble(Double.isNaN(value) ? Double.NaN : value);
          };
      case DATE -> BinaryFormParsers::date;
      case TIME ->
          (bytes, from, to, column) -> {
            long micros = int8(bytes, from, to);
            requireTime(micros >= 0 && micros <= DAY_MICROS);
            column.writeTime(micros);
          };
      case TIMESTAMP, TIMESTAMPTZ -> timestamp(source.kind() == PostgresType.Kind.TIMESTAMPTZ);
      case UUID ->
          (bytes, from, to, column) -> {
            requireLength(from, to, 2 * Long.BYTES);
            column.writeUuid(
                GrowableBytes.longBe(bytes, from), GrowableBytes.longBe(bytes, from + Long.BYTES));
          };
      case BYTEA -> (bytes, from, to, column) -> column.writeBinary(bytes, from, to);
      case TEXT, VARCHAR, BPCHAR -> SqlTextParsers.of(writer);
      case NUMERIC, OID, OTHER -> null;
    };
  }

  /** The text that PostgreSQL prints for a value that had to be rescued. */
  static String text(PostgresType.Kind kind, byte[] bytes, int from) {
    return switch (kind) {
      case NUMERIC -> BinaryNumerics.text(bytes, from);
      case TIME -> PostgresValuePrinter.time(GrowableBytes.longBe(bytes, from));
      case DATE -> bytes[from] < 0 ? "-infinity" : "infinity";
      case TIMESTAMP, TIMESTAMPTZ -> {
        long micros = GrowableBytes.longBe(bytes, from);
        if (micros == Long.MIN_VALUE || micros == Long.MAX_VALUE) {
          yield micros < 0 ? "-infinity" : "infinity";
        }
        yield PostgresValuePrinter.timestamp(
            micros, EPOCH_DAYS, kind == PostgresType.Kind.TIMESTAMPTZ);
      }
      default -> throw new IllegalStateException("The binary form of " + kind + " has no text");
    };
  }

  static void requireLength(int from, int to, int length) {
    if (to - from != length) {
      throw malformed("binary form of its type");
    }
  }

  private static void date(byte[] bytes, int from, int to, ColumnWriter column) {
    int days = int4(bytes, from, to);
    if (days == Integer.MIN_VALUE || days == Integer.MAX_VALUE) {
      column.writeInfinity(days < 0);
    } else {
      requireTime(days <= Integer.MAX_VALUE - EPOCH_DAYS);
      column.writeDate(days + EPOCH_DAYS);
    }
  }

  /** PostgreSQL's last 30 years overflow when counted from 1970, and are shown as infinity is. */
  private static ValueParser timestamp(boolean zoned) {
    return (bytes, from, to, column) -> {
      long micros = int8(bytes, from, to);
      if (micros == Long.MIN_VALUE || micros > Long.MAX_VALUE - EPOCH_MICROS) {
        column.writeInfinity(micros < 0);
      } else {
        column.writeTimestamp(micros + EPOCH_MICROS, zoned);
      }
    };
  }

  private static void requireTime(boolean valid) {
    if (!valid) {
      throw malformed("date or time");
    }
  }

  private static int int4(byte[] bytes, int from, int to) {
    requireLength(from, to, Integer.BYTES);
    return GrowableBytes.intBe(bytes, from);
  }

  private static long int8(byte[] bytes, int from, int to) {
    requireLength(from, to, Long.BYTES);
    return GrowableBytes.longBe(bytes, from);
  }
}
