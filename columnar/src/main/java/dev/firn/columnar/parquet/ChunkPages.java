package dev.firn.columnar.parquet;

import java.io.IOException;
import java.util.Arrays;
import java.util.List;
import java.util.stream.IntStream;
import org.apache.parquet.column.ColumnDescriptor;
import org.apache.parquet.column.page.PageReadStore;
import org.apache.parquet.column.page.PageReader;
import org.apache.parquet.hadoop.ParquetFileReader;
import org.apache.parquet.hadoop.metadata.BlockMetaData;
import org.apache.parquet.hadoop.metadata.ColumnChunkMetaData;
import org.apache.parquet.hadoop.metadata.ColumnPath;
import org.apache.parquet.internal.column.columnindex.OffsetIndex;
import org.apache.parquet.internal.filter2.columnindex.RowRanges;
import org.roaringbitmap.RoaringBitmap;

/**
 * The pages of one column chunk that hold wanted rows.
 *
 * @param rows the rows of those pages
 */
record ChunkPages(PageReader pages, RowRanges rows) {
  static ChunkPages read(
      ParquetFileReader file, int group, ColumnDescriptor leaf, RoaringBitmap wanted)
      throws IOException {
    BlockMetaData block = file.getRowGroups().get(group);
    long rowCount = block.getRowCount();
    boolean indexed =
        block.getColumns().stream().allMatch(c -> c.getOffsetIndexReference() != null);
    RowRanges ranges = RowRanges.createSingle(rowCount);
    // Where most rows are wanted, finding their pages costs more than it spares.
    if (indexed && wanted.getLongCardinality() < rowCount / 2) {
      // The file keeps the first index store that it makes, so that one must have every column.
      file.setRequestedSchema(file.getFileMetaData().getSchema());
      OffsetIndex pages =
          file.getColumnIndexStore(group).getOffsetIndex(ColumnPath.get(leaf.getPath()));
      IntStream holding =
          IntStream.range(0, pages.getPageCount())
              .filter(
                  page ->
                      wanted.intersects(
                          pages.getFirstRowIndex(page), pages.getLastRowIndex(page, rowCount) + 1));
      ranges = RowRanges.create(rowCount, holding.iterator(), pages);
    }
    file.setRequestedSchema(List.of(leaf));
    PageReadStore store =
        ranges.rowCount() == rowCount
            ? file.readRowGroup(group)
            : file.readFilteredRowGroup(group, ranges);
    return new ChunkPages(store.getPageReader(leaf), ranges);
  }

  static ColumnChunkMetaData chunk(BlockMetaData group, String... path) {
    return group.getColumns().stream()
        .filter(c -> Arrays.equals(c.getPath().toArray(), path))
        .findAny()
        .orElseThrow();
  }
}
