package dev.firn.columnar.arrow;

import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.nio.ByteOrder;
import java.util.Arrays;
import org.apache.arrow.memory.ArrowBuf;

/** A growable byte array whose content is read in place. */
public final class GrowableBytes {
  private static final VarHandle INT_LE =
      MethodHandles.byteArrayViewVarHandle(int[].class, ByteOrder.LITTLE_ENDIAN);
  private static final VarHandle LONG_LE =
      MethodHandles.byteArrayViewVarHandle(long[].class, ByteOrder.LITTLE_ENDIAN);
  private static final int MAX_CAPACITY = Integer.MAX_VALUE - 16;

  private byte[] array = new byte[64];
  private int size;

  public static int intLe(byte[] bytes, int offset) {
    return (int) INT_LE.get(bytes, offset);
  }

  public static long longLe(byte[] bytes, int offset) {
    return (long) LONG_LE.get(bytes, offset);
  }

  public static int intBe(byte[] bytes, int offset) {
    return Integer.reverseBytes(intLe(bytes, offset));
  }

  public static long longBe(byte[] bytes, int offset) {
    return Long.reverseBytes(longLe(bytes, offset));
  }

  /** The first eight of {@code length} bytes as a big-endian number, padded with zeros. */
  public static long prefix(byte[] bytes, int offset, int length) {
    if (length >= Long.BYTES) {
      return longBe(bytes, offset);
    }
    long value = 0;
    for (int i = 0; i < length; i++) {
      value |= (bytes[offset + i] & 0xffL) << (56 - 8 * i);
    }
    return value;
  }

  /** The backing array, which any later write may replace. */
  public byte[] array() {
    return array;
  }

  public int size() {
    return size;
  }

  /** Empties the array and gives its memory back. */
  public void shrink() {
    array = new byte[64];
    size = 0;
  }

  public void truncate(int newSize) {
    size = newSize;
  }

  /** Adds {@code count} bytes of unspecified content, and returns the offset of the first. */
  public int extend(int count) {
    int offset = size;
    if (count > array.length - offset) {
      long needed = (long) offset + count;
      array =
          Arrays.copyOf(
              array, Math.toIntExact(Math.max(needed, Math.min(MAX_CAPACITY, 2L * offset))));
    }
    size = offset + count;
    return offset;
  }

  public void put(int value) {
    int offset = extend(1);
    array[offset] = (byte) value;
  }

  public void put(byte[] bytes, int offset, int length) {
    int target = extend(length);
    System.arraycopy(bytes, offset, array, target, length);
  }

  public void put(ArrowBuf buffer, long offset, int length) {
    int target = extend(length);
    buffer.getBytes(offset, array, target, length);
  }

  public void putIntLe(int value) {
    int offset = extend(Integer.BYTES);
    INT_LE.set(array, offset, value);
  }

  public void setIntLe(int offset, int value) {
    INT_LE.set(array, offset, value);
  }

  public void putLongLe(long value) {
    int offset = extend(Long.BYTES);
    LONG_LE.set(array, offset, value);
  }

  public void putLongBe(long value) {
    putLongLe(Long.reverseBytes(value));
  }
}
