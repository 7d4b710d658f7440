package dev.firn.writer.internal.merge;

import dev.firn.columnar.arrow.GrowableBytes;
import dev.firn.columnar.keys.KeyEncoder;
import dev.firn.writer.internal.files.LiveDataFile;
import dev.firn.writer.internal.files.WriteLayout;
import java.util.Arrays;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import org.apache.iceberg.DataFile;
import org.jspecify.annotations.Nullable;

/** Estimates in how many partitions a lookup has to search if it has only a key. */
public final class PartitionOverlap {
  /** The encoded bounds of a partition's keys. */
  @SuppressWarnings("ArrayRecordComponent") // never compared
  private record KeyRange(byte[] lower, byte[] upper) {
    KeyRange span(KeyRange other) {
      return new KeyRange(
          Arrays.compareUnsigned(lower, other.lower) <= 0 ? lower : other.lower,
          Arrays.compareUnsigned(upper, other.upper) >= 0 ? upper : other.upper);
    }
  }

  private PartitionOverlap() {}

  /** False if rows are not looked up by key, or if the key decides a row's partition. */
  public static boolean isPossible(WriteLayout layout) {
    return !layout.isKeyless()
        && !layout.isEventLog()
        && PartitionHints.fieldsDecidedByKey(layout).length
            < layout.partitionSpec().fields().size();
  }

  /** The most partitions whose bounds hold one key, among those that the key allows. */
  public static int depth(WriteLayout layout, List<LiveDataFile> files) {
    int[] keyFields = PartitionHints.fieldsDecidedByKey(layout);
    Map<List<@Nullable Object>, Map<List<@Nullable Object>, KeyRange>> groups = new HashMap<>();
    for (LiveDataFile live : files) {
      DataFile file = live.file();
      boolean sameSpec = file.specId() == layout.partitionSpec().specId();
      int[] allFields = IntStream.range(0, file.partition().size()).toArray();
      groups
          .computeIfAbsent(
              PartitionHints.values(file.partition(), sameSpec ? keyFields : new int[0]),
              unused -> new HashMap<>())
          .merge(
              PartitionHints.values(file.partition(), allFields),
              rangeOf(layout.keyEncoder(), live),
              KeyRange::span);
    }
    return groups.values().stream().mapToInt(group -> depth(group.values())).max().orElse(0);
  }

  private static int depth(Collection<KeyRange> ranges) {
    List<byte[]> starts =
        ranges.stream().map(KeyRange::lower).sorted(Arrays::compareUnsigned).toList();
    List<byte[]> ends =
        ranges.stream().map(KeyRange::upper).sorted(Arrays::compareUnsigned).toList();
    int deepest = 0;
    int ended = 0;
    for (int i = 0; i < starts.size(); i++) {
      while (ended < i && Arrays.compareUnsigned(ends.get(ended), starts.get(i)) < 0) {
        ended++;
      }
      deepest = Math.max(deepest, i + 1 - ended);
    }
    return deepest;
  }

  private static KeyRange rangeOf(KeyEncoder encoder, LiveDataFile file) {
    GrowableBytes lower = new GrowableBytes();
    GrowableBytes upper = new GrowableBytes();
    encoder.encodeBounds(file.bounds(encoder.fields()), lower, upper);
    // An upper bound is a prefix, and holds the keys that go on after it.
    upper.put(0xff);
    return new KeyRange(
        Arrays.copyOf(lower.array(), lower.size()), Arrays.copyOf(upper.array(), upper.size()));
  }
}
