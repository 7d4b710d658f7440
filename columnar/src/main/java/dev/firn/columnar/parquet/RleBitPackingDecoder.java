package dev.firn.columnar.parquet;

import java.util.Arrays;

/**
 * Decodes Parquet's hybrid of run-length encoding and bit packing, which holds levels and
 * dictionary codes.
 */
final class RleBitPackingDecoder {
  private RleBitPackingDecoder() {}

  /** Decodes {@code count} numbers that start at an offset. */
  static void decode(byte[] bytes, int offset, int bitWidth, int[] target, int count) {
    int at = offset;
    int done = 0;
    while (done < count) {
      int header = 0;
      for (int shift = 0, last = -1; last < 0; shift += 7) {
        last = bytes[at++];
        header |= (last & 0x7f) << shift;
      }
      int length = header >>> 1;
      if ((header & 1) == 0) {
        int value = 0;
        for (int shift = 0; shift < bitWidth; shift += Byte.SIZE) {
          value |= (bytes[at++] & 0xff) << shift;
        }
        int end = (int) Math.min(count, (long) done + length);
        Arrays.fill(target, done, end, value);
        done = end;
      } else {
        int end = (int) Math.min(count, done + (long) Byte.SIZE * length);
        unpack(bytes, at, bitWidth, target, done, end);
        at += length * bitWidth;
        done = end;
      }
    }
  }

  /** Unpacks numbers that lie end to end, lowest bit first. */
  static void unpack(byte[] bytes, int offset, int bitWidth, int[] target, int from, int to) {
    long mask = (1L << bitWidth) - 1;
    long window = 0;
    int bits = 0;
    int at = offset;
    for (int i = from; i < to; i++) {
      for (; bits < bitWidth; bits += Byte.SIZE) {
        window |= (bytes[at++] & 0xffL) << bits;
      }
      target[i] = (int) (window & mask);
      window >>>= bitWidth;
      bits -= bitWidth;
    }
  }
}
