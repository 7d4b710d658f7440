package dev.firn.columnar.parquet;

import dev.firn.columnar.keys.ColumnBounds;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.function.Predicate;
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

  /** The page indexes of a row group are read only if its own bounds pass the filter. */
  static List<RowRangeBounds> of(
      ParquetFile file,
      List<@Nullable PrimitiveType> columns,
      Predicate<List<ColumnBounds>> filter) {
    Map<Integer, BlockMetaData> groupsByFirstRow = new LinkedHashMap<>();
    List<ColumnChunkMetaData> chunks = new ArrayList<>();
    int next = 0;
    for (BlockMetaData group : file.rowGroups()) {
      int rows = Math.toIntExact(group.getRowCount());
      List<List<RowRangeBounds>> wholeColumns =
          columns.stream().map(column -> List.of(whole(group, column))).toList();
      if (rows > 0
          && filter.test(enclosing(new RowRangeBounds(0, rows, List.of()), wholeColumns))) {
        groupsByFirstRow.put(next, group);
        columns.stream()
            .filter(Objects::nonNull)
            .forEach(column -> chunks.add(ParquetFile.chunk(group, column.getName())));
      }
      next += rows;
    }
    Map<ColumnChunkMetaData, ColumnIndex> indexes = file.loadIndexes(chunks, true);
    List<RowRangeBounds> ranges = new ArrayList<>();
    groupsByFirstRow.forEach(
        (first, group) -> {
          List<List<RowRangeBounds>> pagesByColumn =
              columns.stream().map(column -> pages(file, indexes, group, column)).toList();
          for (RowRangeBounds page : pagesByColumn.get(0)) {
            List<ColumnBounds> bounds = enclosing(page, pagesByColumn);
            if (filter.test(bounds)) {
              ranges.add(new RowRangeBounds(first + page.first, first + page.end, bounds));
            }
          }
        });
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

  private static RowRangeBounds whole(BlockMetaData group, @Nullable PrimitiveType column) {
    int rows = (int) group.getRowCount();
    if (column != null) {
      Statistics<?> values = ParquetFile.chunk(group, column.getName()).getStatistics();
      if (values != null && values.hasNonNullValue() && values.getNumNulls() == 0) {
        ByteBuffer lower = ByteBuffer.wrap(values.getMinBytes());
        ByteBuffer upper = ByteBuffer.wrap(values.getMaxBytes());
        return new RowRangeBounds(0, rows, bounds(column, lower, upper));
      }
    }
    return new RowRangeBounds(0, rows, List.of());
  }

  private static List<RowRangeBounds> pages(
      ParquetFile file,
      Map<ColumnChunkMetaData, ColumnIndex> indexes,
      BlockMetaData group,
      @Nullable PrimitiveType column) {
    if (column == null) {
      return List.of(whole(group, null));
    }
    ColumnChunkMetaData chunk = ParquetFile.chunk(group, column.getName());
    int rows = (int) group.getRowCount();
    ColumnIndex values = indexes.get(chunk);
    OffsetIndex offsets = file.offsetIndex(chunk);
    if (values == null || offsets == null || values.getNullCounts() == null) {
      return List.of(whole(group, column));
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
