package dev.firn.columnar.parquet;

import dev.firn.columnar.arrow.GrowableBytes;
import it.unimi.dsi.fastutil.ints.IntArrayList;
import org.apache.arrow.vector.FieldVector;
import org.apache.arrow.vector.complex.ListVector;
import org.apache.parquet.bytes.BytesUtils;
import org.apache.parquet.column.ColumnDescriptor;
import org.apache.parquet.schema.Type.Repetition;

/**
 * Encodes Parquet's repetition and definition levels, for a primitive or a list or map of
 * primitives.
 */
final class LevelEncoder {
  private LevelEncoder() {}

  /**
   * Appends the levels of rows {@code from} to {@code to}, and returns how many values they have.
   *
   * @param hasNulls whether one of them is null
   */
  static int writeFlat(
      ColumnDescriptor descriptor,
      FieldVector leaf,
      int from,
      int to,
      boolean hasNulls,
      GrowableBytes page) {
    if (descriptor.getMaxDefinitionLevel() > 0) {
      int[] definitions = new int[to - from];
      for (int row = from; row < to; row++) {
        definitions[row - from] = hasNulls && leaf.isNull(row) ? 0 : 1;
      }
      packWithLength(definitions, definitions.length, 1, page);
    } else if (hasNulls) {
      throw new IllegalArgumentException("The required column " + leaf.getName() + " has a null");
    }
    return to - from;
  }

  /**
   * Appends numbers in Parquet's hybrid encoding: as one run if all are equal, and otherwise
   * bit-packed. Shorter runs are left to the page's compression.
   */
  static void pack(int[] numbers, int from, int to, int bitWidth, GrowableBytes page) {
    int differences = 0;
    for (int i = from; i < to; i++) {
      differences |= numbers[i] ^ numbers[from];
    }
    if (differences == 0) {
      putVarint((to - from) << 1, page);
      for (int shift = 0; shift < bitWidth; shift += Byte.SIZE) {
        page.put(numbers[from] >>> shift);
      }
      return;
    }
    int groups = (to - from + Byte.SIZE - 1) / Byte.SIZE;
    putVarint(groups << 1 | 1, page);
    int at = page.extend(groups * bitWidth);
    byte[] bytes = page.array();
    long window = 0;
    int bits = 0;
    for (int i = from; at < page.size(); i++) {
      window |= (i < to ? (long) numbers[i] : 0) << bits;
      for (bits += bitWidth; bits >= Byte.SIZE; bits -= Byte.SIZE) {
        bytes[at++] = (byte) window;
        window >>>= Byte.SIZE;
      }
    }
  }

  /** Like {@link #writeFlat}, for one leaf of a list or map. */
  static int writeNested(
      ColumnDescriptor descriptor,
      ListVector list,
      FieldVector leaf,
      int from,
      int to,
      GrowableBytes page) {
    int present = descriptor.getMaxDefinitionLevel();
    boolean optionalLeaf = descriptor.getPrimitiveType().isRepetition(Repetition.OPTIONAL);
    int empty = present - (optionalLeaf ? 2 : 1);
    IntArrayList repetitions = new IntArrayList();
    IntArrayList definitions = new IntArrayList();
    for (int row = from; row < to; row++) {
      int start = list.getElementStartIndex(row);
      int end = list.getElementEndIndex(row);
      if (start == end) {
        repetitions.add(0);
        definitions.add(list.isNull(row) ? 0 : empty);
      }
      for (int i = start; i < end; i++) {
        if (!optionalLeaf && leaf.isNull(i)) {
          throw new IllegalArgumentException("The column " + list.getName() + " holds a null");
        }
        repetitions.add(i == start ? 0 : 1);
        definitions.add(leaf.isNull(i) ? present - 1 : present);
      }
    }
    packWithLength(repetitions.elements(), repetitions.size(), 1, page);
    packWithLength(
        definitions.elements(), definitions.size(), BytesUtils.getWidthFromMaxInt(present), page);
    return definitions.size();
  }

  private static void packWithLength(int[] levels, int count, int bitWidth, GrowableBytes page) {
    int start = page.extend(Integer.BYTES);
    pack(levels, 0, count, bitWidth, page);
    page.setIntLe(start, page.size() - start - Integer.BYTES);
  }

  private static void putVarint(int value, GrowableBytes page) {
    int rest = value;
    for (; rest >= 0x80; rest >>>= 7) {
      page.put(rest | 0x80);
    }
    page.put(rest);
  }
}
