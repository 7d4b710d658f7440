package dev.firn.writer.internal.statistics;

import dev.firn.columnar.arrow.GrowableBytes;

/**
 * The first half of the 128-bit MurmurHash3, which is what a Theta sketch keeps of a value. The
 * libraries' versions make objects for each value.
 */
final class Murmur3 {
  private static final long C1 = 0x87c37b91114253d5L;
  private static final long C2 = 0x4cf5ad432745937fL;
  private static final int BLOCK_BYTES = 16;

  private Murmur3() {}

  /** The array must go on for eight bytes after the value. */
  static long hash(byte[] bytes, int offset, int length, long seed) {
    long h1 = seed;
    long h2 = seed;
    int at = offset;
    int rest = length;
    for (; rest >= BLOCK_BYTES; at += BLOCK_BYTES, rest -= BLOCK_BYTES) {
      h1 ^= mixFirst(GrowableBytes.longLe(bytes, at));
      h1 = (Long.rotateLeft(h1, 27) + h2) * 5 + 0x52dce729;
      h2 ^= mixSecond(GrowableBytes.longLe(bytes, at + Long.BYTES));
      h2 = (Long.rotateLeft(h2, 31) + h1) * 5 + 0x38495ab5;
    }
    if (rest > Long.BYTES) {
      h2 ^= mixSecond(word(bytes, at + Long.BYTES, rest - Long.BYTES));
    }
    if (rest > 0) {
      h1 ^= mixFirst(word(bytes, at, Math.min(rest, Long.BYTES)));
    }
    return finish(h1 ^ length, h2 ^ length);
  }

  /** The same for one to eight bytes, as a little-endian number whose other bytes are zero. */
  static long hashWord(long word, int length, long seed) {
    return finish(seed ^ mixFirst(word) ^ length, seed ^ length);
  }

  private static long finish(long h1, long h2) {
    return avalanche(h1 + h2) + avalanche(h1 + 2 * h2);
  }

  /** From one to eight bytes as a little-endian number. */
  private static long word(byte[] bytes, int offset, int length) {
    return GrowableBytes.longLe(bytes, offset) & (-1L >>> (Long.SIZE - Byte.SIZE * length));
  }

  private static long mixFirst(long word) {
    return Long.rotateLeft(word * C1, 31) * C2;
  }

  private static long mixSecond(long word) {
    return Long.rotateLeft(word * C2, 33) * C1;
  }

  private static long avalanche(long hash) {
    long mixed = (hash ^ (hash >>> 33)) * 0xff51afd7ed558ccdL;
    mixed = (mixed ^ (mixed >>> 33)) * 0xc4ceb9fe1a85ec53L;
    return mixed ^ (mixed >>> 33);
  }
}
