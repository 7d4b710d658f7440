package dev.firn.columnar.parquet;

import static java.util.Objects.requireNonNull;

import dev.firn.catalog.storage.ByteRange;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.apache.parquet.hadoop.metadata.BlockMetaData;
import org.apache.parquet.hadoop.metadata.ColumnChunkMetaData;
import org.apache.parquet.hadoop.metadata.ColumnPath;
import org.apache.parquet.internal.column.columnindex.OffsetIndex;
import org.roaringbitmap.RoaringBitmap;

/**
 * The wanted rows of one row group, and the pages that hold them.
 *
 * @param rows counted from the group's first
 * @param chunks one for each column that was asked for
 */
record RowGroupSelection(
    int firstRow, long rowCount, RoaringBitmap rows, List<PageSelection> chunks) {

  /** A group with wanted rows, before its indexes are known. */
  private record Wanted(
      int firstRow, long rowCount, RoaringBitmap rows, List<ColumnChunkMetaData> chunks) {
    /** Where most rows are wanted, finding their pages costs more than it spares. */
    boolean isSparse() {
      return rows.getLongCardinality() < rowCount / 2;
    }

    PageSelection pages(ParquetFile file, ColumnChunkMetaData chunk) {
      OffsetIndex index = isSparse() ? file.offsetIndex(chunk) : null;
      return index == null
          ? PageSelection.whole(chunk, rowCount)
          : PageSelection.of(chunk, rowCount, index, rows);
    }
  }

  /** Selects from every group that has one of the rows. It fetches the indexes that this takes. */
  static List<RowGroupSelection> of(ParquetFile file, List<ColumnPath> leaves, RoaringBitmap rows) {
    List<Wanted> groups = new ArrayList<>();
    long first = 0;
    for (BlockMetaData group : file.rowGroups()) {
      long end = first + group.getRowCount();
      if (rows.intersects(first, end)) {
        Map<ColumnPath, ColumnChunkMetaData> byPath = new HashMap<>();
        group.getColumns().forEach(chunk -> byPath.put(chunk.getPath(), chunk));
        groups.add(
            new Wanted(
                Math.toIntExact(first),
                group.getRowCount(),
                RoaringBitmap.addOffset(rows.selectRange(first, end), -first),
                leaves.stream().map(leaf -> requireNonNull(byPath.get(leaf))).toList()));
      }
      first = end;
    }
    file.loadIndexes(
        groups.stream().filter(Wanted::isSparse).flatMap(group -> group.chunks.stream()).toList(),
        false);
    List<RowGroupSelection> selections = new ArrayList<>();
    for (Wanted group : groups) {
      List<PageSelection> chunks =
          group.chunks.stream().map(chunk -> group.pages(file, chunk)).toList();
      selections.add(new RowGroupSelection(group.firstRow, group.rowCount, group.rows, chunks));
    }
    return selections;
  }

  Stream<ByteRange> ranges() {
    return chunks.stream().flatMap(chunk -> chunk.ranges().stream());
  }

  long bytes() {
    return ranges().mapToLong(ByteRange::length).sum();
  }

  /** About how many rows take so many bytes once they are decompressed. */
  long rowsIn(long bytes) {
    long all = chunks.stream().mapToLong(pages -> pages.chunk().getTotalUncompressedSize()).sum();
    return rowCount * bytes / (1 + all);
  }
}
