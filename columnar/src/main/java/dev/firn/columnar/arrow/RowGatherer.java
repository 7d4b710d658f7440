package dev.firn.columnar.arrow;

import java.util.Arrays;
import java.util.List;
import java.util.Objects;
import java.util.function.Function;
import org.apache.arrow.memory.ArrowBuf;
import org.apache.arrow.memory.util.MemoryUtil;
import org.apache.arrow.vector.BaseFixedWidthVector;
import org.apache.arrow.vector.BaseVariableWidthVector;
import org.apache.arrow.vector.FieldVector;

/** A list of rows from several batches, to be copied a column at a time. Not thread-safe. */
public final class RowGatherer {
  private static final int NULL = -1;

  private int[] sources = new int[64];
  private int[] rows = new int[64];
  private int size;

  public int size() {
    return size;
  }

  public void clear() {
    size = 0;
  }

  public void add(int source, int row) {
    if (size == rows.length) {
      sources = Arrays.copyOf(sources, 2 * size);
      rows = Arrays.copyOf(rows, 2 * size);
    }
    sources[size] = source;
    rows[size++] = row;
  }

  public void addNull() {
    add(0, NULL);
  }

  /** Copies every column that the target has. */
  public void copyAll(List<List<FieldVector>> batches, List<FieldVector> target, int at) {
    FieldVector[] from = new FieldVector[batches.size()];
    for (int column = 0; column < target.size(); column++) {
      for (int source = 0; source < from.length; source++) {
        from[source] = batches.get(source).get(column);
      }
      copy(from, target.get(column), at);
    }
  }

  /**
   * Copies one column, from a sealed vector per source to the target's rows from {@code at} on,
   * which must be unset.
   */
  public void copy(FieldVector[] from, FieldVector target, int at) {
    if (size == 0) {
      return;
    }
    if (target instanceof BaseVariableWidthVector bytes) {
      copyBytes(from, bytes, at);
    } else if (target instanceof BaseFixedWidthVector fixed) {
      copyFixed(from, fixed, at);
    } else {
      for (int i = 0; i < size; i++) {
        if (rows[i] != NULL) {
          VectorValues.copy(from[sources[i]], rows[i], target, at + i);
        }
      }
    }
  }

  private void copyFixed(FieldVector[] from, BaseFixedWidthVector target, int at) {
    Vectors.reserve(target, at + size);
    int[] capacities = capacities(from);
    long[] validities = addresses(from, FieldVector::getValidityBuffer);
    long[] values = addresses(from, FieldVector::getDataBuffer);
    long valid = target.getValidityBuffer().memoryAddress();
    long data = target.getDataBuffer().memoryAddress();
    long width = target.getTypeWidth();
    for (int i = 0; i < size; i++) {
      int row = rows[i];
      int source = sources[i];
      if (row == NULL || !bit(validities[source], Objects.checkIndex(row, capacities[source]))) {
        continue;
      }
      setBit(valid, at + i);
      long value = values[source] + row * width;
      long place = data + (at + i) * width;
      if (width == 0) {
        if (bit(value, row)) {
          setBit(data, at + i);
        }
      } else if (width == Integer.BYTES) {
        MemoryUtil.putInt(place, MemoryUtil.getInt(value));
      } else {
        MemoryUtil.putLong(place, MemoryUtil.getLong(value));
        if (width > Long.BYTES) {
          MemoryUtil.putLong(place + Long.BYTES, MemoryUtil.getLong(value + Long.BYTES));
        }
      }
    }
  }

  private void copyBytes(FieldVector[] from, BaseVariableWidthVector target, int at) {
    Vectors.reserve(target, at + size);
    target.fillEmpties(at);
    int[] capacities = capacities(from);
    long[] validities = addresses(from, FieldVector::getValidityBuffer);
    long[] offsets = addresses(from, FieldVector::getOffsetBuffer);
    long[] values = addresses(from, FieldVector::getDataBuffer);
    long valid = target.getValidityBuffer().memoryAddress();
    long ends = target.getOffsetBuffer().memoryAddress();
    long end = target.getOffsetBuffer().getInt(4L * at);
    for (int i = 0; i < size; i++) {
      int row = rows[i];
      int source = sources[i];
      if (row != NULL && bit(validities[source], Objects.checkIndex(row, capacities[source]))) {
        setBit(valid, at + i);
        int start = MemoryUtil.getInt(offsets[source] + 4L * row);
        int length = MemoryUtil.getInt(offsets[source] + 4L * row + 4) - start;
        ArrowBuf data = Vectors.reserveBytes(target, end + length);
        MemoryUtil.copyMemory(values[source] + start, data.memoryAddress() + end, length);
        end += length;
      }
      MemoryUtil.putInt(ends + 4L * (at + i + 1), Math.toIntExact(end));
    }
    target.setLastSet(at + size - 1);
  }

  /**
   * The capacities against which each row is checked once, so that the copy can use raw addresses.
   * Arrow would check every access, which takes as long as the copy. A JVM option turns that off,
   * but on Flink Firn does not choose the options.
   */
  private static int[] capacities(FieldVector[] vectors) {
    return Arrays.stream(vectors).mapToInt(FieldVector::getValueCapacity).toArray();
  }

  private static long[] addresses(FieldVector[] vectors, Function<FieldVector, ArrowBuf> buffer) {
    long[] addresses = new long[vectors.length];
    Arrays.setAll(addresses, source -> buffer.apply(vectors[source]).memoryAddress());
    return addresses;
  }

  private static boolean bit(long bits, int index) {
    return (MemoryUtil.getByte(bits + (index >>> 3)) & (1 << (index & 7))) != 0;
  }

  private static void setBit(long bits, int index) {
    long address = bits + (index >>> 3);
    MemoryUtil.putByte(address, (byte) (MemoryUtil.getByte(address) | (1 << (index & 7))));
  }
}
