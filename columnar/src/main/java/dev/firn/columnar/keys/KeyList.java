package dev.firn.columnar.keys;

import dev.firn.columnar.arrow.GrowableBytes;
import it.unimi.dsi.fastutil.ints.IntArrayList;
import it.unimi.dsi.fastutil.ints.IntArrays;
import java.nio.ByteBuffer;
import java.util.Arrays;

/**
 * A list of byte strings, numbered from 0. They are stored end to end, so that there is no object
 * per key.
 */
public final class KeyList {
  private final GrowableBytes bytes = new GrowableBytes();
  private final IntArrayList offsets = IntArrayList.of(0);

  /** Where the next key is written, before {@link #endKey}. */
  public GrowableBytes bytes() {
    return bytes;
  }

  /** Ends the key that was written to {@link #bytes}, and returns its number. */
  public int endKey() {
    offsets.add(bytes.size());
    return size() - 1;
  }

  public int size() {
    return offsets.size() - 1;
  }

  public byte[] array() {
    return bytes.array();
  }

  public int offset(int key) {
    return offsets.getInt(key);
  }

  public int length(int key) {
    return offsets.getInt(key + 1) - offsets.getInt(key);
  }

  public void clear() {
    bytes.truncate(0);
    offsets.size(1);
  }

  /** Compares a key, cut to the bound's length, with the bound. */
  public int comparePrefix(int key, GrowableBytes bound) {
    int from = offset(key);
    int to = from + Math.min(length(key), bound.size());
    return Arrays.compareUnsigned(array(), from, to, bound.array(), 0, bound.size());
  }

  public boolean isSorted() {
    for (int key = 1; key < size(); key++) {
      if (compare(key - 1, this, key) > 0) {
        return false;
      }
    }
    return true;
  }

  /** The keys' numbers, sorted by the keys as unsigned bytes. The sort is stable. */
  public int[] sortedOrder() {
    long[] packed = new long[size()];
    long min = Long.MAX_VALUE;
    long max = Long.MIN_VALUE;
    for (int key = 0; key < packed.length; key++) {
      packed[key] = GrowableBytes.prefix(array(), offset(key), length(key)) ^ Long.MIN_VALUE;
      min = Math.min(min, packed[key]);
      max = Math.max(max, packed[key]);
    }
    // Packs as much of each key's start as fits above its number, so that most of the work is a
    // sort of plain longs.
    int numberBits = Integer.SIZE - Integer.numberOfLeadingZeros(packed.length);
    int dropped = Math.max(0, numberBits + 1 - Long.numberOfLeadingZeros(max - min));
    for (int key = 0; key < packed.length; key++) {
      packed[key] = (packed[key] - min) >>> dropped << numberBits | key;
    }
    Arrays.sort(packed);
    int[] order = new int[packed.length];
    int start = 0;
    for (int end = 1; end <= order.length; end++) {
      order[end - 1] = (int) (packed[end - 1] & ((1L << numberBits) - 1));
      if (end == order.length || (packed[end] ^ packed[start]) >>> numberBits != 0) {
        if (end - start > 1) {
          IntArrays.quickSort(order, start, end, this::compareStably);
        }
        start = end;
      }
    }
    return order;
  }

  /** Compares a key with one of any list. */
  public int compare(int key, KeyList list, int other) {
    return Arrays.compareUnsigned(
        array(),
        offset(key),
        offset(key + 1),
        list.array(),
        list.offset(other),
        list.offset(other + 1));
  }

  /** The key's bytes, until the list changes. */
  public ByteBuffer view(int key) {
    return ByteBuffer.wrap(array(), offset(key), length(key));
  }

  private int compareStably(int left, int right) {
    int order = compare(left, this, right);
    return order != 0 ? order : Integer.compare(left, right);
  }
}
