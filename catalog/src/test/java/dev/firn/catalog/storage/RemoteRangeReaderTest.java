package dev.firn.catalog.storage;

import static dev.firn.catalog.storage.RemoteRangeReader.MAX_GAP_BYTES;
import static dev.firn.catalog.storage.RemoteRangeReader.MAX_REQUEST_BYTES;
import static dev.firn.catalog.storage.RemoteRangeReader.SMALL_FILE_BYTES;
import static dev.firn.catalog.storage.RemoteRangeReader.TAIL_BYTES;
import static org.assertj.core.api.Assertions.assertThat;

import com.github.benmanes.caffeine.cache.Cache;
import dev.firn.catalog.concurrent.Overlap;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Queue;
import java.util.Random;
import java.util.SplittableRandom;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.TimeUnit;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

class RemoteRangeReaderTest {
  private static final byte[] FILE = new byte[2 * MAX_REQUEST_BYTES + 100_000];

  private final Queue<ByteRange> requests = new ConcurrentLinkedQueue<>();
  private final Cache<String, byte[]> cache = MetadataCache.newCache(32 << 20);

  static {
    new SplittableRandom(1).nextBytes(FILE);
  }

  @Test
  void nearRangesAreJoinedAndFarOnesAreNot() {
    int far = 110 + 2 * MAX_GAP_BYTES + 21;
    assertReads(
        FILE.length,
        new ByteRange(far, 30),
        new ByteRange(100, 10),
        new ByteRange(110 + MAX_GAP_BYTES, 20));
    assertThat(requests)
        .containsExactlyInAnyOrder(new ByteRange(100, MAX_GAP_BYTES + 30), new ByteRange(far, 30));
  }

  @Test
  void requestsAreInFlightTogether() {
    List<ByteRange> ranges =
        IntStream.range(0, 8).mapToObj(i -> new ByteRange(i * 1_000_000L, 10)).toList();
    CompletableFuture<Boolean> allSent =
        new CompletableFuture<Boolean>().completeOnTimeout(false, 30, TimeUnit.SECONDS);
    RemoteRangeReader.Store store =
        (from, target, offset, count) -> {
          Overlap.beforeWaiting();
          requests.add(new ByteRange(from, count));
          if (requests.size() == ranges.size()) {
            allSent.complete(true);
          }
          assertThat(allSent.join()).isTrue();
        };
    new RemoteRangeReader("s3://b/f", FILE.length, store, cache).read(ranges);
    assertThat(requests).containsExactlyInAnyOrderElementsOf(ranges);
  }

  @Test
  void theTailAndSmallRangesAreFetchedOnceForAllReaders() {
    for (int reader = 0; reader < 2; reader++) {
      assertReads(FILE.length, new ByteRange(FILE.length - 8, 8), new ByteRange(4, 5000));
      assertReads(FILE.length, new ByteRange(FILE.length - TAIL_BYTES, 900));
    }
    assertThat(requests)
        .containsExactly(
            new ByteRange(FILE.length - TAIL_BYTES, TAIL_BYTES), new ByteRange(4, 5000));
  }

  @Test
  void aSmallFileIsOneRequest() {
    assertReads(SMALL_FILE_BYTES, new ByteRange(SMALL_FILE_BYTES - 8, 8));
    assertReads(SMALL_FILE_BYTES, new ByteRange(0, 4), new ByteRange(70_000, 100));
    assertThat(requests).containsExactly(new ByteRange(0, SMALL_FILE_BYTES));
  }

  @Test
  void aScanTakesFewRequestsOfBoundedSize() {
    assertReads(FILE.length, ByteRange.between(4, FILE.length));
    assertThat(cache.asMap()).as("a large range is not kept").isEmpty();
    assertReads(
        FILE.length,
        IntStream.range(0, 160)
            .mapToObj(column -> new ByteRange(column * 100_000L, 100_000))
            .toArray(ByteRange[]::new));
    assertThat(requests).hasSize(3 + 2).allMatch(range -> range.length() <= MAX_REQUEST_BYTES);
  }

  @Test
  void rangesMayOverlapRepeatAndBeEmpty() {
    Random random = new Random(2);
    for (int round = 0; round < 200; round++) {
      int length = 1 + random.nextInt(1 << random.nextInt(1, 23));
      List<ByteRange> ranges = new ArrayList<>();
      for (int count = random.nextInt(8); count > 0; count--) {
        int offset = random.nextInt(length + 1);
        int size = Math.min(length - offset, random.nextInt(1 << random.nextInt(22)));
        ranges.add(new ByteRange(offset, size));
        ranges.add(ranges.get(random.nextInt(ranges.size())));
      }
      assertReads(length, ranges.toArray(ByteRange[]::new));
    }
  }

  @Test
  void aStreamReadsAheadAndEndsWithTheFile() throws IOException {
    int length = 3 * RemoteInputStream.READ_AHEAD_BYTES + 5;
    try (RemoteInputStream stream = new RemoteInputStream(reader(length))) {
      stream.seek(7);
      assertThat(stream.read()).isEqualTo(FILE[7] & 0xff);
      assertThat(stream.readAllBytes()).isEqualTo(Arrays.copyOfRange(FILE, 8, length));
      assertThat(stream.getPos()).isEqualTo(length);
      assertThat(stream.read()).isEqualTo(-1);
      assertThat(requests).hasSize(3);
      stream.seek(0);
      assertThat(stream.read()).isEqualTo(FILE[0] & 0xff);
    }
  }

  private void assertReads(int length, ByteRange... ranges) {
    List<ByteBuffer> expected =
        Arrays.stream(ranges)
            .map(range -> ByteBuffer.wrap(FILE, (int) range.offset(), range.length()))
            .toList();
    assertThat(reader(length).read(List.of(ranges))).isEqualTo(expected);
  }

  /** A reader of the file's first bytes. */
  private RemoteRangeReader reader(int length) {
    return new RemoteRangeReader(
        "s3://b/" + length,
        length,
        (from, target, offset, count) -> {
          assertThat(from + count).isLessThanOrEqualTo(length);
          requests.add(new ByteRange(from, count));
          System.arraycopy(FILE, (int) from, target, offset, count);
        },
        cache);
  }
}
