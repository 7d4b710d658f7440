package dev.firn.feed.internal;

import org.apache.arrow.memory.util.MemoryUtil;
import org.apache.arrow.memory.util.CommonUtil;
import java.util.Arrays;
import org.apache.arrow.memory.ArrowBuf;
import org.apache.arrow.vector.BaseFixedWidthVector;
import org.apache.arrow.vector.BaseVariableWidthVector;
import org.apache.arrow.vector.BitVectorHelper;
import org.apache.arrow.vector.FieldVector;
import java.util.function.Function;
import java.util.List;
/** A list of rows from several batches, to be copied a column at a time. Not thread-safe. */
public final class Gather {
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

  /** Copies one column, from a sealed vector per source to the target's rows from {@code at} on, which must be unset. */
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
          Cells.copy(from[sources[i]], rows[i], target, at + i);
        }
      }
    }
  }

  private void copyFixed(FieldVector[] from, BaseFixedWidthVector target, int at) {
    Vectors.reserve(target, at + size);
    ArrowBuf[] validities = buffers(from, FieldVector::getValidityBuffer);
    ArrowBuf[] values = buffers(from, FieldVector::getDataBuffer);
    ArrowBuf valid = target.getValidityBuffer();
    ArrowBuf data = target.getDataBuffer();
    long width = target.getTypeWidth();
    for (int i = 0; i < size; i++) {
      int row = rows[i];
      if (row == NULL || BitVectorHelper.get(validities[sources[i]], row) == 0) {
        continue;
      }
      BitVectorHelper.setBit(valid, at + i);
      ArrowBuf source = values[sources[i]];
      if (width == 0) {
        BitVectorHelper.setValidityBit(data, at + i, BitVectorHelper.get(source, row));
      } else if (width == Integer.BYTES) {
        data.setInt((at + i) * width, source.getInt(row * width));
      } else {
        data.setLong((at + i) * width, source.getLong(row * width));
        if (width > Long.BYTES) {
          data.setLong((at + i) * width + Long.BYTES, source.getLong(row * width + Long.BYTES));
        }
      }
    }
  }

  private void copyBytes(FieldVector[] from, BaseVariableWidthVector target, int at) {
    Vectors.reserve(target, at + size);
    target.fillEmpties(at);
    ArrowBuf[] validities = buffers(from, FieldVector::getValidityBuffer);
    ArrowBuf[] offsets = buffers(from, FieldVector::getOffsetBuffer);
    ArrowBuf[] values = buffers(from, FieldVector::getDataBuffer);
    ArrowBuf valid = target.getValidityBuffer();
    ArrowBuf ends = target.getOffsetBuffer();
    ArrowBuf data = target.getDataBuffer();
    long end = ends.getInt(4L * at);
    for (int i = 0; i < size; i++) {
      int row = rows[i];
      int source = sources[i];
      if (row != NULL && BitVectorHelper.get(validities[source], row) != 0) {
        BitVectorHelper.setBit(valid, at + i);
        int start = offsets[source].getInt(4L * row);
        int length = offsets[source].getInt(4L * row + 4) - start;
        if (end + length > data.capacity()) {
          target.reallocDataBuffer(CommonUtil.nextPowerOfTwo(end + length));
          data = target.getDataBuffer();
        }
        MemoryUtil.copyMemory(values[source].memoryAddress() + start, data.memoryAddress() + end, length);
        end += length;
      }
      ends.setInt(4L * (at + i + 1), Math.toIntExact(end));
    }
    target.setLastSet(at + size - 1);
  }

  private static ArrowBuf[] buffers(FieldVector[] vectors, Function<FieldVector, ArrowBuf> buffer) {
    ArrowBuf[] buffers = new ArrowBuf[vectors.length];
    Arrays.setAll(buffers, source -> buffer.apply(vectors[source]));
    return buffers;
  }
}
