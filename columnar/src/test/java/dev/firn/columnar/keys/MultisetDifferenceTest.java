package dev.firn.columnar.keys;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.BitSet;
import java.util.List;
import java.util.Random;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class MultisetDifferenceTest {
  @TempDir Path folder;

  /** The last ones overflow their buckets, or have more duplicates than a bucket has room. */
  @ParameterizedTest(name = "{0} rows of {1} values, {2} in memory")
  @CsvSource({"0, 1, 16", "1, 1, 16", "50000, 30000, 100000", "60000, 30000, 16", "60000, 3, 2"})
  void leavesOverTheSurplusOfEachValue(int rows, int values, int inMemory) throws IOException {
    Random random = new Random(rows + values);
    int[] valueOf = random.ints(rows, 0, values).toArray();
    int[] surplus = new int[values];
    int[] leftOver = new int[values];
    BitSet left = new BitSet();
    BitSet seen = new BitSet();
    try (MultisetDifference difference = new MultisetDifference(folder, rows, inMemory)) {
      for (int row = 0; row < rows; row++) {
        left.set(row, random.nextBoolean());
        surplus[valueOf[row]] += left.get(row) ? 1 : -1;
        add(difference, left.get(row), valueOf[row], row);
      }

      difference.forEachUnpaired(
          () -> true,
          tag -> {
            assertThat(seen.get((int) tag)).isFalse();
            seen.set((int) tag);
            leftOver[valueOf[(int) tag]] += left.get((int) tag) ? 1 : -1;
          });
    }

    assertThat(leftOver).isEqualTo(surplus);
    assertThat(seen.cardinality()).isEqualTo(Arrays.stream(surplus).map(Math::abs).sum());
    assertThat(folder).isEmptyDirectory();
  }

  @Test
  void anIgnoredRowIsNoPartner() throws IOException {
    List<Long> unpaired = new ArrayList<>();
    try (MultisetDifference difference = new MultisetDifference(folder, 3)) {
      add(difference, true, 7, 0);
      add(difference, true, 8, 1);
      add(difference, false, 7, 2);
      difference.ignore(tag -> tag < 2);

      difference.forEachUnpaired(() -> true, unpaired::add);
    }

    assertThat(unpaired).containsExactly(2L);
  }

  private static void add(MultisetDifference difference, boolean left, int value, long tag)
      throws IOException {
    KeyList row = new KeyList();
    row.bytes().putIntLe(value);
    row.endKey();
    difference.add(left, row, unused -> tag);
  }
}
