package dev.firn.writer.internal.merge;

import dev.firn.columnar.arrow.GrowableBytes;
import dev.firn.columnar.keys.ColumnBounds;
import dev.firn.columnar.keys.KeyEncoder;
import dev.firn.columnar.keys.KeyList;
import dev.firn.columnar.parquet.ParquetRowReader;
import dev.firn.columnar.parquet.RowRangeBounds;
import dev.firn.writer.internal.files.LiveDataFile;
import java.util.List;
import org.roaringbitmap.RoaringBitmap;

/** Keys in order, to tell from bounds alone which files and pages cannot hold any of them. */
final class KeyBoundsFilter {
  private final KeyEncoder encoder;
  private final KeyList keys;
  private final int[] sorted;
  private final GrowableBytes lower = new GrowableBytes();
  private final GrowableBytes upper = new GrowableBytes();

  KeyBoundsFilter(KeyEncoder encoder, KeyList keys, int[] sorted) {
    this.encoder = encoder;
    this.keys = keys;
    this.sorted = sorted;
  }

  boolean mayBeIn(LiveDataFile file) {
    return mayBeWithin(file.bounds(encoder.fields()));
  }

  /** The rows of the pages whose bounds hold a wanted key. */
  RoaringBitmap candidates(ParquetRowReader file) {
    RoaringBitmap rows = new RoaringBitmap();
    for (RowRangeBounds range : file.rowRangeBounds(encoder.fields(), this::mayBeWithin)) {
      rows.add((long) range.first(), range.end());
    }
    return rows;
  }

  private boolean mayBeWithin(List<ColumnBounds> bounds) {
    encoder.encodeBounds(bounds, lower, upper);
    int from = 0;
    int to = sorted.length;
    while (from < to) {
      int middle = (from + to) >>> 1;
      if (keys.comparePrefix(sorted[middle], lower) < 0) {
        from = middle + 1;
      } else {
        to = middle;
      }
    }
    return from < sorted.length && keys.comparePrefix(sorted[from], upper) <= 0;
  }
}
