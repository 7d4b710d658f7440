package dev.firn.writer;

import static dev.firn.writer.fixtures.TestChange.row;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.apache.iceberg.types.Types.NestedField.optional;
import static org.assertj.core.api.Assertions.assertThat;

import dev.firn.columnar.batch.ChangeBatch;
import dev.firn.columnar.batch.ChangeBatch.Operation;
import dev.firn.columnar.keys.KeyEncoder;
import dev.firn.columnar.keys.KeyList;
import dev.firn.writer.fixtures.RandomValues;
import dev.firn.writer.fixtures.TestChange;
import java.util.Arrays;
import java.util.Comparator;
import java.util.List;
import java.util.UUID;
import java.util.stream.Stream;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.memory.RootAllocator;
import org.apache.iceberg.types.Comparators;
import org.apache.iceberg.types.Type;
import org.apache.iceberg.types.Types;
import org.apache.iceberg.types.Types.NestedField;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

class KeyEncoderTest {
  private static final int ROWS = 300;

  static List<Type> primitives() {
    return RandomValues.PRIMITIVES;
  }

  /** The second column shows that the first one's bytes end where they should. */
  @ParameterizedTest
  @MethodSource("primitives")
  void bytesCompareAsTheirValuesDo(Type type) {
    List<List<Object>> rows = randomRows(type);
    KeyList keys = encode(type, rows);
    Comparator<List<Object>> order =
        Comparator.<List<Object>, Object>comparing(values -> values.get(0), order(type))
            .thenComparing(values -> values.get(1), order(Types.StringType.get()));
    for (int left = 0; left < ROWS; left++) {
      for (int right = 0; right < left; right++) {
        assertThat(Integer.signum(compare(keys, left, right)))
            .as("%s against %s", rows.get(left), rows.get(right))
            .isEqualTo(Integer.signum(order.compare(rows.get(left), rows.get(right))));
      }
    }
    assertThat(Arrays.stream(keys.sortedOrder()).mapToObj(rows::get).toList())
        .isEqualTo(rows.stream().sorted(order).toList());
  }

  @Test
  void listsHaveEqualBytesOnlyIfTheyAreEqual() {
    Type type = Types.ListType.ofOptional(3, Types.BooleanType.get());
    List<List<Object>> rows = randomRows(type);
    KeyList keys = encode(type, rows);
    for (int left = 0; left < ROWS; left++) {
      for (int right = 0; right < left; right++) {
        assertThat(compare(keys, left, right) == 0)
            .isEqualTo(rows.get(left).equals(rows.get(right)));
      }
    }
  }

  private static List<List<Object>> randomRows(Type type) {
    RandomValues random = new RandomValues(5);
    return Stream.generate(
            () ->
                row(
                    TestChange.internal(random.orNull(type)),
                    random.orNull(Types.StringType.get())))
        .limit(ROWS)
        .toList();
  }

  private static KeyList encode(Type type, List<List<Object>> rows) {
    List<NestedField> fields =
        List.of(optional(1, "first", type), optional(2, "second", Types.StringType.get()));
    KeyList keys = new KeyList();
    try (BufferAllocator allocator = new RootAllocator();
        ChangeBatch batch = new ChangeBatch(fields, allocator)) {
      rows.forEach(values -> new TestChange(Operation.INSERT, values).addTo(batch));
      batch.seal();
      new KeyEncoder(fields).encodeAll(batch.vectors(), null, rows.size(), keys);
    }
    return keys;
  }

  /** Parquet's order, with nulls first. */
  private static Comparator<Object> order(Type type) {
    return Comparator.nullsFirst(
        switch (type.typeId()) {
          case UUID -> Comparator.comparing(Object::toString);
          case STRING ->
              Comparator.comparing(
                  value -> value.toString().getBytes(UTF_8), Arrays::compareUnsigned);
          default -> Comparators.<Object>forType(type.asPrimitiveType());
        });
  }

  private static int compare(KeyList keys, int left, int right) {
    byte[] bytes = keys.array();
    return Arrays.compareUnsigned(
        bytes,
        keys.offset(left),
        keys.offset(left + 1),
        bytes,
        keys.offset(right),
        keys.offset(right + 1));
  }
}
