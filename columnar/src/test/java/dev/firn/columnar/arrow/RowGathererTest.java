package dev.firn.columnar.arrow;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.math.BigDecimal;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.memory.RootAllocator;
import org.apache.arrow.vector.FieldVector;
import org.apache.iceberg.types.Type;
import org.apache.iceberg.types.Types;
import org.apache.iceberg.types.Types.NestedField;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;

class RowGathererTest {
  static Stream<Arguments> values() {
    return Stream.of(
        Arguments.of(Types.BooleanType.get(), true, false),
        Arguments.of(Types.IntegerType.get(), -1, 2),
        Arguments.of(Types.LongType.get(), Long.MIN_VALUE, 2L),
        Arguments.of(Types.DecimalType.of(38, 0), BigDecimal.TEN.pow(37), BigDecimal.valueOf(-2)),
        Arguments.of(Types.StringType.get(), "é", ""));
  }

  @ParameterizedTest
  @MethodSource("values")
  void copiesValuesAndNullsAndRefusesARowThatIsNotThere(Type type, Object first, Object second) {
    try (BufferAllocator allocator = new RootAllocator()) {
      NestedField field = NestedField.optional(1, "c", type);
      List<FieldVector> vectors = Vectors.create(List.of(field, field, field), allocator);
      try {
        VectorValues.set(vectors.get(0), 9, first);
        VectorValues.set(vectors.get(1), 0, second);
        Vectors.seal(vectors.subList(0, 2), 10);
        FieldVector[] from = {vectors.get(0), vectors.get(1)};
        FieldVector target = vectors.get(2);
        RowGatherer gather = new RowGatherer();
        gather.add(1, 0);
        gather.addNull();
        gather.add(0, 8);
        gather.add(0, 9);

        gather.copy(from, target, 1000);

        target.setValueCount(1004);
        assertThat(IntStream.range(999, 1004).mapToObj(row -> VectorValues.get(target, row)))
            .containsExactly(null, second, null, null, first);
        gather.add(0, 1 << 20);
        assertThatThrownBy(() -> gather.copy(from, target, 1004))
            .isInstanceOf(IndexOutOfBoundsException.class);
      } finally {
        Vectors.close(vectors);
      }
    }
  }
}
