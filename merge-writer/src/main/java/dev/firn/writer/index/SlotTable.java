package dev.firn.writer.index;

import dev.firn.columnar.arrow.GrowableBytes;
import dev.firn.columnar.keys.KeySet;
import java.io.Closeable;
import java.io.DataInput;
import java.io.DataOutput;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.function.LongPredicate;

/**
 * An open-addressing hash table from key to row address, of a fixed capacity, in two mapped files.
 *
 * <p>A slot is two longs. The second has the address in its low 60 bits, and above them the key's
 * length if that is at most 8; the first is then the key itself. For a longer key, the first has
 * part of the hash and the offset of the whole key in the second file. Either way a hit compares
 * every byte. Nothing is ever removed: a slot is overwritten, or left behind when the table is
 * rebuilt.
 */
final class SlotTable implements Closeable {
  static final long ABSENT = -1;

  /** Between these loads, a slot's 16 bytes come to at most 24 a key. */
  private static final double MAX_LOAD = 0.85;

  private static final double INITIAL_LOAD = 0.68;
  private static final long MIN_SLOTS = 4096;
  private static final int ADDRESS_BITS = 60;
  private static final long ADDRESS_MASK = (1L << ADDRESS_BITS) - 1;
  private static final long LONG_KEY = 15;
  private static final int OFFSET_BITS = 40;
  private static final long OFFSET_MASK = (1L << OFFSET_BITS) - 1;

  private final long generation;
  private final MappedLongs slots;
  private final MappedLongs longKeys;
  private long used;
  private long longKeysEnd;

  private SlotTable(Path folder, long generation, int[] slotSums, int[] keySums)
      throws IOException {
    this.generation = generation;
    this.slots = new MappedLongs(folder.resolve("slots-" + generation), slotSums);
    this.longKeys = new MappedLongs(folder.resolve("keys-" + generation), keySums);
  }

  static SlotTable create(Path folder, long generation, long keys) throws IOException {
    Files.createDirectories(folder); // a cache may be deleted while it is in use
    SlotTable table = new SlotTable(folder, generation, new int[0], new int[0]);
    try {
      table.slots.grow(2 * Math.max(MIN_SLOTS, (long) (keys / INITIAL_LOAD)));
    } catch (IOException e) {
      table.delete();
      throw e;
    }
    return table;
  }

  static SlotTable load(Path folder, DataInput saved) throws IOException {
    SlotTable table = new SlotTable(folder, saved.readLong(), readInts(saved), readInts(saved));
    table.used = saved.readLong();
    table.longKeysEnd = saved.readLong();
    return table;
  }

  void save(DataOutput out) throws IOException {
    out.writeLong(generation);
    writeInts(out, slots.checksums());
    writeInts(out, longKeys.checksums());
    out.writeLong(used);
    out.writeLong(longKeysEnd);
  }

  boolean hasRoom(long keys) {
    return used + keys <= MAX_LOAD * capacity();
  }

  long get(byte[] key, int offset, int length) {
    long value = slots.get(2 * probe(key, offset, length, KeySet.hash(key, offset, length)) + 1);
    return value == 0 ? ABSENT : value & ADDRESS_MASK;
  }

  /** Sets a key's address, which must not be zero. The table must have room. */
  void put(byte[] key, int offset, int length, long address) throws IOException {
    long hash = KeySet.hash(key, offset, length);
    long slot = probe(key, offset, length, hash);
    if (slots.get(2 * slot + 1) == 0) {
      long word =
          length <= Long.BYTES
              ? GrowableBytes.prefix(key, offset, length)
              : hash << OFFSET_BITS | append(key, offset, length);
      slots.set(2 * slot, word);
      used++;
    }
    slots.set(2 * slot + 1, tag(length) << ADDRESS_BITS | address);
  }

  /** Moves the keys whose addresses pass the test into a new table with room for {@code more}. */
  SlotTable rebuild(Path folder, LongPredicate keep, long more) throws IOException {
    long kept = 0;
    for (long slot = 0; slot < capacity(); slot++) {
      long value = slots.get(2 * slot + 1);
      kept += value != 0 && keep.test(value & ADDRESS_MASK) ? 1 : 0;
    }
    SlotTable next = create(folder, generation + 1, kept + more);
    try {
      GrowableBytes key = new GrowableBytes();
      for (long slot = 0; slot < capacity(); slot++) {
        long value = slots.get(2 * slot + 1);
        if (value != 0 && keep.test(value & ADDRESS_MASK)) {
          readKey(slots.get(2 * slot), value >>> ADDRESS_BITS, key);
          next.put(key.array(), 0, key.size(), value & ADDRESS_MASK);
        }
      }
    } catch (IOException | RuntimeException e) {
      next.delete();
      throw e;
    }
    delete();
    return next;
  }

  void delete() throws IOException {
    slots.delete();
    longKeys.delete();
  }

  @Override
  public void close() throws IOException {
    slots.close();
    longKeys.close();
  }

  private long capacity() {
    return slots.length() / 2;
  }

  /** The key's slot, or the free one where it would go. */
  private long probe(byte[] key, int offset, int length, long hash) {
    long capacity = capacity();
    long tag = tag(length);
    long prefix = GrowableBytes.prefix(key, offset, length);
    // Scaling the hash keeps slots in hash order, so a rebuild reads and writes in sequence.
    long slot = Math.multiplyHigh(hash >>> 1, 2 * capacity);
    for (long value = slots.get(2 * slot + 1); value != 0; value = slots.get(2 * slot + 1)) {
      if (value >>> ADDRESS_BITS == tag) {
        long word = slots.get(2 * slot);
        boolean same =
            tag == LONG_KEY
                ? (word & ~OFFSET_MASK) == hash << OFFSET_BITS
                    && holds(word & OFFSET_MASK, key, offset, length)
                : word == prefix;
        if (same) {
          break;
        }
      }
      slot = slot + 1 == capacity ? 0 : slot + 1;
    }
    return slot;
  }

  private boolean holds(long at, byte[] key, int offset, int length) {
    boolean same = longKeys.get(at) == length;
    for (int i = 0; same && i < length; i += Long.BYTES) {
      same =
          longKeys.get(at + 1 + i / Long.BYTES)
              == GrowableBytes.prefix(key, offset + i, length - i);
    }
    return same;
  }

  private long append(byte[] key, int offset, int length) throws IOException {
    long at = longKeysEnd;
    long end = at + 1 + (length + Long.BYTES - 1) / Long.BYTES;
    if (end > longKeys.length()) {
      longKeys.grow(end + end / 4);
    }
    longKeys.set(at, length);
    for (int i = 0; i < length; i += Long.BYTES) {
      longKeys.set(at + 1 + i / Long.BYTES, GrowableBytes.prefix(key, offset + i, length - i));
    }
    longKeysEnd = end;
    return at;
  }

  private void readKey(long word, long tag, GrowableBytes key) {
    key.truncate(0);
    if (tag != LONG_KEY) {
      key.putLongBe(word);
      key.truncate((int) tag);
      return;
    }
    long at = word & OFFSET_MASK;
    int length = (int) longKeys.get(at);
    while (key.size() < length) {
      key.putLongBe(longKeys.get(++at));
    }
    key.truncate(length);
  }

  private static long tag(int length) {
    return length <= Long.BYTES ? length : LONG_KEY;
  }

  private static int[] readInts(DataInput in) throws IOException {
    int[] values = new int[in.readInt()];
    for (int i = 0; i < values.length; i++) {
      values[i] = in.readInt();
    }
    return values;
  }

  private static void writeInts(DataOutput out, int[] values) throws IOException {
    out.writeInt(values.length);
    for (int value : values) {
      out.writeInt(value);
    }
  }
}
