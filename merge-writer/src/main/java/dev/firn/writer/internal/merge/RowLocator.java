package dev.firn.writer.internal.merge;

import static java.util.Objects.requireNonNull;
import static java.util.stream.Collectors.joining;

import dev.firn.catalog.concurrent.Overlap;
import dev.firn.catalog.failure.Failures;
import dev.firn.columnar.keys.KeyList;
import dev.firn.columnar.parquet.ParquetRowReader;
import dev.firn.writer.index.KeyIndex;
import dev.firn.writer.index.KeyIndex.IndexedFile;
import dev.firn.writer.internal.files.LiveDataFile;
import dev.firn.writer.internal.files.MergeContext;
import dev.firn.writer.internal.files.TableFiles;
import dev.firn.writer.internal.recordindex.RecordIndex;
import it.unimi.dsi.fastutil.ints.IntArrayList;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Function;
import java.util.function.Predicate;
import java.util.stream.IntStream;
import org.apache.iceberg.DataFile;
import org.jspecify.annotations.Nullable;
import org.roaringbitmap.RoaringBitmap;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Finds the rows that have given keys: in the key index, which it fills from files as needed.
 * Bounds, partitions and the {@link RecordIndex} tell which files.
 */
public final class RowLocator implements AutoCloseable {
  private static final Logger LOG = LoggerFactory.getLogger(RowLocator.class);

  /**
   * Files are opened twice, so that the index can grow in one step in between. With no more than
   * this many at a time, the second time finds their footers in the cache.
   */
  private static final int FILES_PER_STEP = 128;

  private static final int MIN_FILES_PER_SEARCH = 16;

  /** The files to search at once, and those to search only for as long as keys are missing. */
  private record Search(Predicate<DataFile> first, Predicate<DataFile> then) {}

  /** Rows of a file that the index is about to cover, and those of them that are not deleted. */
  private record Pages(
      LiveDataFile file, IndexedFile indexed, RoaringBitmap rows, RoaringBitmap live) {}

  /** Where each key's row is, by key number. A key with no row has no file. */
  public static final class RowLocations {
    private final @Nullable LiveDataFile[] files;
    private final int[] rows;

    RowLocations(int keys) {
      files = new LiveDataFile[keys];
      rows = new int[keys];
    }

    void set(int key, LiveDataFile file, int row) {
      files[key] = file;
      rows[key] = row;
    }

    /** Marks each located row as deleted in its file. */
    public void deleteRows() {
      for (int key = 0; key < rows.length; key++) {
        LiveDataFile file = files[key];
        if (file != null) {
          file.delete(rows[key]);
        }
      }
    }

    int size() {
      return rows.length;
    }

    void forget(int key) {
      files[key] = null;
    }

    @Nullable LiveDataFile file(int key) {
      return files[key];
    }

    int row(int key) {
      return rows[key];
    }
  }

  private final Path folder;
  private final RecordIndex recordIndex;
  private @Nullable KeyIndex index;

  public RowLocator(Path folder, RecordIndex recordIndex) {
    this.folder = folder;
    this.recordIndex = recordIndex;
  }

  public RecordIndex recordIndex() {
    return recordIndex;
  }

  /** Finds the rows of keys that are in key order. */
  public RowLocations locate(MergeContext work, KeyList keys) {
    return locate(work, keys, IntStream.range(0, keys.size()).toArray());
  }

  public RowLocations locate(MergeContext work, KeyList keys, int[] sorted) {
    return locate(work, keys, sorted, new Search(file -> true, file -> false));
  }

  /** Finds the rows of some changes' keys, which are numbered in key order. */
  public RowLocations locate(MergeContext work, ChangeLog log) {
    KeyList keys = new KeyList();
    log.numberKeys(work.layout(), keys);
    int[] sorted = IntStream.range(0, keys.size()).toArray();
    return locate(work, keys, sorted, new PartitionHints(work.layout(), log));
  }

  /** Opens the files of other partitions only for the keys that are not in the likely ones. */
  RowLocations locate(MergeContext work, KeyList keys, int[] sorted, PartitionHints hints) {
    return locate(
        work,
        keys,
        sorted,
        new Search(hints::isLikely, file -> !hints.isLikely(file) && hints.isPossible(file)));
  }

  private RowLocations locate(MergeContext work, KeyList keys, int[] sorted, Search search) {
    try {
      KeyIndex open = index(work);
      try {
        return locate(work, open, keys, sorted, search);
      } catch (KeyIndex.DamagedException e) {
        clear(open, e);
        return locate(work, open, keys, sorted, search);
      }
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  /** Records that the keys' old rows are deleted, and where their new rows are, in new files. */
  void recordMoves(MergeContext work, KeyList keys, RowLocations old, RowLocations fresh) {
    try {
      recordMoves(index(work), keys, old, fresh);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  private static void recordMoves(KeyIndex open, KeyList keys, RowLocations old, RowLocations fresh)
      throws IOException {
    Map<LiveDataFile, IndexedFile> written = new HashMap<>();
    Set<LiveDataFile> touched = new HashSet<>();
    Function<LiveDataFile, IndexedFile> indexed = file -> open.file(file.location(), null);
    IntArrayList changed = new IntArrayList(keys.size());
    long[] locations = new long[keys.size()];
    int added = 0;
    for (int key = 0; key < keys.size(); key++) {
      LiveDataFile from = old.file(key);
      LiveDataFile to = fresh.file(key);
      if (from != null && !touched.contains(from)) {
        touched.add(from);
        open.markUncommitted(indexed.apply(from));
      }
      if (from != null || to != null) {
        locations[changed.size()] =
            to == null
                ? KeyIndex.REMOVED
                : KeyIndex.rowAddress(written.computeIfAbsent(to, indexed), fresh.row(key));
        changed.add(key);
        added += from == null ? 1 : 0;
      }
    }
    try {
      open.reserve(added);
      open.put(keys, changed.toIntArray(), locations);
      written.forEach((file, known) -> known.covered().add(0L, file.file().recordCount()));
    } catch (KeyIndex.DamagedException e) {
      clear(open, e);
    }
  }

  /** Forgets the files that are gone or differ, after a change made other than through here. */
  public void reconcile(TableFiles files) {
    if (index != null) {
      index.reconcile(files::deletesFingerprint);
    }
  }

  public void committed(TableFiles files) {
    if (index != null) {
      index.committed(files::deletesFingerprint);
    }
  }

  @Override
  public void close() {
    try {
      if (index != null) {
        index.close();
      }
    } catch (IOException e) {
      LOG.warn("Could not save the key index in {}: {}", folder, Failures.describe(e));
    }
    index = null;
  }

  private KeyIndex index(MergeContext work) throws IOException {
    if (index == null) {
      String keyType =
          work.layout().keyEncoder().fields().stream()
              .map(field -> field.fieldId() + (field.isOptional() ? "?" : "!") + field.type())
              .collect(joining(" "));
      index = KeyIndex.open(folder, keyType);
      index.reconcile(work.files()::deletesFingerprint);
    }
    return index;
  }

  private RowLocations locate(
      MergeContext work, KeyIndex index, KeyList keys, int[] sorted, Search search)
      throws IOException {
    RowLocations locations = new RowLocations(keys.size());
    int[] missed = find(work, index, keys, sorted, locations);
    if (missed.length == 0) {
      return locations;
    }
    List<LiveDataFile> likely = candidates(work, index, keys, missed, search.first);
    Map<LiveDataFile, int[]> first = takeCovered(work, likely, keys, missed);
    first.putAll(withKeys(likely, missed));
    if (indexPages(work, index, first, keys)) {
      missed = find(work, index, keys, missed, locations);
    }
    if (missed.length == 0) {
      return locations;
    }
    List<LiveDataFile> others = candidates(work, index, keys, missed, search.then);
    if (indexPages(work, index, takeCovered(work, others, keys, missed), keys)) {
      missed = find(work, index, keys, missed, locations);
    }
    // A key is likeliest in the file with the most rows. Steps grow, so that a key that is nowhere
    // costs few rounds of requests.
    others.sort(Comparator.comparingLong(LiveDataFile::liveRowCount).reversed());
    int from = 0;
    while (from < others.size() && missed.length > 0) {
      int step = Math.max(Math.max(MIN_FILES_PER_SEARCH, from / 2), missed.length);
      int to = from + Math.min(step, others.size() - from);
      if (indexPages(work, index, withKeys(others.subList(from, to), missed), keys)) {
        missed = find(work, index, keys, missed, locations);
      }
      from = to;
    }
    return locations;
  }

  /**
   * Takes the files that the record index covers out of a list, and returns the keys that each may
   * hold.
   */
  private Map<LiveDataFile, int[]> takeCovered(
      MergeContext work, List<LiveDataFile> files, KeyList keys, int[] wanted) {
    Map<LiveDataFile, int[]> covered =
        recordIndex.keysByFile(
            work.layout(), files, keys, some -> filter(work, keys, wanted).keysWithin(some));
    files.removeIf(covered::containsKey);
    return new LinkedHashMap<>(covered);
  }

  private static Map<LiveDataFile, int[]> withKeys(List<LiveDataFile> files, int[] wanted) {
    Map<LiveDataFile, int[]> searched = new LinkedHashMap<>();
    files.forEach(file -> searched.put(file, wanted));
    return searched;
  }

  /** Each thread needs one of its own. */
  private static KeyBoundsFilter filter(MergeContext work, KeyList keys, int[] wanted) {
    return new KeyBoundsFilter(work.layout().keyEncoder(), keys, wanted);
  }

  /** Fills in the locations that the index knows, and returns the other keys. */
  private static int[] find(
      MergeContext work, KeyIndex index, KeyList keys, int[] wanted, RowLocations locations) {
    long[] found = index.find(keys, wanted);
    IntArrayList missed = new IntArrayList();
    for (int i = 0; i < wanted.length; i++) {
      if (found[i] == KeyIndex.ABSENT) {
        missed.add(wanted[i]);
      } else {
        LiveDataFile file = work.files().get(index.fileAt(found[i]).location());
        locations.set(wanted[i], file, KeyIndex.rowAt(found[i]));
      }
    }
    return missed.toIntArray();
  }

  /** The files that are not wholly indexed, and whose bounds hold a wanted key. */
  private static List<LiveDataFile> candidates(
      MergeContext work, KeyIndex index, KeyList keys, int[] wanted, Predicate<DataFile> searched) {
    KeyBoundsFilter filter = filter(work, keys, wanted);
    List<LiveDataFile> files = new ArrayList<>();
    for (LiveDataFile file : work.files().live()) {
      if (indexed(index, file).covered().getLongCardinality() < file.file().recordCount()
          && filter.mayBeIn(file)
          && searched.test(file.file())) {
        files.add(file);
      }
    }
    return files;
  }

  private static IndexedFile indexed(KeyIndex index, LiveDataFile file) {
    return index.file(file.location(), file.deletesFingerprint());
  }

  /**
   * Indexes every page of some files that may hold a key that is wanted of that file, and says
   * whether any was not indexed before.
   */
  private static boolean indexPages(
      MergeContext work, KeyIndex index, Map<LiveDataFile, int[]> wanted, KeyList keys)
      throws IOException {
    Function<LiveDataFile, KeyBoundsFilter> filters =
        file -> filter(work, keys, requireNonNull(wanted.get(file)));
    List<Map.Entry<LiveDataFile, IndexedFile>> files =
        wanted.keySet().stream()
            .filter(file -> filters.apply(file).mayBeIn(file))
            .map(file -> Map.entry(file, indexed(index, file)))
            .toList();
    boolean any = false;
    for (int from = 0; from < files.size(); from += FILES_PER_STEP) {
      List<Pages> pending =
          Overlap.map(
                  files.subList(from, Math.min(files.size(), from + FILES_PER_STEP)),
                  file ->
                      uncoveredPages(
                          work, file.getKey(), file.getValue(), filters.apply(file.getKey())))
              .stream()
              .filter(pages -> !pages.rows.isEmpty())
              .toList();
      index.reserve(pending.stream().mapToLong(pages -> pages.live.getLongCardinality()).sum());
      Overlap.forEach(pending, RowLocator::keyBytes, pages -> cover(work, index, pages));
      any |= !pending.isEmpty();
    }
    return any;
  }

  private static Pages uncoveredPages(
      MergeContext work, LiveDataFile file, IndexedFile indexed, KeyBoundsFilter wanted) {
    long all = file.file().recordCount();
    RoaringBitmap rows;
    // Once half of a file is indexed, the rest is read at once, so that lookups soon stop opening
    // the file.
    if (2 * indexed.covered().getLongCardinality() > all) {
      rows = RoaringBitmap.bitmapOfRange(0, all);
    } else {
      try (ParquetRowReader parquet = work.open(file)) {
        rows = wanted.candidates(parquet);
      }
    }
    rows.andNot(indexed.covered());
    return new Pages(
        file,
        indexed,
        rows,
        rows.isEmpty() ? rows : RoaringBitmap.andNot(rows, work.deletedRows(file)));
  }

  /** About how much of a file is in memory while its keys are read, a row group at a time. */
  private static long keyBytes(Pages pages) {
    DataFile file = pages.file.file();
    int groups = file.splitOffsets() == null ? 1 : Math.max(1, file.splitOffsets().size());
    double share = (double) pages.rows.getLongCardinality() / file.recordCount();
    return (long) (file.fileSizeInBytes() * Math.min(share, 1.0 / groups));
  }

  /** Several threads read, and take turns at the index. */
  private static void cover(MergeContext work, KeyIndex index, Pages pages) {
    try (ParquetRowReader parquet = work.open(pages.file)) {
      work.readKeys(
          parquet,
          pages.live,
          (keys, rows) -> {
            synchronized (index) {
              putAll(index, pages.indexed, keys, rows);
            }
          });
    }
    pages.indexed.covered().or(pages.rows);
  }

  private static void putAll(KeyIndex index, IndexedFile file, KeyList keys, int[] rows) {
    try {
      long[] addresses = new long[keys.size()];
      Arrays.setAll(addresses, i -> KeyIndex.rowAddress(file, rows[i]));
      index.put(keys, IntStream.range(0, keys.size()).toArray(), addresses);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  private static void clear(KeyIndex index, KeyIndex.DamagedException damage) throws IOException {
    LOG.warn("The key index {}; it will be filled again from the lake.", damage.getMessage());
    index.clear();
  }
}
