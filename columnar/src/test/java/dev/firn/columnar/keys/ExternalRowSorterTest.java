package dev.firn.columnar.keys;

import static org.assertj.core.api.Assertions.assertThat;

import dev.firn.columnar.arrow.VectorValues;
import dev.firn.columnar.arrow.Vectors;
import java.math.BigDecimal;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;
import java.util.Random;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.memory.RootAllocator;
import org.apache.arrow.vector.FieldVector;
import org.apache.iceberg.types.Types;
import org.apache.iceberg.types.Types.NestedField;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class ExternalRowSorterTest {
  private static final List<NestedField> FIELDS =
      List.of(
          NestedField.optional(1, "key", Types.StringType.get()),
          NestedField.optional(2, "flag", Types.BooleanType.get()),
          NestedField.optional(3, "amount", Types.DecimalType.of(30, 2)),
          NestedField.optional(4, "tags", Types.ListType.ofOptional(5, Types.IntegerType.get())));

  @TempDir Path folder;

  @ParameterizedTest(name = "{0} rows in {1} bytes")
  @CsvSource({"0, 1000", "1, 1000", "3000, 1", "3000, 20000", "60000, 900000", "60000, 100000000"})
  void sortsStablyAndKeepsEqualKeysTogether(int count, long bytes) {
    Random random = new Random(count + bytes);
    List<List<Object>> rows = new ArrayList<>();
    for (int i = 0; i < count; i++) {
      rows.add(
          Arrays.asList(
              random.nextInt(50) == 0 ? null : "a common start " + random.nextInt(1 + count / 3),
              random.nextInt(3) == 0 ? null : random.nextBoolean(),
              random.nextInt(3) == 0
                  ? null
                  : BigDecimal.valueOf(random.nextLong(), 2).multiply(BigDecimal.valueOf(1 << 20)),
              random.nextBoolean() ? null : Collections.nCopies(random.nextInt(3), i),
              (long) i));
    }

    List<List<Object>> sorted = new ArrayList<>();
    try (BufferAllocator allocator = new RootAllocator();
        ExternalRowSorter sorter =
            new ExternalRowSorter(
                FIELDS,
                new BatchKeyEncoder(FIELDS, FIELDS.subList(0, 1)),
                new ExternalRowSorter.SortBudget(allocator, bytes, folder))) {
      for (int from = 0; from < count; from += 170) {
        add(sorter, rows.subList(from, Math.min(count, from + 170)), allocator);
      }
      sorter.drain(
          (vectors, tags, size) -> {
            if (!sorted.isEmpty()) {
              assertThat(VectorValues.get(vectors.get(0), 0))
                  .isNotEqualTo(sorted.get(sorted.size() - 1).get(0));
            }
            for (int i = 0; i < size; i++) {
              int row = i;
              sorted.add(
                  Stream.concat(vectors.stream(), Stream.of(tags))
                      .map(vector -> VectorValues.get(vector, row))
                      .toList());
            }
          });
    }

    rows.sort(
        Comparator.comparing(
            row -> (String) row.get(0), Comparator.nullsFirst(Comparator.naturalOrder())));
    assertThat(sorted).isEqualTo(rows);
    assertThat(folder).isEmptyDirectory();
  }

  @Test
  void spillsEarlyWhenOtherWorkHasLeftLittleMemory() {
    String padding = "x".repeat(1000);
    List<Long> order = new ArrayList<>();
    try (BufferAllocator allocator = new RootAllocator(32L << 20);
        ExternalRowSorter sorter =
            new ExternalRowSorter(
                FIELDS,
                new BatchKeyEncoder(FIELDS, FIELDS.subList(0, 1)),
                new ExternalRowSorter.SortBudget(allocator, 48L << 20, folder))) {
      for (long from = 0; from < 20_000; from += 500) {
        add(
            sorter,
            LongStream.range(from, from + 500)
                .mapToObj(i -> Arrays.<Object>asList((99_999 - i) + padding, null, null, null, i))
                .toList(),
            allocator);
      }
      sorter.drain(
          (vectors, tags, size) -> IntStream.range(0, size).forEach(i -> order.add(tags.get(i))));
    }

    assertThat(order).hasSize(20_000).isSortedAccordingTo(Comparator.reverseOrder());
  }

  private static void add(
      ExternalRowSorter sorter, List<List<Object>> rows, BufferAllocator allocator) {
    List<FieldVector> vectors = Vectors.create(FIELDS, allocator);
    for (int row = 0; row < rows.size(); row++) {
      for (int column = 0; column < vectors.size(); column++) {
        VectorValues.set(vectors.get(column), row, rows.get(row).get(column));
      }
    }
    Vectors.seal(vectors, rows.size());
    sorter.add(vectors, rows.size(), row -> (Long) rows.get(row).get(FIELDS.size()));
    Vectors.close(vectors);
  }
}
