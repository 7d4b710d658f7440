package dev.firn.columnar.parquet;

import dev.firn.columnar.keys.ColumnBounds;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import org.apache.parquet.column.statistics.Statistics;
import org.apache.parquet.hadoop.metadata.BlockMetaData;
import org.apache.parquet.hadoop.metadata.ColumnChunkMetaData;
import org.apache.parquet.internal.column.columnindex.ColumnIndex;
import org.apache.parquet.internal.column.columnindex.OffsetIndex;
import org.apache.parquet.schema.LogicalTypeAnnotation.DecimalLogicalTypeAnnotation;
import org.apache.parquet.schema.PrimitiveType;
import org.apache.parquet.schema.PrimitiveType.PrimitiveTypeName;
import org.jspecify.annotations.Nullable;

/**
 * Rows {@code first} up to {@code end} of a file, with bounds on the values of some columns there.
 *
 * @param bounds one per column asked for, stopping before the first that has nulls or no bounds
 */
public record RowRangeBounds(int first, int end, List<ColumnBounds> bounds) {

  static List<RowRangeBounds> of(ParquetFile file, List<@Nullable PrimitiveType> columns) {
    List<ColumnChunkMetaData> chunks = new ArrayList<>();
    for (BlockMetaData group : file.rowGroups()) {
      for (PrimitiveType column : columns) {
        if (column != null) {
          chunks.add(ParquetFile.chunk(group, column.getName()));
        }
      }
    }
    Map<ColumnChunkMetaData, ColumnIndex> indexes = file.loadIndexes(chunks, true);
    List<RowRangeBounds> ranges = new ArrayList<>();
    int first = 0;
    for (BlockMetaData group : file.rowGroups()) {
      int rows = Math.toIntExact(group.getRowCount());
      List<List<RowRangeBounds>> pagesByColumn = new ArrayList<>();
      for (PrimitiveType column : columns) {
        pagesByColumn.add(
            column == null
                ? List.of(new RowRangeBounds(0, rows, List.of()))
                : pages(file, indexes, group, column));
      }
      for (RowRangeBounds page : pagesByColumn.get(0)) {
        ranges.add(
            new RowRangeBounds(
                first + page.first, first + page.end, enclosing(page, pagesByColumn)));
      }
      first += rows;
    }
    return ranges;
  }

  private static List<ColumnBounds> enclosing(
      RowRangeBounds page, List<List<RowRangeBounds>> pagesByColumn) {
    List<ColumnBounds> bounds = new ArrayList<>();
    for (List<RowRangeBounds> pages : pagesByColumn) {
      int found =
          Collections.binarySearch(pages, page, Comparator.comparingInt(RowRangeBounds::first));
      RowRangeBounds candidate = pages.get(found >= 0 ? found : -found - 2);
      if (candidate.end < page.end || candidate.bounds.isEmpty()) {
        break;
      }
      bounds.addAll(candidate.bounds);
    }
    return bounds;
  }

  private static List<RowRangeBounds> pages(
      ParquetFile file,
      Map<ColumnChunkMetaData, ColumnIndex> indexes,
      BlockMetaData group,
      PrimitiveType column) {
    ColumnChunkMetaData chunk = ParquetFile.chunk(group, column.getName());
    int rows = (int) group.getRowCount();
    ColumnIndex values = indexes.get(chunk);
    OffsetIndex offsets = file.offsetIndex(chunk);
    if (values == null || offsets == null || values.getNullCounts() == null) {
      Statistics<?> whole = chunk.getStatistics();
      List<ColumnBounds> bounds =
          whole != null && whole.hasNonNullValue() && whole.getNumNulls() == 0
              ? bounds(
                  column,
                  ByteBuffer.wrap(whole.getMinBytes()),
                  ByteBuffer.wrap(whole.getMaxBytes()))
              : List.of();
      return List.of(new RowRangeBounds(0, rows, bounds));
    }
    List<Long> nulls = values.getNullCounts();
    List<ByteBuffer> lower = values.getMinValues();
    List<ByteBuffer> upper = values.getMaxValues();
    List<RowRangeBounds> pages = new ArrayList<>();
    for (int page = 0; page < offsets.getPageCount(); page++) {
      pages.add(
          new RowRangeBounds(
              (int) offsets.getFirstRowIndex(page),
              (int) offsets.getLastRowIndex(page, rows) + 1,
              nulls.get(page) == 0 ? bounds(column, lower.get(page), upper.get(page)) : List.of()));
    }
    return pages;
  }

  private static List<ColumnBounds> bounds(
      PrimitiveType column, ByteBuffer lower, ByteBuffer upper) {
    PrimitiveTypeName physical = column.getPrimitiveTypeName();
    // Iceberg's decimal bounds are big-endian, Parquet's integers little-endian.
    boolean swap =
        column.getLogicalTypeAnnotation() instanceof DecimalLogicalTypeAnnotation
            && (physical == PrimitiveTypeName.INT32 || physical == PrimitiveTypeName.INT64);
    return List.of(
        swap ? new ColumnBounds(reversed(lower), reversed(upper)) : new ColumnBounds(lower, upper));
  }

  private static ByteBuffer reversed(ByteBuffer bytes) {
    byte[] result = new byte[bytes.remaining()];
    for (int i = 0; i < result.length; i++) {
      result[i] = bytes.get(bytes.limit() - 1 - i);
    }
    return ByteBuffer.wrap(result);
  }
}
