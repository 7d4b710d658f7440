package dev.firn.columnar.parquet;

import dev.firn.columnar.arrow.GrowableBytes;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.Optional;
import org.apache.arrow.memory.ArrowBuf;
import org.apache.arrow.vector.FieldVector;
import org.apache.iceberg.FieldMetrics;
import org.apache.iceberg.MetadataColumns;
import org.apache.parquet.bytes.HeapByteBufferAllocator;
import org.apache.parquet.column.Encoding;
import org.apache.parquet.column.statistics.Statistics;
import org.apache.parquet.column.values.ValuesWriter;
import org.apache.parquet.column.values.delta.DeltaBinaryPackingValuesWriterForLong;
import org.apache.parquet.schema.PrimitiveType;

/**
 * Encodes row ids and sequence numbers. Neighbours differ little, so their differences take a few
 * bits. No lookup reads them, so their pages are large.
 */
final class LineageEncoder extends ValueEncoder {
  private static final int SLAB_BYTES = 4096;

  static boolean handles(PrimitiveType type) {
    int id = type.getId().intValue();
    return id == MetadataColumns.ROW_ID.fieldId()
        || id == MetadataColumns.LAST_UPDATED_SEQUENCE_NUMBER.fieldId();
  }

  @Override
  int pageRows(int usual) {
    return ParquetRowWriter.BATCH_ROWS;
  }

  @Override
  Encoding encode(
      FieldVector values,
      int from,
      int to,
      int present,
      GrowableBytes page,
      Statistics<?> statistics) {
    if (present == 0) {
      return Encoding.PLAIN;
    }
    ArrowBuf data = values.getDataBuffer();
    boolean whole = present == to - from;
    long min = Long.MAX_VALUE;
    long max = Long.MIN_VALUE;
    try (ValuesWriter deltas =
        new DeltaBinaryPackingValuesWriterForLong(
            SLAB_BYTES,
            Long.BYTES * ParquetRowWriter.BATCH_ROWS,
            HeapByteBufferAllocator.getInstance())) {
      for (int row = from; row < to; row++) {
        if (whole || !values.isNull(row)) {
          long value = data.getLong((long) row * Long.BYTES);
          deltas.writeLong(value);
          min = Math.min(min, value);
          max = Math.max(max, value);
        }
      }
      byte[] bytes = deltas.getBytes().toInputStream().readAllBytes();
      page.put(bytes, 0, bytes.length);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
    statistics.updateStats(min);
    statistics.updateStats(max);
    return Encoding.DELTA_BINARY_PACKED;
  }

  /**
   * Drops the bounds of a column with nulls. A null inherits its value later, which the bounds
   * might not cover.
   */
  @Override
  Optional<FieldMetrics<?>> metrics(int fieldId, long values, long nulls) {
    return nulls == 0 ? Optional.empty() : Optional.of(new FieldMetrics<>(fieldId, values, nulls));
  }
}
