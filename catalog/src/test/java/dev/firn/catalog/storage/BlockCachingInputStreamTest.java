package dev.firn.catalog.storage;

import static org.assertj.core.api.Assertions.assertThat;

import com.github.benmanes.caffeine.cache.Cache;
import java.io.IOException;
import java.util.Arrays;
import java.util.Random;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.Test;

class BlockCachingInputStreamTest {
  private static final int BLOCK = BlockCachingInputStream.BLOCK_BYTES;

  private final byte[] file = new byte[3 * BLOCK + 1234];
  private final AtomicInteger requests = new AtomicInteger();
  private final Cache<String, byte[]> blocks = MetadataCache.newCache(16L * BLOCK);

  BlockCachingInputStreamTest() {
    new Random(1).nextBytes(file);
  }

  @Test
  void smallReadsAnywhereCostOneRequestForEachBlock() throws IOException {
    Random random = new Random(2);
    for (int i = 0; i < 300; i++) {
      // Around the edges of blocks, the file's first byte and its last.
      int edge = Math.max(0, file.length - random.nextInt(5) * BLOCK);
      assertReads(
          Math.max(0, Math.min(file.length, edge + random.nextInt(9) - 4)), random.nextInt(9));
    }
    assertThat(requests).hasValue(4);
  }

  @Test
  void aLargeReadIsOneRequestAndIsNotKept() throws IOException {
    assertReads(7, file.length);
    assertThat(requests).hasValue(1);
    assertThat(blocks.asMap()).isEmpty();
  }

  private void assertReads(int position, int length) throws IOException {
    BlockCachingInputStream stream =
        new BlockCachingInputStream(
            "s3://b/f",
            file.length,
            (from, target, offset, count) -> {
              requests.incrementAndGet();
              System.arraycopy(file, (int) from, target, offset, count);
            },
            blocks);
    stream.seek(position);
    byte[] read = new byte[length];
    int end = position + stream.readNBytes(read, 0, length);

    assertThat(end).isEqualTo(Math.min(file.length, position + length));
    assertThat(Arrays.copyOf(read, end - position))
        .isEqualTo(Arrays.copyOfRange(file, position, end));
    assertThat(stream.getPos()).isEqualTo(end);
  }
}
