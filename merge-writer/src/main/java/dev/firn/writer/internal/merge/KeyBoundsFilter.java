package dev.firn.writer.internal.merge;

import dev.firn.columnar.arrow.GrowableBytes;
import dev.firn.columnar.keys.ColumnBounds;
import dev.firn.columnar.keys.KeyEncoder;
import dev.firn.columnar.keys.KeyList;
import dev.firn.columnar.parquet.ParquetRowReader;
import dev.firn.columnar.parquet.RowRangeBounds;
import dev.firn.writer.internal.files.LiveDataFile;
import java.util.BitSet;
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

  /** The keys that the bounds of any of some files hold, in order. */
  int[] keysWithin(List<LiveDataFile> files) {
    BitSet within = new BitSet();
    for (LiveDataFile file : files) {
      encoder.encodeBounds(file.bounds(encoder.fields()), lower, upper);
      int from = keysBefore(lower, false);
      within.set(from, Math.max(from, keysBefore(upper, true)));
    }
    return within.stream().map(position -> sorted[position]).toArray();
  }

  private boolean mayBeWithin(List<ColumnBounds> bounds) {
    encoder.encodeBounds(bounds, lower, upper);
    int from = keysBefore(lower, false);
    return from < sorted.length && keys.comparePrefix(sorted[from], upper) <= 0;
  }

  /** How many keys are below a bound, with or without those that start with it. */
  private int keysBefore(GrowableBytes bound, boolean inclusive) {
    int from = 0;
    int to = sorted.length;
    while (from < to) {
      int middle = (from + to) >>> 1;
      int order = keys.comparePrefix(sorted[middle], bound);
      if (order < 0 || (order == 0 && inclusive)) {
        from = middle + 1;
      } else {
        to = middle;
      }
    }
    return from;
  }
}
