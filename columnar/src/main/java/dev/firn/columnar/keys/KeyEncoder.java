package dev.firn.columnar.keys;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.firn.columnar.arrow.GrowableBytes;
import dev.firn.columnar.arrow.VectorValues;
import dev.firn.columnar.arrow.Vectors;
import java.math.BigInteger;
import java.nio.ByteBuffer;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import org.apache.arrow.memory.ArrowBuf;
import org.apache.arrow.vector.BaseFixedWidthVector;
import org.apache.arrow.vector.BaseVariableWidthVector;
import org.apache.arrow.vector.BitVector;
import org.apache.arrow.vector.DecimalVector;
import org.apache.arrow.vector.FieldVector;
import org.apache.arrow.vector.FloatingPointVector;
import org.apache.arrow.vector.complex.ListVector;
import org.apache.iceberg.types.Type;
import org.apache.iceberg.types.Types.NestedField;
import org.apache.iceberg.util.ByteBuffers;
import org.jspecify.annotations.Nullable;

/**
 * Encodes some columns of a row as bytes. Two rows have equal bytes exactly when they have equal
 * values, rescued ones included, and the bytes sort as the values do. So one comparison serves to
 * find the changes to one row, to look up the key index, to order the rows of a file, and to test a
 * page's bounds.
 *
 * <p>The lake's record index stores hashes of these bytes, so a change to them needs a new format
 * there.
 */
public final class KeyEncoder {
  private final List<NestedField> fields;

  public KeyEncoder(List<NestedField> fields) {
    this.fields = List.copyOf(fields);
  }

  public List<NestedField> fields() {
    return fields;
  }

  /**
   * Appends a row's key.
   *
   * @param columns a sealed vector per field
   * @param rescued the row's rescued values by column name, if the table has any
   */
  public void encode(
      List<FieldVector> columns, @Nullable FieldVector rescued, int row, GrowableBytes out) {
    for (int column = 0; column < fields.size(); column++) {
      encodeValue(columns.get(column), row, fields.get(column).isOptional(), out);
    }
    if (rescued != null && VectorValues.get(rescued, row) instanceof Map<?, ?> texts) {
      for (int column = 0; column < fields.size(); column++) {
        if (texts.get(fields.get(column).name()) instanceof String text) {
          out.putIntLe(column);
          int start = out.size();
          byte[] bytes = text.getBytes(UTF_8);
          out.put(bytes, 0, bytes.length);
          terminate(out, start);
        }
      }
    }
  }

  /** Adds the keys of the first {@code rows} rows to a list. */
  public void encodeAll(
      List<FieldVector> columns, @Nullable FieldVector rescued, int rows, KeyList keys) {
    for (int row = 0; row < rows; row++) {
      encode(columns, rescued, row, keys.bytes());
      keys.endKey();
    }
  }

  /**
   * Encodes bounds on the leading fields. Every key within them has a prefix from {@code lower} to
   * {@code upper}, which are both empty when nothing is known.
   */
  public void encodeBounds(List<ColumnBounds> bounds, GrowableBytes lower, GrowableBytes upper) {
    lower.truncate(0);
    upper.truncate(0);
    for (int column = 0; column < bounds.size(); column++) {
      NestedField field = fields.get(column);
      Type.TypeID type = field.type().typeId();
      if (type == Type.TypeID.FLOAT || type == Type.TypeID.DOUBLE || field.type().isNestedType()) {
        return; // their bounds leave NaN out, or do not exist
      }
      encodeBound(field, bounds.get(column).lower(), lower);
      encodeBound(field, bounds.get(column).upper(), upper);
    }
  }

  private static void encodeValue(
      FieldVector vector, int row, boolean optional, GrowableBytes out) {
    if (vector.isNull(row)) {
      if (!optional) {
        throw new IllegalArgumentException("The key column " + vector.getName() + " is null");
      }
      out.put(0);
      return;
    }
    if (optional) {
      out.put(1);
    }
    if (vector instanceof BaseFixedWidthVector fixed) {
      encodeFixedWidth(fixed, row, out);
    } else if (vector instanceof BaseVariableWidthVector bytes) {
      int start = out.size();
      out.put(bytes.getDataBuffer(), bytes.getStartOffset(row), bytes.getValueLength(row));
      terminate(out, start);
    } else {
      ListVector list = (ListVector) vector;
      out.putIntLe(list.getElementEndIndex(row) - list.getElementStartIndex(row));
      for (FieldVector leaf : Vectors.leaves(list)) {
        for (int i = list.getElementStartIndex(row); i < list.getElementEndIndex(row); i++) {
          encodeValue(leaf, i, true, out);
        }
      }
    }
  }

  private static void encodeFixedWidth(BaseFixedWidthVector vector, int row, GrowableBytes out) {
    ArrowBuf data = vector.getDataBuffer();
    long offset = (long) row * vector.getTypeWidth();
    if (vector instanceof FloatingPointVector real) {
      long bits = Double.doubleToLongBits(real.getValueAsDouble(row));
      out.putLongBe(bits < 0 ? ~bits : bits ^ Long.MIN_VALUE);
    } else if (vector.getTypeWidth() == Long.BYTES) {
      out.putLongBe(data.getLong(offset) ^ Long.MIN_VALUE);
    } else if (vector.getTypeWidth() == Integer.BYTES) {
      out.putLongBe(data.getInt(offset) ^ Long.MIN_VALUE);
    } else if (vector instanceof DecimalVector) {
      out.putLongBe(data.getLong(offset + Long.BYTES) ^ Long.MIN_VALUE);
      out.putLongBe(data.getLong(offset));
    } else if (vector instanceof BitVector flags) {
      out.put(flags.get(row));
    } else {
      out.put(data, offset, vector.getTypeWidth());
    }
  }

  private static void encodeBound(NestedField field, ByteBuffer bound, GrowableBytes out) {
    byte[] bytes = ByteBuffers.toByteArray(bound);
    if (field.isOptional()) {
      out.put(1);
    }
    int start = out.size();
    switch (field.type().typeId()) {
      case BOOLEAN, UUID -> out.put(bytes, 0, bytes.length);
      case STRING, BINARY -> {
        out.put(bytes, 0, bytes.length);
        terminate(out, start);
      }
      case DECIMAL -> {
        BigInteger unscaled = new BigInteger(bytes);
        out.putLongBe(unscaled.shiftRight(Long.SIZE).longValue() ^ Long.MIN_VALUE);
        out.putLongBe(unscaled.longValue());
      }
      default -> {
        // A file from before an int was widened has four-byte bounds.
        long value =
            bytes.length == Long.BYTES
                ? GrowableBytes.longLe(bytes, 0)
                : GrowableBytes.intLe(bytes, 0);
        out.putLongBe(value ^ Long.MIN_VALUE);
      }
    }
  }

  /** Ends the string that began at {@code start} with 00 00, after turning each 00 into 00 FF. */
  private static void terminate(GrowableBytes out, int start) {
    int end = out.size();
    int zeros = 0;
    for (int i = start; i < end; i++) {
      zeros += out.array()[i] == 0 ? 1 : 0;
    }
    out.extend(zeros);
    byte[] bytes = out.array();
    for (int i = end - 1; zeros > 0; i--) {
      if (bytes[i] == 0) {
        bytes[i + zeros--] = (byte) 0xff;
      }
      bytes[i + zeros] = bytes[i];
    }
    out.put(0);
    out.put(0);
  }
}
