package dev.firn.writer.internal;

import dev.firn.feed.internal.Bytes;
import dev.firn.feed.internal.ColumnBounds;
import dev.firn.feed.internal.KeyEncoder;
import dev.firn.feed.internal.KeyList;
import dev.firn.feed.internal.ParquetRows;
import dev.firn.feed.internal.Zone;
import java.util.List;
import org.roaringbitmap.RoaringBitmap;

/** Keys in order, to tell from bounds alone which files and pages cannot hold any of them. */
final class WantedKeys {
  private final KeyEncoder encoder;
  private final KeyList keys;
  private final int[] sorted;
  private final Bytes lower = new Bytes();
  private final Bytes upper = new Bytes();

  WantedKeys(KeyEncoder encoder, KeyList keys, int[] sorted) {
    this.encoder = encoder;
    this.keys = keys;
    this.sorted = sorted;
  }

  boolean mayBeIn(LiveFile file) {
    return mayBeWithin(file.bounds(encoder.fields()));
  }

  /** The rows of the pages whose bounds hold a wanted key. */
  RoaringBitmap candidates(ParquetRows file) {
    RoaringBitmap rows = new RoaringBitmap();
    for (Zone zone : file.zones(encoder.fields())) {
      if (mayBeWithin(zone.bounds())) {
        rows.add((long) zone.first(), zone.end());
      }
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
