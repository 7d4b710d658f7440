package dev.firn.feed;

import dev.firn.catalog.table.FirnColumns;
import dev.firn.columnar.keys.BatchKeyEncoder;
import dev.firn.columnar.keys.KeyList;
import dev.firn.feed.RowDifference.FileRows;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.stream.Stream;
import org.apache.iceberg.types.Types.NestedField;
import org.roaringbitmap.RoaringBitmap;

/**
 * One of several parts of a commit's removed and added rows. Each process works out its own part,
 * and all come to the same division. Rows that may pair up are always in the same part.
 *
 * @param index from 0 to before {@code count}
 */
record DifferenceSlice(int index, int count) {
  /** Every slice by key reads all the keys, so more of them would add more work than they share. */
  private static final int MAX_KEY_SLICES = 16;

  private static final int SAMPLES_PER_SLICE = 16;

  /** This slice's rows among all of a commit. */
  List<FileRows> select(List<FileRows> all, FeedColumns columns, FileRowsReader reader) {
    if (count == 1) {
      return all;
    }
    List<FileRows> ordered =
        all.stream().sorted(Comparator.comparing(part -> part.file().location())).toList();
    if (!RowDifference.removesAndAdds(all)) {
      return byPosition(ordered);
    }
    // Without a key, finding a row's slice would take all its columns.
    int slices = columns.keyed() ? Math.min(count, MAX_KEY_SLICES) : 1;
    if (index >= slices) {
      return List.of();
    }
    return slices == 1 ? all : new DifferenceSlice(index, slices).byKey(ordered, columns, reader);
  }

  private List<FileRows> byPosition(List<FileRows> parts) {
    long total = rows(parts);
    long from = total * index / count;
    long to = total * (index + 1) / count;
    List<FileRows> mine = new ArrayList<>();
    for (FileRows part : parts) {
      RoaringBitmap positions = part.positions();
      int size = positions.getCardinality();
      if (Math.max(from, 0) < Math.min(to, size)) {
        long first = positions.select((int) Math.max(from, 0));
        long last = positions.select((int) Math.min(to, size) - 1);
        mine.add(part.at(positions.selectRange(first, last + 1)));
      }
      from -= size;
      to -= size;
    }
    return mine;
  }

  /** Takes a range of keys. Files are sorted by key, so the slices read different pages. */
  private List<FileRows> byKey(List<FileRows> parts, FeedColumns columns, FileRowsReader reader) {
    NestedField rescued = columns.table().asStruct().field(FirnColumns.RESCUED);
    List<NestedField> fields =
        Stream.concat(columns.key().stream(), Stream.ofNullable(rescued)).distinct().toList();
    BatchKeyEncoder encoder = new BatchKeyEncoder(fields, columns.key());
    KeyList samples = new KeyList();
    reader.read(
        sample(parts),
        fields,
        part -> (vectors, positions, rows) -> encoder.encodeAll(vectors, rows, samples));
    int[] order = samples.sortedOrder();
    if (order.length == 0) {
      return index == 0 ? parts : List.of();
    }
    int lower = index == 0 ? -1 : order[order.length * index / count];
    int upper = index == count - 1 ? -1 : order[order.length * (index + 1) / count];

    List<FileRows> mine = RowDifference.withoutRows(parts);
    KeyList keys = new KeyList();
    reader.read(
        parts,
        fields,
        part ->
            (vectors, positions, rows) -> {
              keys.clear();
              encoder.encodeAll(vectors, rows, keys);
              for (int row = 0; row < rows; row++) {
                if ((lower < 0 || keys.compare(row, samples, lower) >= 0)
                    && (upper < 0 || keys.compare(row, samples, upper) < 0)) {
                  mine.get(part).positions().add(positions[row]);
                }
              }
            });
    return mine.stream().filter(part -> !part.positions().isEmpty()).toList();
  }

  /** Rows at even distances. */
  private List<FileRows> sample(List<FileRows> parts) {
    long distance = Math.max(1, rows(parts) / ((long) SAMPLES_PER_SLICE * count));
    List<FileRows> sampled = RowDifference.withoutRows(parts);
    long next = 0;
    for (int part = 0; part < parts.size(); part++) {
      RoaringBitmap positions = parts.get(part).positions();
      for (; next < positions.getLongCardinality(); next += distance) {
        sampled.get(part).positions().add(positions.select((int) next));
      }
      next -= positions.getLongCardinality();
    }
    return sampled;
  }

  private static long rows(List<FileRows> parts) {
    return parts.stream().mapToLong(part -> part.positions().getLongCardinality()).sum();
  }
}
