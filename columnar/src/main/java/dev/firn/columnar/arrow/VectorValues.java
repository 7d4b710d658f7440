package dev.firn.columnar.arrow;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.math.BigDecimal;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import org.apache.arrow.vector.BigIntVector;
import org.apache.arrow.vector.BitVector;
import org.apache.arrow.vector.DateDayVector;
import org.apache.arrow.vector.DecimalVector;
import org.apache.arrow.vector.FieldVector;
import org.apache.arrow.vector.FixedSizeBinaryVector;
import org.apache.arrow.vector.Float4Vector;
import org.apache.arrow.vector.Float8Vector;
import org.apache.arrow.vector.IntVector;
import org.apache.arrow.vector.TimeMicroVector;
import org.apache.arrow.vector.TimeStampVector;
import org.apache.arrow.vector.VarBinaryVector;
import org.apache.arrow.vector.VarCharVector;
import org.apache.arrow.vector.complex.ListVector;
import org.apache.arrow.vector.complex.MapVector;
import org.apache.arrow.vector.complex.StructVector;
import org.apache.iceberg.util.ByteBuffers;
import org.apache.iceberg.util.UUIDUtil;
import org.jspecify.annotations.Nullable;

/**
 * Gets, sets and copies single values in the vectors that {@link Vectors} makes. Objects are in
 * Iceberg's internal form: days and microseconds as numbers, binary as a {@link ByteBuffer}. Rows
 * must be set in ascending order, and a row that is never set is null.
 */
public final class VectorValues {
  private VectorValues() {}

  public static void copy(FieldVector from, int fromRow, FieldVector to, int toRow) {
    if (from.isNull(fromRow)) {
      return;
    }
    if (from instanceof ListVector source) {
      ListVector target = (ListVector) to;
      int first = source.getElementStartIndex(fromRow);
      int count = source.getElementEndIndex(fromRow) - first;
      int start = target.startNewValue(toRow);
      List<FieldVector> sourceLeaves = Vectors.leaves(source);
      List<FieldVector> targetLeaves = Vectors.leaves(target);
      for (int leaf = 0; leaf < sourceLeaves.size(); leaf++) {
        for (int i = 0; i < count; i++) {
          copy(sourceLeaves.get(leaf), first + i, targetLeaves.get(leaf), start + i);
        }
      }
      endValue(target, toRow, start, count);
    } else {
      to.copyFromSafe(fromRow, toRow, from);
    }
  }

  public static @Nullable Object get(FieldVector vector, int row) {
    if (vector.isNull(row)) {
      return null;
    }
    if (vector instanceof ListVector list) {
      return nested(list, row);
    }
    if (vector instanceof VarCharVector text) {
      return new String(text.get(row), UTF_8);
    }
    if (vector instanceof VarBinaryVector binary) {
      return ByteBuffer.wrap(binary.get(row));
    }
    if (vector instanceof FixedSizeBinaryVector uuid) {
      return UUIDUtil.convert(uuid.get(row));
    }
    return vector instanceof TimeStampVector timestamp ? timestamp.get(row) : vector.getObject(row);
  }

  /** Whether a boolean column is true in a row, rather than false or null. */
  public static boolean isTrue(FieldVector vector, int row) {
    return get(vector, row) instanceof Boolean flag && flag;
  }

  /** A column's text in a row of the vector of rescued values, if it has one. */
  public static @Nullable String rescuedText(FieldVector rescued, int row, String column) {
    return get(rescued, row) instanceof Map<?, ?> texts ? (String) texts.get(column) : null;
  }

  public static void set(FieldVector vector, int row, @Nullable Object value) {
    if (value == null) {
      return;
    }
    if (vector instanceof MapVector map) {
      List<FieldVector> leaves = Vectors.leaves(map);
      int start = map.startNewValue(row);
      int next = start;
      for (Map.Entry<?, ?> entry : ((Map<?, ?>) value).entrySet()) {
        set(leaves.get(0), next, entry.getKey());
        set(leaves.get(1), next++, entry.getValue());
      }
      endValue(map, row, start, next - start);
    } else if (vector instanceof ListVector list) {
      int start = list.startNewValue(row);
      int next = start;
      for (Object element : (List<?>) value) {
        set(list.getDataVector(), next++, element);
      }
      endValue(list, row, start, next - start);
    } else if (vector instanceof VarCharVector text) {
      text.setSafe(row, value.toString().getBytes(UTF_8));
    } else if (vector instanceof VarBinaryVector binary) {
      binary.setSafe(row, ByteBuffers.toByteArray((ByteBuffer) value));
    } else if (vector instanceof FixedSizeBinaryVector uuid) {
      uuid.setSafe(row, UUIDUtil.convert((UUID) value));
    } else if (vector instanceof DecimalVector decimal) {
      decimal.setSafe(row, (BigDecimal) value);
    } else if (vector instanceof BitVector flag) {
      flag.setSafe(row, (Boolean) value ? 1 : 0);
    } else if (vector instanceof Float4Vector real) {
      real.setSafe(row, (Float) value);
    } else if (vector instanceof Float8Vector real) {
      real.setSafe(row, (Double) value);
    } else {
      setLong(vector, row, ((Number) value).longValue());
    }
  }

  /** Sets whatever Parquet stores as an integer: numbers, dates, times and unscaled decimals. */
  public static void setLong(FieldVector vector, int row, long value) {
    if (vector instanceof BigIntVector longs) {
      longs.setSafe(row, value);
    } else if (vector instanceof IntVector ints) {
      ints.setSafe(row, (int) value);
    } else if (vector instanceof TimeStampVector timestamps) {
      timestamps.setSafe(row, value);
    } else if (vector instanceof DecimalVector decimals) {
      decimals.setSafe(row, value);
    } else if (vector instanceof DateDayVector dates) {
      dates.setSafe(row, (int) value);
    } else {
      ((TimeMicroVector) vector).setSafe(row, value);
    }
  }

  /** Ends a list or map whose {@code count} elements were set from index {@code start} on. */
  public static void endValue(ListVector list, int row, int start, int count) {
    if (list.getDataVector() instanceof StructVector entries) {
      for (int i = start; i < start + count; i++) {
        entries.setIndexDefined(i);
      }
    }
    list.endValue(row, count);
  }

  private static Object nested(ListVector list, int row) {
    List<FieldVector> leaves = Vectors.leaves(list);
    int end = list.getElementEndIndex(row);
    if (list instanceof MapVector) {
      Map<@Nullable Object, @Nullable Object> entries = new LinkedHashMap<>();
      for (int i = list.getElementStartIndex(row); i < end; i++) {
        entries.put(get(leaves.get(0), i), get(leaves.get(1), i));
      }
      return entries;
    }
    List<@Nullable Object> elements = new ArrayList<>();
    for (int i = list.getElementStartIndex(row); i < end; i++) {
      elements.add(get(leaves.get(0), i));
    }
    return elements;
  }
}
