package dev.firn.writer.internal.statistics;

import static org.assertj.core.api.Assertions.assertThat;

import dev.firn.columnar.arrow.VectorValues;
import dev.firn.columnar.arrow.Vectors;
import dev.firn.writer.fixtures.RandomValues;
import dev.firn.writer.fixtures.TestChange;
import java.math.BigDecimal;
import java.math.BigInteger;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.memory.RootAllocator;
import org.apache.arrow.vector.FieldVector;
import org.apache.datasketches.theta.SetOperation;
import org.apache.datasketches.theta.Union;
import org.apache.iceberg.types.Conversions;
import org.apache.iceberg.types.Type;
import org.apache.iceberg.types.Types;
import org.apache.iceberg.util.ByteBuffers;
import org.junit.jupiter.api.Test;

/** Each sketch must be the one that the library makes of Iceberg's serialization of the values. */
class ColumnSketchTest {
  @Test
  void everyTypeIsHashedAsTheSpecSays() {
    RandomValues random = new RandomValues(1);
    for (Type type : RandomValues.PRIMITIVES) {
      assertAsSpecified(type, Stream.generate(() -> random.orNull(type)).limit(20_000).toList());
    }
  }

  @Test
  void soAreStringsOfEveryLength() {
    IntStream lengths =
        IntStream.concat(IntStream.range(0, 300), IntStream.of(16_383, 16_384, 16_385, 5 << 20, 1));
    assertAsSpecified(
        Types.StringType.get(), lengths.<Object>mapToObj(length -> "x".repeat(length)).toList());
  }

  @Test
  void andDecimalsAroundEachByte() {
    List<Object> values = new ArrayList<>();
    for (int bit = 0; bit < 126; bit++) {
      for (int step = -1; step <= 1; step++) {
        BigDecimal value = new BigDecimal(BigInteger.TWO.pow(bit).add(BigInteger.valueOf(step)));
        values.addAll(List.of(value, value.negate()));
      }
    }
    assertAsSpecified(Types.DecimalType.of(38, 0), values);
  }

  /** The second half goes on from the serialized sketch of the first. */
  private static void assertAsSpecified(Type type, List<Object> values) {
    ColumnSketch first = new ColumnSketch();
    add(first, type, values.subList(0, values.size() / 2));
    ColumnSketch whole = new ColumnSketch(first.result().toByteArray());
    add(whole, type, values.subList(values.size() / 2, values.size()));

    Union expected = SetOperation.builder().buildUnion();
    for (Object value : values) {
      if (value != null) {
        expected.update(
            ByteBuffers.toByteArray(Conversions.toByteBuffer(type, TestChange.internal(value))));
      }
    }
    assertThat(whole.result().toByteArray())
        .as(type.toString())
        .isEqualTo(expected.getResult().toByteArray());
  }

  private static void add(ColumnSketch sketch, Type type, List<Object> values) {
    try (BufferAllocator allocator = new RootAllocator();
        FieldVector vector =
            Vectors.create(List.of(Types.NestedField.optional(1, "v", type)), allocator).get(0)) {
      for (int row = 0; row < values.size(); row++) {
        VectorValues.set(vector, row, TestChange.internal(values.get(row)));
      }
      vector.setValueCount(values.size());
      sketch.add(vector, values.size(), ColumnSketch.newWindow());
    }
  }
}
