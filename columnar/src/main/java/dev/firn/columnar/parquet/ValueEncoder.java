package dev.firn.columnar.parquet;

import dev.firn.columnar.arrow.GrowableBytes;
import java.nio.ByteBuffer;
import java.util.Optional;
import org.apache.arrow.memory.ArrowBuf;
import org.apache.arrow.vector.BaseFixedWidthVector;
import org.apache.arrow.vector.BitVector;
import org.apache.arrow.vector.FieldVector;
import org.apache.arrow.vector.FixedSizeBinaryVector;
import org.apache.iceberg.FieldMetrics;
import org.apache.parquet.column.Encoding;
import org.apache.parquet.column.page.DictionaryPage;
import org.apache.parquet.column.statistics.Statistics;
import org.apache.parquet.io.api.Binary;
import org.apache.parquet.schema.PrimitiveType;

/**
 * Encodes the values of one column of one file, a page at a time. Parquet's own encoders need a
 * call per value and an object per string, while Arrow's buffers are already close to Parquet's
 * plain encoding.
 */
abstract class ValueEncoder {
  static ValueEncoder of(PrimitiveType type, PageBuffers buffers) {
    return switch (type.getPrimitiveTypeName()) {
      case BINARY -> new StringEncoder(buffers);
      case BOOLEAN -> new BooleanEncoder();
      case INT32 -> new IntegerEncoder(Integer.BYTES);
      case INT64 ->
          LineageEncoder.handles(type) ? new LineageEncoder() : new IntegerEncoder(Long.BYTES);
      case FLOAT -> new FloatingPointEncoder(Float.BYTES);
      case DOUBLE -> new FloatingPointEncoder(Double.BYTES);
      case FIXED_LEN_BYTE_ARRAY, INT96 -> new FixedEncoder(type.getTypeLength());
    };
  }

  /** The most rows in a page, given the table's limit. */
  int pageRows(int usual) {
    return usual;
  }

  /** Sees the values of the next few pages, before any of them is encoded. */
  void preview(FieldVector values, int from, int to) {}

  /**
   * Appends the {@code present} values that are not null to the page, and tells the statistics
   * their bounds.
   */
  abstract Encoding encode(
      FieldVector values,
      int from,
      int to,
      int present,
      GrowableBytes page,
      Statistics<?> statistics);

  /** Ends a row group, and returns its dictionary if it used one. */
  Optional<DictionaryPage> takeDictionary() {
    return Optional.empty();
  }

  /** The file's metrics, where those that Iceberg derives from the footer would be wrong. */
  Optional<FieldMetrics<?>> metrics(int fieldId, long values, long nulls) {
    return Optional.empty();
  }

  /** Copies the first {@code width} bytes of each value that is not null. */
  private static void copy(
      BaseFixedWidthVector values, int from, int to, int present, int width, GrowableBytes page) {
    ArrowBuf data = values.getDataBuffer();
    long stride = values.getTypeWidth();
    if (stride == width && present == to - from) {
      page.put(data, from * stride, (to - from) * width);
      return;
    }
    for (int i = from; i < to; i++) {
      if (values.isNull(i)) {
        continue;
      }
      if (width == Integer.BYTES) {
        page.putIntLe(data.getInt(i * stride));
      } else {
        page.putLongLe(data.getLong(i * stride));
      }
    }
  }

  private static final class BooleanEncoder extends ValueEncoder {
    @Override
    Encoding encode(
        FieldVector values,
        int from,
        int to,
        int present,
        GrowableBytes page,
        Statistics<?> statistics) {
      BitVector flags = (BitVector) values;
      int count = 0;
      int ones = 0;
      for (int i = from; i < to; i++) {
        if (!flags.isNull(i)) {
          if (count % Byte.SIZE == 0) {
            page.put(0);
          }
          int bit = flags.get(i);
          page.array()[page.size() - 1] |= (byte) (bit << (count++ % Byte.SIZE));
          ones += bit;
        }
      }
      if (count > 0) {
        statistics.updateStats(ones == count);
        statistics.updateStats(ones > 0);
      }
      return Encoding.PLAIN;
    }
  }

  /** Also takes small decimals, whose low bytes come first in Arrow. */
  private static final class IntegerEncoder extends ValueEncoder {
    private final int width;

    IntegerEncoder(int width) {
      this.width = width;
    }

    @Override
    Encoding encode(
        FieldVector values,
        int from,
        int to,
        int present,
        GrowableBytes page,
        Statistics<?> statistics) {
      int start = page.size();
      copy((BaseFixedWidthVector) values, from, to, present, width, page);
      byte[] bytes = page.array();
      int end = page.size();
      long min = Long.MAX_VALUE;
      long max = Long.MIN_VALUE;
      for (int at = start; at < end; at += width) {
        long value =
            width == Long.BYTES ? GrowableBytes.longLe(bytes, at) : GrowableBytes.intLe(bytes, at);
        min = Math.min(min, value);
        max = Math.max(max, value);
      }
      if (end > start && width == Long.BYTES) {
        statistics.updateStats(min);
        statistics.updateStats(max);
      } else if (end > start) {
        statistics.updateStats((int) min);
        statistics.updateStats((int) max);
      }
      return Encoding.PLAIN;
    }
  }

  private static final class FloatingPointEncoder extends ValueEncoder {
    private final int width;
    private double fileMin = Double.POSITIVE_INFINITY;
    private double fileMax = Double.NEGATIVE_INFINITY;
    private long fileNans;

    FloatingPointEncoder(int width) {
      this.width = width;
    }

    @Override
    Encoding encode(
        FieldVector values,
        int from,
        int to,
        int present,
        GrowableBytes page,
        Statistics<?> statistics) {
      int start = page.size();
      copy((BaseFixedWidthVector) values, from, to, present, width, page);
      double min = Double.POSITIVE_INFINITY;
      double max = Double.NEGATIVE_INFINITY;
      int nans = 0;
      for (int at = start; at < page.size(); at += width) {
        double value =
            width == Double.BYTES
                ? Double.longBitsToDouble(GrowableBytes.longLe(page.array(), at))
                : Float.intBitsToFloat(GrowableBytes.intLe(page.array(), at));
        if (Double.isNaN(value)) {
          nans++;
        } else {
          min = Math.min(min, value);
          max = Math.max(max, value);
        }
      }
      if (min <= max) {
        update(statistics, min);
        update(statistics, max);
      }
      if (nans > 0) {
        update(statistics, Double.NaN); // tells readers not to trust the bounds
      }
      fileMin = Math.min(fileMin, min);
      fileMax = Math.max(fileMax, max);
      fileNans += nans;
      return Encoding.PLAIN;
    }

    @Override
    Optional<FieldMetrics<?>> metrics(int fieldId, long values, long nulls) {
      if (fileMin > fileMax) {
        return Optional.of(new FieldMetrics<>(fieldId, values, nulls, fileNans));
      }
      return Optional.of(
          width == Double.BYTES
              ? new FieldMetrics<>(fieldId, values, nulls, fileNans, fileMin, fileMax)
              : new FieldMetrics<>(
                  fieldId, values, nulls, fileNans, (float) fileMin, (float) fileMax));
    }

    private void update(Statistics<?> statistics, double value) {
      if (width == Double.BYTES) {
        statistics.updateStats(value);
      } else {
        statistics.updateStats((float) value);
      }
    }
  }

  /** UUIDs and large decimals, both handled as big-endian numbers of 128 bits. */
  private static final class FixedEncoder extends ValueEncoder {
    private static final int WIDE = 16;

    private final int width;
    private final MinMax128 file = new MinMax128();
    private boolean uuids;

    FixedEncoder(int width) {
      this.width = width;
    }

    @Override
    Encoding encode(
        FieldVector values,
        int from,
        int to,
        int present,
        GrowableBytes page,
        Statistics<?> statistics) {
      uuids = values instanceof FixedSizeBinaryVector;
      long sign = uuids ? Long.MIN_VALUE : 0;
      ArrowBuf data = values.getDataBuffer();
      MinMax128 extremes = new MinMax128();
      for (int i = from; i < to; i++) {
        if (!values.isNull(i)) {
          long first = data.getLong((long) i * WIDE);
          long second = data.getLong((long) i * WIDE + Long.BYTES);
          long high = uuids ? Long.reverseBytes(first) : second;
          long low = uuids ? Long.reverseBytes(second) : first;
          put(high, low, page);
          extremes.add(high ^ sign, low);
        }
      }
      if (extremes.any) {
        statistics.updateStats(binary(extremes.minHigh ^ sign, extremes.minLow));
        statistics.updateStats(binary(extremes.maxHigh ^ sign, extremes.maxLow));
        file.add(extremes.minHigh, extremes.minLow);
        file.add(extremes.maxHigh, extremes.maxLow);
      }
      return Encoding.PLAIN;
    }

    /** A UUID's bounds are bytes, as Iceberg takes a footer's UUID column for a fixed one. */
    @Override
    Optional<FieldMetrics<?>> metrics(int fieldId, long values, long nulls) {
      if (!uuids) {
        return Optional.empty();
      }
      if (!file.any) {
        return Optional.of(new FieldMetrics<>(fieldId, values, nulls));
      }
      ByteBuffer lower = binary(file.minHigh ^ Long.MIN_VALUE, file.minLow).toByteBuffer();
      ByteBuffer upper = binary(file.maxHigh ^ Long.MIN_VALUE, file.maxLow).toByteBuffer();
      return Optional.of(new FieldMetrics<>(fieldId, values, nulls, lower, upper));
    }

    private void put(long high, long low, GrowableBytes out) {
      int start = out.size();
      out.putLongBe(high);
      out.putLongBe(low);
      if (width < WIDE) {
        System.arraycopy(out.array(), start + WIDE - width, out.array(), start, width);
        out.truncate(start + width);
      }
    }

    private Binary binary(long high, long low) {
      GrowableBytes bytes = new GrowableBytes();
      put(high, low, bytes);
      return Binary.fromConstantByteArray(bytes.array(), 0, width);
    }
  }

  /** The least and greatest of some numbers with a signed high half and an unsigned low one. */
  private static final class MinMax128 {
    private boolean any;
    private long minHigh;
    private long minLow;
    private long maxHigh;
    private long maxLow;

    void add(long high, long low) {
      if (!any || high < minHigh || (high == minHigh && Long.compareUnsigned(low, minLow) < 0)) {
        minHigh = high;
        minLow = low;
      }
      if (!any || high > maxHigh || (high == maxHigh && Long.compareUnsigned(low, maxLow) > 0)) {
        maxHigh = high;
        maxLow = low;
      }
      any = true;
    }
  }
}
