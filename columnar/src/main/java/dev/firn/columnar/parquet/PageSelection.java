package dev.firn.columnar.parquet;

import dev.firn.catalog.storage.ByteRange;
import it.unimi.dsi.fastutil.ints.IntArrayList;
import it.unimi.dsi.fastutil.longs.LongArrayList;
import it.unimi.dsi.fastutil.longs.LongList;
import java.util.ArrayList;
import java.util.List;
import org.apache.parquet.column.Encoding;
import org.apache.parquet.column.EncodingStats;
import org.apache.parquet.hadoop.metadata.ColumnChunkMetaData;
import org.apache.parquet.internal.column.columnindex.OffsetIndex;
import org.apache.parquet.internal.filter2.columnindex.RowRanges;
import org.jspecify.annotations.Nullable;
import org.roaringbitmap.RoaringBitmap;

/**
 * Where in the file the pages of one column chunk are that hold wanted rows.
 *
 * @param ranges the dictionary, unless there is none or it is deferred, and each run of pages
 * @param rows the rows of those pages
 * @param firstRows the first row of each page; null if the chunk is read whole
 * @param deferredDictionary is to be fetched only if one of the pages turns out to use it
 */
record PageSelection(
    ColumnChunkMetaData chunk,
    List<ByteRange> ranges,
    RowRanges rows,
    @Nullable LongList firstRows,
    @Nullable ByteRange deferredDictionary) {

  /** A smaller dictionary costs less than the risk of one more request. */
  private static final int MIN_DEFERRED_BYTES = 64 << 10;

  static PageSelection whole(ColumnChunkMetaData chunk, long rowCount) {
    long start = chunk.getStartingPos();
    return new PageSelection(
        chunk,
        List.of(ByteRange.between(start, start + chunk.getTotalSize())),
        RowRanges.createSingle(rowCount),
        null,
        null);
  }

  static PageSelection of(
      ColumnChunkMetaData chunk, long rowCount, OffsetIndex pages, RoaringBitmap wanted) {
    IntArrayList holding = new IntArrayList();
    LongList firstRows = new LongArrayList();
    List<ByteRange> ranges = new ArrayList<>();
    for (int page = 0; page < pages.getPageCount(); page++) {
      long firstRow = pages.getFirstRowIndex(page);
      if (wanted.intersects(firstRow, pages.getLastRowIndex(page, rowCount) + 1)) {
        long start = pages.getOffset(page);
        long end = start + pages.getCompressedPageSize(page);
        if (!ranges.isEmpty() && ranges.get(ranges.size() - 1).end() == start) {
          start = ranges.remove(ranges.size() - 1).offset();
        }
        ranges.add(ByteRange.between(start, end));
        holding.add(page);
        firstRows.add(firstRow);
      }
    }
    RowRanges rows = RowRanges.create(rowCount, holding.iterator(), pages);
    if (chunk.getStartingPos() < pages.getOffset(0)) {
      ByteRange dictionary = ByteRange.between(chunk.getStartingPos(), pages.getOffset(0));
      if (dictionary.length() >= MIN_DEFERRED_BYTES
          && holding.getInt(0) >= dictionaryPages(chunk)) {
        return new PageSelection(chunk, ranges, rows, firstRows, dictionary);
      }
      ranges.add(0, dictionary);
    }
    return new PageSelection(chunk, ranges, rows, firstRows, null);
  }

  /**
   * How many pages use the dictionary. Writers give it up once it is full, so these are usually the
   * first pages. But a page that has only nulls may be plain, and lie among them.
   */
  private static int dictionaryPages(ColumnChunkMetaData chunk) {
    EncodingStats pages = chunk.getEncodingStats();
    return pages == null
        ? Integer.MAX_VALUE
        : pages.getDataEncodings().stream()
            .filter(Encoding::usesDictionary)
            .mapToInt(pages::getNumDataPagesEncodedAs)
            .sum();
  }
}
