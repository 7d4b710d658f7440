package dev.firn.writer.index;

import static org.assertj.core.api.Assertions.assertThat;

import dev.firn.columnar.keys.KeyList;
import java.io.IOException;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.Map;
import java.util.Random;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

class KeyIndexTest {
  private static final int KEYS = 30_000;

  private record RowAddress(String file, int row) {}

  @TempDir Path folder;
  private final KeyList keys = distinctKeys();

  static IntStream seeds() {
    return IntStream.rangeClosed(1, Integer.getInteger("firn.histories", 3));
  }

  @ParameterizedTest
  @MethodSource("seeds")
  void agreesWithAHashMapThroughGrowthRestartsAndLostFiles(int seed) throws IOException {
    Random random = new Random(seed);
    Map<Integer, RowAddress> model = new HashMap<>();
    Map<String, String> fingerprints = new HashMap<>();
    for (int round = 0; round < 8; round++) {
      try (KeyIndex index = KeyIndex.open(folder, "bytes")) {
        String changed = "file " + random.nextInt(round + 1);
        fingerprints.put(changed, "stamp " + round);
        index.reconcile(fingerprints::get);
        model.values().removeIf(place -> place.file().equals(changed));

        int[] wanted = random.ints(12_000, 0, KEYS).toArray();
        long[] places = new long[wanted.length];
        for (int step = 0; step < wanted.length; step++) {
          int key = wanted[step];
          if (random.nextInt(4) == 0) {
            places[step] = KeyIndex.REMOVED;
            model.remove(key);
          } else {
            RowAddress place =
                new RowAddress("file " + random.nextInt(round + 1), random.nextInt(1 << 30));
            String stamp = fingerprints.computeIfAbsent(place.file(), unused -> "first");
            places[step] = KeyIndex.rowAddress(index.file(place.file(), stamp), place.row());
            model.put(key, place);
          }
        }
        index.put(keys, wanted, places);
        assertThat(content(index)).isEqualTo(model);
      }
    }
  }

  @Test
  void aFileWithUncommittedDeletesIsForgottenUnlessTheyCommit() throws IOException {
    try (KeyIndex index = KeyIndex.open(folder, "bytes")) {
      put(index, 0, index.file("kept", "old"));
      index.markUncommitted(index.file("kept", "old"));
      index.committed(file -> "new");
      put(index, 1, index.file("abandoned", "new"));
      index.markUncommitted(index.file("abandoned", "new"));
      index.reconcile(file -> "new");
      assertThat(content(index)).isEqualTo(Map.of(0, new RowAddress("kept", 0)));
    }
  }

  @Test
  void anIndexInUseOrOfAnotherKeyTypeIsNotShared() throws IOException {
    try (KeyIndex index = KeyIndex.open(folder, "bytes")) {
      put(index, 0, index.file("file", "stamp"));
      try (KeyIndex second = KeyIndex.open(folder, "bytes")) {
        assertThat(content(second)).isEmpty();
      }
      assertThat(content(index)).hasSize(1);
    }
    try (KeyIndex index = KeyIndex.open(folder, "text")) {
      assertThat(content(index)).isEmpty();
    }
  }

  private void put(KeyIndex index, int key, KeyIndex.IndexedFile file) throws IOException {
    index.put(keys, new int[] {key}, new long[] {KeyIndex.rowAddress(file, 0)});
  }

  private Map<Integer, RowAddress> content(KeyIndex index) {
    long[] found = index.find(keys, IntStream.range(0, KEYS).toArray());
    Map<Integer, RowAddress> places = new HashMap<>();
    for (int key = 0; key < KEYS; key++) {
      long place = found[key];
      if (place != KeyIndex.ABSENT) {
        places.put(key, new RowAddress(index.fileAt(place).location(), KeyIndex.rowAt(place)));
      }
    }
    return places;
  }

  /** Short and long keys, many of which differ only in how many zeros they end with. */
  private static KeyList distinctKeys() {
    KeyList keys = new KeyList();
    for (int key = 0; key < KEYS; key++) {
      keys.bytes().putIntLe(key / 20);
      keys.bytes().put(new byte[key % 20], 0, key % 20);
      keys.endKey();
    }
    return keys;
  }
}
