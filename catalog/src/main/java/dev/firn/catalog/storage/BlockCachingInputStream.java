package dev.firn.catalog.storage;

import com.github.benmanes.caffeine.cache.Cache;
import org.apache.iceberg.io.SeekableInputStream;

/**
 * Reads a remote file in blocks, which are cached. Parquet's reader asks for a footer, page indexes
 * and pages of a few kilobytes, and a request takes about as long for those as for a block. Blocks
 * are counted from the file's end, so that the first holds the footer and the indexes, or the whole
 * of a small file.
 */
final class BlockCachingInputStream extends SeekableInputStream {
  static final int BLOCK_BYTES = 512 << 10;

  /** Reads a range of the file with one request. */
  interface RangeReader {
    void read(long position, byte[] target, int offset, int length);
  }

  private final String location;
  private final long fileBytes;
  private final RangeReader ranges;
  private final Cache<String, byte[]> blocks;
  private long position;
  private byte[] block = {};
  private long blockStart;

  BlockCachingInputStream(
      String location, long fileBytes, RangeReader ranges, Cache<String, byte[]> blocks) {
    this.location = location;
    this.fileBytes = fileBytes;
    this.ranges = ranges;
    this.blocks = blocks;
  }

  static String cacheKey(String location, long number) {
    return location + "#" + number;
  }

  @Override
  public long getPos() {
    return position;
  }

  @Override
  public void seek(long newPosition) {
    position = newPosition;
  }

  @Override
  public int read() {
    byte[] one = new byte[1];
    return read(one, 0, 1) < 0 ? -1 : one[0] & 0xff;
  }

  @Override
  public int read(byte[] target, int offset, int length) {
    if (length == 0 || position >= fileBytes) {
      return length == 0 ? 0 : -1;
    }
    int count = (int) Math.min(length, fileBytes - position);
    if (count > BLOCK_BYTES) {
      ranges.read(position, target, offset, count);
    } else {
      if (position < blockStart || position >= blockStart + block.length) {
        loadBlock();
      }
      count = (int) Math.min(count, blockStart + block.length - position);
      System.arraycopy(block, (int) (position - blockStart), target, offset, count);
    }
    position += count;
    return count;
  }

  private void loadBlock() {
    long number = (fileBytes - 1 - position) / BLOCK_BYTES;
    long end = fileBytes - number * BLOCK_BYTES;
    long start = Math.max(0, end - BLOCK_BYTES);
    byte[] bytes = blocks.getIfPresent(cacheKey(location, number));
    if (bytes == null) {
      // Outside the cache's lock, for which the readers of other files would wait.
      bytes = new byte[(int) (end - start)];
      ranges.read(start, bytes, 0, bytes.length);
      blocks.put(cacheKey(location, number), bytes);
    }
    block = bytes;
    blockStart = start;
  }
}
