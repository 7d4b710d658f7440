package dev.firn.columnar.arrow;

import dev.firn.catalog.FirnException;
import java.util.ArrayList;
import java.util.List;
import java.util.UUID;
import org.apache.arrow.memory.ArrowBuf;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.memory.util.CommonUtil;
import org.apache.arrow.vector.BaseFixedWidthVector;
import org.apache.arrow.vector.BaseVariableWidthVector;
import org.apache.arrow.vector.FieldVector;
import org.apache.arrow.vector.complex.ListVector;
import org.apache.arrow.vector.complex.MapVector;
import org.apache.arrow.vector.complex.StructVector;
import org.apache.arrow.vector.types.DateUnit;
import org.apache.arrow.vector.types.FloatingPointPrecision;
import org.apache.arrow.vector.types.TimeUnit;
import org.apache.arrow.vector.types.pojo.ArrowType;
import org.apache.arrow.vector.types.pojo.Field;
import org.apache.arrow.vector.types.pojo.FieldType;
import org.apache.iceberg.types.Type;
import org.apache.iceberg.types.Types;
import org.apache.iceberg.types.Types.NestedField;

/**
 * Creates and manages Arrow vectors for Iceberg fields: primitives, and lists and maps of
 * primitives. A vector is <em>sealed</em> once its value count is set, and only then can it be read
 * in bulk.
 */
public final class Vectors {
  private static final int INITIAL_ROWS = 64;
  private static final long MIN_SHARE_BYTES = 1L << 20;

  private Vectors() {}

  /**
   * How many bytes of rows one step of work may gather now, up to those that it wants. Many tables
   * commit at once from one allocator, and each keeps its rows while it waits for storage. So a
   * step gets only a part of what is free beyond the half that is left to other work.
   */
  public static long shareOf(BufferAllocator allocator, long wantedBytes) {
    long spare = allocator.getHeadroom() - allocator.getLimit() / 2;
    return Math.min(wantedBytes, Math.max(MIN_SHARE_BYTES, spare / 4));
  }

  /** One empty vector per field. They start small and grow as they are filled. */
  public static List<FieldVector> create(List<NestedField> fields, BufferAllocator allocator) {
    List<FieldVector> vectors = new ArrayList<>(fields.size());
    try {
      for (NestedField field : fields) {
        FieldVector vector = arrowField(field.name(), field.type(), true).createVector(allocator);
        vectors.add(vector);
        vector.setInitialCapacity(INITIAL_ROWS);
        vector.allocateNew();
      }
    } catch (RuntimeException e) {
      close(vectors);
      throw e;
    }
    return vectors;
  }

  /** Grows the vector until it can hold this many rows. */
  public static void reserve(FieldVector vector, int rows) {
    while (vector.getValueCapacity() < rows) {
      if (vector instanceof BaseVariableWidthVector bytes) {
        bytes.reallocValidityAndOffsetBuffers();
      } else {
        vector.reAlloc();
      }
    }
  }

  /** Grows the data buffer until it can hold this many bytes, and returns it. */
  public static ArrowBuf reserveBytes(BaseVariableWidthVector vector, long bytes) {
    if (bytes > vector.getDataBuffer().capacity()) {
      vector.reallocDataBuffer(CommonUtil.nextPowerOfTwo(bytes));
    }
    return vector.getDataBuffer();
  }

  public static void seal(List<FieldVector> vectors, int rows) {
    for (FieldVector vector : vectors) {
      vector.setValueCount(rows);
    }
  }

  public static void reset(List<FieldVector> vectors) {
    vectors.forEach(FieldVector::reset);
  }

  public static void close(List<FieldVector> vectors) {
    vectors.forEach(FieldVector::close);
  }

  /** The bytes that rows {@code from} to {@code to} of a sealed vector hold. */
  public static long bytes(FieldVector vector, int from, int to) {
    if (from == to) {
      return 0;
    }
    if (vector instanceof BaseFixedWidthVector fixed) {
      return (long) Math.max(1, fixed.getTypeWidth()) * (to - from);
    }
    if (vector instanceof StructVector entries) {
      return entries.getChildrenFromFields().stream().mapToLong(c -> bytes(c, from, to)).sum();
    }
    int start = vector.getOffsetBuffer().getInt(4L * from);
    int end = vector.getOffsetBuffer().getInt(4L * to);
    return 4L * (to - from)
        + (vector instanceof ListVector list
            ? bytes(list.getDataVector(), start, end)
            : end - start);
  }

  public static long bytes(List<FieldVector> vectors, int from, int to) {
    long total = 0;
    for (FieldVector vector : vectors) {
      total += bytes(vector, from, to);
    }
    return total;
  }

  /**
   * The vectors that hold a column's values: itself, a list's elements, a map's keys and values.
   */
  public static List<FieldVector> leaves(FieldVector vector) {
    if (vector instanceof MapVector map) {
      return map.getDataVector().getChildrenFromFields();
    }
    return List.of(vector instanceof ListVector list ? list.getDataVector() : vector);
  }

  private static Field arrowField(String name, Type type, boolean nullable) {
    if (type.isListType()) {
      Field element = leaf(ListVector.DATA_VECTOR_NAME, type.asListType().elementType(), true);
      return new Field(name, FieldType.nullable(ArrowType.List.INSTANCE), List.of(element));
    }
    if (type.isMapType()) {
      Field entries =
          new Field(
              MapVector.DATA_VECTOR_NAME,
              FieldType.notNullable(ArrowType.Struct.INSTANCE),
              List.of(
                  leaf(MapVector.KEY_NAME, type.asMapType().keyType(), false),
                  leaf(MapVector.VALUE_NAME, type.asMapType().valueType(), true)));
      return new Field(name, FieldType.nullable(new ArrowType.Map(false)), List.of(entries));
    }
    return leaf(name, type, nullable);
  }

  private static Field leaf(String name, Type type, boolean nullable) {
    ArrowType arrow =
        switch (type.typeId()) {
          case BOOLEAN -> ArrowType.Bool.INSTANCE;
          case INTEGER -> new ArrowType.Int(32, true);
          case LONG -> new ArrowType.Int(64, true);
          case FLOAT -> new ArrowType.FloatingPoint(FloatingPointPrecision.SINGLE);
          case DOUBLE -> new ArrowType.FloatingPoint(FloatingPointPrecision.DOUBLE);
          case DATE -> new ArrowType.Date(DateUnit.DAY);
          case TIME -> new ArrowType.Time(TimeUnit.MICROSECOND, 64);
          case TIMESTAMP ->
              new ArrowType.Timestamp(
                  TimeUnit.MICROSECOND,
                  ((Types.TimestampType) type).shouldAdjustToUTC() ? "UTC" : null);
          case STRING -> ArrowType.Utf8.INSTANCE;
          case BINARY -> ArrowType.Binary.INSTANCE;
          case UUID -> new ArrowType.FixedSizeBinary(16);
          case DECIMAL -> {
            Types.DecimalType decimal = (Types.DecimalType) type;
            yield new ArrowType.Decimal(decimal.precision(), decimal.scale(), 128);
          }
          default ->
              throw new FirnException.BadSettings(
                  "Firn cannot read or write a column that holds the type " + type + ".");
        };
    return new Field(name, new FieldType(nullable, arrow, null), null);
  }
}
