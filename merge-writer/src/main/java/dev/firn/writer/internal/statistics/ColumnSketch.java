package dev.firn.writer.internal.statistics;

import static java.nio.ByteOrder.LITTLE_ENDIAN;

import dev.firn.columnar.arrow.LargeValues;
import it.unimi.dsi.fastutil.longs.LongOpenHashSet;
import java.nio.ByteBuffer;
import java.util.Arrays;
import org.apache.arrow.memory.ArrowBuf;
import org.apache.arrow.vector.BaseFixedWidthVector;
import org.apache.arrow.vector.BaseVariableWidthVector;
import org.apache.arrow.vector.BitVector;
import org.apache.arrow.vector.DecimalVector;
import org.apache.arrow.vector.FieldVector;
import org.apache.arrow.vector.FixedSizeBinaryVector;
import org.apache.datasketches.memory.Memory;
import org.apache.datasketches.theta.CompactSketch;
import org.apache.datasketches.theta.SetOperation;
import org.apache.datasketches.theta.Union;
import org.apache.datasketches.theta.UpdateSketch;
import org.apache.datasketches.thetacommon.ThetaUtil;
import org.apache.iceberg.types.Conversions;
import org.apache.iceberg.types.Types.NestedField;
import org.apache.iceberg.util.ByteBuffers;
import org.jspecify.annotations.Nullable;

/**
 * The Theta sketch of one column. It hashes each value's single-value serialization with the
 * default seed, as Puffin's spec says, so other engines can merge it with their own. Thread-safe.
 *
 * <p>A sketch keeps only the few thousand smallest hashes. So values are hashed here, in place, and
 * the library, which needs an array for each, sees only those that it will keep.
 */
public final class ColumnSketch {
  private static final int WINDOW_BYTES = 16 << 10;
  private static final int RECENT_HASHES = 128;
  private static final int BOTH_BOOLEANS = 0b11;

  private final @Nullable CompactSketch earlier;

  /** Null until the first value, since the copies of many tables may wait for their turn. */
  private @Nullable UpdateSketch added;

  private volatile int addedBytes;

  /** The hashes that were passed on since {@link #theta} last fell. */
  private final LongOpenHashSet passed = new LongOpenHashSet(0);

  /** Some of those by their last bits, which is quicker for a column of few values. */
  private final long[] recent = new long[RECENT_HASHES];

  /** Hashes from this one up are not kept. */
  private long theta = Long.MAX_VALUE;

  public ColumnSketch() {
    this.earlier = null;
  }

  /** Goes on from a serialized sketch. Throws if that is damaged, or has another seed. */
  ColumnSketch(byte[] serialized) {
    Union union = SetOperation.builder().buildUnion();
    union.union(Memory.wrap(serialized));
    this.earlier = union.getResult();
    this.theta = earlier.getThetaLong();
  }

  /** The sketch of the rows that were written before a column was added. */
  public static ColumnSketch ofDefault(NestedField field) {
    ColumnSketch sketch = new ColumnSketch();
    if (field.initialDefault() != null) {
      ByteBuffer value = Conversions.toByteBuffer(field.type(), field.initialDefault());
      sketch.update(ByteBuffers.toByteArray(value));
    }
    return sketch;
  }

  /** Memory for {@link #add}, which one thread may use for many calls. */
  public static byte[] newWindow() {
    return new byte[WINDOW_BYTES + Long.BYTES];
  }

  /** Adds the first rows of a sealed vector. */
  public synchronized void add(FieldVector vector, int rows, byte[] window) {
    boolean hasNulls = vector.getNullCount() > 0;
    if (vector instanceof BaseVariableWidthVector strings) {
      addVariableWidth(strings, rows, hasNulls, window);
    } else if (vector instanceof BitVector flags) {
      addBooleans(flags, rows);
    } else if (vector instanceof DecimalVector decimals) {
      addDecimals(decimals, rows, hasNulls, window);
    } else if (vector instanceof FixedSizeBinaryVector binaries) {
      addFixedBinaries(binaries, rows, hasNulls, window);
    } else {
      addNumbers((BaseFixedWidthVector) vector, rows, hasNulls);
    }
  }

  /** About how much heap it holds. The passed hashes take up to twice as much as the kept ones. */
  long memoryBytes() {
    return 3L * addedBytes + (earlier == null ? 0 : earlier.getCurrentBytes());
  }

  synchronized CompactSketch result() {
    return SetOperation.builder().buildUnion().union(added, earlier);
  }

  private void addBooleans(BitVector vector, int rows) {
    int seen = 0;
    for (int row = 0; row < rows && seen != BOTH_BOOLEANS; row++) {
      if (!vector.isNull(row) && (seen & 1 << vector.get(row)) == 0) {
        seen |= 1 << vector.get(row);
        offerWord(vector.get(row), 1);
      }
    }
  }

  /** Arrow has the same four or eight bytes as Iceberg for each of these. */
  private void addNumbers(BaseFixedWidthVector vector, int rows, boolean hasNulls) {
    int width = vector.getTypeWidth();
    ArrowBuf data = vector.getDataBuffer();
    for (int row = 0; row < rows; row++) {
      if (!hasNulls || !vector.isNull(row)) {
        long at = (long) row * width;
        offerWord(
            width == Long.BYTES ? data.getLong(at) : Integer.toUnsignedLong(data.getInt(at)),
            width);
      }
    }
  }

  /** Iceberg has as few big-endian bytes as hold the unscaled number. */
  private void addDecimals(DecimalVector vector, int rows, boolean hasNulls, byte[] window) {
    ArrowBuf data = vector.getDataBuffer();
    for (int row = 0; row < rows; row++) {
      if (hasNulls && vector.isNull(row)) {
        continue;
      }
      long at = (long) row * DecimalVector.TYPE_WIDTH;
      long low = data.getLong(at);
      long high = data.getLong(at + Long.BYTES);
      if (high == low >> (Long.SIZE - 1)) {
        int length = signedBytes(low);
        offerWord(Long.reverseBytes(low) >>> (Long.SIZE - Byte.SIZE * length), length);
      } else {
        ByteBuffer.wrap(window).putLong(high).putLong(low);
        int length = Long.BYTES + signedBytes(high);
        offer(window, DecimalVector.TYPE_WIDTH - length, length);
      }
    }
  }

  private static int signedBytes(long number) {
    return (Long.SIZE - Long.numberOfLeadingZeros(number < 0 ? ~number : number)) / Byte.SIZE + 1;
  }

  private void addFixedBinaries(
      FixedSizeBinaryVector vector, int rows, boolean hasNulls, byte[] window) {
    int width = vector.getTypeWidth();
    for (int first = 0; first < rows; first += WINDOW_BYTES / width) {
      int count = Math.min(WINDOW_BYTES / width, rows - first);
      vector.getDataBuffer().getBytes((long) first * width, window, 0, count * width);
      for (int i = 0; i < count; i++) {
        if (!hasNulls || !vector.isNull(first + i)) {
          offer(window, i * width, width);
        }
      }
    }
  }

  private void addVariableWidth(
      BaseVariableWidthVector vector, int rows, boolean hasNulls, byte[] window) {
    ArrowBuf data = vector.getDataBuffer();
    int dataEnd = rows == 0 ? 0 : vector.getEndOffset(rows - 1);
    int windowStart = 0;
    int windowEnd = 0;
    for (int row = 0; row < rows; row++) {
      int start = vector.getStartOffset(row);
      int end = vector.getEndOffset(row);
      if (hasNulls && vector.isNull(row)) {
        continue;
      }
      if (end - start > LargeValues.THRESHOLD_BYTES) {
        synchronized (LargeValues.LOCK) {
          update(vector.get(row));
        }
      } else if (end - start > WINDOW_BYTES) {
        update(vector.get(row));
      } else if (end > start) {
        if (end > windowEnd) {
          windowStart = start;
          windowEnd = start + Math.min(WINDOW_BYTES, dataEnd - start);
          data.getBytes(start, window, 0, windowEnd - start);
        }
        offer(window, start - windowStart, end - start);
      }
    }
  }

  private void offer(byte[] bytes, int offset, int length) {
    long hash = Murmur3.hash(bytes, offset, length, ThetaUtil.DEFAULT_UPDATE_SEED) >>> 1;
    if (hash < theta && hash != recent[(int) hash & (RECENT_HASHES - 1)] && pass(hash)) {
      update(Arrays.copyOfRange(bytes, offset, offset + length));
    }
  }

  private void offerWord(long word, int length) {
    long hash = Murmur3.hashWord(word, length, ThetaUtil.DEFAULT_UPDATE_SEED) >>> 1;
    if (hash < theta && hash != recent[(int) hash & (RECENT_HASHES - 1)] && pass(hash)) {
      update(word, length);
    }
  }

  /** Says whether the library has yet to see a hash. */
  private boolean pass(long hash) {
    recent[(int) hash & (RECENT_HASHES - 1)] = hash;
    return passed.add(hash);
  }

  private void update(long word, int length) {
    update(
        Arrays.copyOf(
            ByteBuffer.allocate(Long.BYTES).order(LITTLE_ENDIAN).putLong(word).array(), length));
  }

  private void update(byte[] value) {
    if (added == null) {
      added = UpdateSketch.builder().build();
    }
    long before = added.getThetaLong();
    added.update(value);
    addedBytes = added.getCurrentBytes();
    if (added.getThetaLong() < before) {
      theta = Math.min(theta, added.getThetaLong());
      passed.clear();
    }
  }
}
