package dev.firn.writer.index;

import dev.firn.columnar.keys.KeyList;
import dev.firn.columnar.keys.KeySet;
import java.io.IOException;

/**
 * A copy of some keys, grouped by the part of a {@link SlotTable} that they fall into. A large
 * table is then read in order, which avoids a cache miss for each key.
 */
final class SlotOrderedKeys {
  /** Few enough that the ends of all groups stay in the processor's cache while they are filled. */
  private static final int GROUPS = 256;

  /** Where each of the wanted keys is in the copy. */
  private final int[] positions;

  private final int[] offsets;
  private final byte[] bytes;

  SlotOrderedKeys(KeyList keys, int[] wanted) {
    positions = new int[wanted.length];
    int[] nextKey = new int[GROUPS + 1];
    int[] nextByte = new int[GROUPS + 1];
    for (int i = 0; i < wanted.length; i++) {
      int length = keys.length(wanted[i]);
      int group =
          (int)
              (KeySet.hash(keys.array(), keys.offset(wanted[i]), length)
                  >>> (Long.SIZE - Byte.SIZE));
      positions[i] = group;
      nextKey[group + 1]++;
      nextByte[group + 1] += length;
    }
    for (int group = 0; group < GROUPS; group++) {
      nextKey[group + 1] += nextKey[group];
      nextByte[group + 1] += nextByte[group];
    }
    bytes = new byte[nextByte[GROUPS]];
    offsets = new int[wanted.length + 1];
    offsets[wanted.length] = bytes.length;
    for (int i = 0; i < wanted.length; i++) {
      int group = positions[i];
      int length = keys.length(wanted[i]);
      positions[i] = nextKey[group]++;
      offsets[positions[i]] = nextByte[group];
      System.arraycopy(keys.array(), keys.offset(wanted[i]), bytes, nextByte[group], length);
      nextByte[group] += length;
    }
  }

  /** What the table has for each of the wanted keys, in their own order. */
  long[] get(SlotTable table) {
    long[] found = new long[positions.length];
    for (int at = 0; at < found.length; at++) {
      found[at] = table.get(bytes, offsets[at], offsets[at + 1] - offsets[at]);
    }
    long[] addresses = new long[positions.length];
    for (int i = 0; i < addresses.length; i++) {
      addresses[i] = found[positions[i]];
    }
    return addresses;
  }

  /** Takes an address for each of the wanted keys, in their own order. */
  void put(long[] addresses, Target target) throws IOException {
    long[] grouped = new long[positions.length];
    for (int i = 0; i < grouped.length; i++) {
      grouped[positions[i]] = addresses[i];
    }
    for (int at = 0; at < grouped.length; at++) {
      target.put(bytes, offsets[at], offsets[at + 1] - offsets[at], grouped[at]);
    }
  }

  /** Stores a key's address. */
  interface Target {
    void put(byte[] key, int offset, int length, long address) throws IOException;
  }
}
