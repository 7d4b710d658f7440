package dev.firn.columnar.keys;

import com.dynatrace.hash4j.hashing.Hasher64;
import com.dynatrace.hash4j.hashing.Hashing;
import java.util.Arrays;

/** Distinct byte strings, numbered in order of first appearance. */
public final class KeySet {
  /** Stable across releases of the library, as the key index on disk requires. */
  private static final Hasher64 HASH = Hashing.komihash5_0();

  private final KeyList keys = new KeyList();

  /** Each slot has half of the key's hash above its number plus one. Zero is free. */
  private long[] slots = new long[16];

  public static long hash(byte[] bytes, int offset, int length) {
    return HASH.hashBytesToLong(bytes, offset, length);
  }

  /** Takes distinct keys, which keep their numbers. */
  public static KeySet of(KeyList distinct) {
    KeySet set = new KeySet();
    for (int key = 0; key < distinct.size(); key++) {
      set.add(distinct.array(), distinct.offset(key), distinct.length(key));
    }
    return set;
  }

  public KeyList keys() {
    return keys;
  }

  /** The key's number, or -1. */
  public int find(byte[] bytes, int offset, int length) {
    return (int) slots[slot(bytes, offset, length, hash(bytes, offset, length))] - 1;
  }

  /** The key's number, which is the former size if the key is new. */
  public int add(byte[] bytes, int offset, int length) {
    long hash = hash(bytes, offset, length);
    int slot = slot(bytes, offset, length, hash);
    if (slots[slot] != 0) {
      return (int) slots[slot] - 1;
    }
    keys.bytes().put(bytes, offset, length);
    int key = keys.endKey();
    slots[slot] = (hash & 0xffffffff00000000L) | (key + 1);
    if (key > slots.length / 2) {
      grow();
    }
    return key;
  }

  private int slot(byte[] bytes, int offset, int length, long hash) {
    int mask = slots.length - 1;
    int slot = (int) (hash >>> 32) & mask;
    for (long entry = slots[slot]; entry != 0; entry = slots[slot]) {
      if ((entry ^ hash) >>> 32 == 0) {
        int key = (int) entry - 1;
        if (Arrays.equals(
            keys.array(), keys.offset(key), keys.offset(key + 1), bytes, offset, offset + length)) {
          break;
        }
      }
      slot = (slot + 1) & mask;
    }
    return slot;
  }

  private void grow() {
    long[] old = slots;
    slots = new long[old.length * 2];
    int mask = slots.length - 1;
    for (long entry : old) {
      if (entry != 0) {
        int slot = (int) (entry >>> 32) & mask;
        while (slots[slot] != 0) {
          slot = (slot + 1) & mask;
        }
        slots[slot] = entry;
      }
    }
  }
}
