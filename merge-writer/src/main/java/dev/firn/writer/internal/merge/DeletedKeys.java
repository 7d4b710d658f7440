package dev.firn.writer.internal.merge;

import static java.util.Objects.requireNonNull;

import dev.firn.columnar.arrow.GrowableBytes;
import dev.firn.columnar.arrow.VectorValues;
import dev.firn.columnar.keys.KeyList;
import dev.firn.columnar.keys.KeySet;
import dev.firn.columnar.parquet.ParquetRowReader;
import dev.firn.writer.internal.files.FileRewrite;
import dev.firn.writer.internal.files.LiveDataFile;
import dev.firn.writer.internal.files.MergeContext;
import dev.firn.writer.internal.files.WriteLayout;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.List;
import java.util.Set;
import java.util.function.IntFunction;
import java.util.function.ObjIntConsumer;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.IntStream;
import org.apache.arrow.vector.FieldVector;
import org.apache.iceberg.DataFile;
import org.apache.parquet.column.values.bloomfilter.BlockSplitBloomFilter;
import org.apache.parquet.column.values.bloomfilter.BloomFilter;
import org.jspecify.annotations.Nullable;
import org.roaringbitmap.RoaringBitmap;

/**
 * The keys that a table with versions has lately deleted, as the next commit will leave them: files
 * of the key and the version, in key order, which {@code DeletedKeysBranch} keeps in the table.
 *
 * <p>Nothing is ever deleted from a file. A key may be in several, and its newest version counts; a
 * key that has a row again is simply not looked up. A file's name has the time of its last delete,
 * and the file goes whole when that has left the window. So that none outstays the window by more
 * than an eighth, files merge only within the same eighth. The newest files merge with an older one
 * only if that is at most twice their size, which leaves few files and rewrites a key few times.
 */
public final class DeletedKeys {
  private static final int WINDOW_SLICES = 8;
  private static final long MIN_ROWS = 4096;
  private static final long MAX_MERGED_ROWS = 1 << 20;
  private static final Pattern TIME = Pattern.compile("-deleted-(\\d+)\\.parquet$");

  private final long windowMillis;
  private final Path spillFolder;

  /** The oldest first. */
  private final List<KeyFile> parts = new ArrayList<>();

  private static final class KeyFile {
    private final LiveDataFile file;
    private final long millis;
    private long rowsRead;

    /** Whether other writers read it too, so that none may merge it. */
    private boolean shared;

    /** Made once lookups have cost as much as making it, so that a short run never does. */
    private @Nullable BloomFilter filter;

    KeyFile(DataFile data) {
      Matcher time = TIME.matcher(data.location());
      this.file = LiveDataFile.uncommitted(data);
      this.millis = time.find() ? Long.parseLong(time.group(1)) : 0;
    }

    long rows() {
      return file.file().recordCount();
    }
  }

  public DeletedKeys(List<DataFile> stored, Duration window, Path spillFolder) {
    this.windowMillis = window.toMillis();
    this.spillFolder = spillFolder;
    applyChanges(stored, Set.of());
  }

  /** Passes each remembered version of the wanted keys, with the key's number. */
  void find(MergeContext table, KeySet keys, int[] wanted, ObjIntConsumer<Object> receiver) {
    expire();
    MergeContext work = keyContext(table, "");
    KeyList list = keys.keys();
    long[] hashes = Arrays.stream(wanted).mapToLong(key -> hash(list, key)).toArray();
    for (KeyFile part : parts) {
      BloomFilter filter = filter(work, part);
      int[] likely =
          IntStream.range(0, wanted.length)
              .filter(i -> filter == null || filter.findHash(hashes[i]))
              .map(i -> wanted[i])
              .toArray();
      KeyBoundsFilter sought = new KeyBoundsFilter(work.layout().keyEncoder(), list, likely);
      if (sought.mayBeIn(part.file)) {
        try (ParquetRowReader parquet = work.open(part.file)) {
          RoaringBitmap candidates = sought.candidates(parquet);
          part.rowsRead += candidates.getLongCardinality();
          read(work, parquet, candidates, keys, receiver);
        }
      }
    }
  }

  /** Remembers the keys of some rows of a log, which are in key order. */
  void add(MergeContext table, ChangeLog log, int[] rows, IntFunction<Object> versions) {
    if (rows.length == 0) {
      return;
    }
    MergeContext work = keyContext(table, suffix(System.currentTimeMillis()));
    KeyFileWriter.write(work, table.layout(), log, rows, versions)
        .forEach(file -> parts.add(new KeyFile(file)));
    mergeNewestFiles(table);
  }

  /** Adds and removes files, as another writer of the job has done. */
  public void applyChanges(List<DataFile> added, Set<String> removed) {
    added.forEach(file -> parts.add(new KeyFile(file)));
    parts.removeIf(part -> removed.contains(part.file.location()));
    parts.sort(Comparator.comparingLong(part -> part.millis));
  }

  /** Leaves the present files as they are from now on, since other writers have them too. */
  public void markShared() {
    parts.forEach(part -> part.shared = true);
  }

  public void clear() {
    parts.clear();
  }

  /** The files that are still in the window. */
  public List<DataFile> files() {
    expire();
    return parts.stream().map(part -> part.file.file()).toList();
  }

  /** When the last of the files leaves the window. */
  public long untilMillis() {
    return parts.stream().mapToLong(part -> part.millis).max().orElse(0) + windowMillis;
  }

  private void expire() {
    long now = System.currentTimeMillis();
    parts.removeIf(part -> now - part.millis > windowMillis);
  }

  private void mergeNewestFiles(MergeContext table) {
    int first = parts.size() - 1;
    KeyFile last = parts.get(first);
    long slice = Math.max(1, windowMillis / WINDOW_SLICES);
    for (long rows = last.rows(); first > 0; rows += parts.get(--first).rows()) {
      KeyFile before = parts.get(first - 1);
      if (before.shared
          || before.millis / slice != last.millis / slice
          || before.rows() > Math.max(MIN_ROWS, 2 * rows)
          || before.rows() + rows > MAX_MERGED_ROWS) {
        break;
      }
    }
    List<KeyFile> merged = parts.subList(first, parts.size());
    if (merged.size() > 1) {
      MergeContext work =
          keyContext(
              table, suffix(merged.stream().mapToLong(part -> part.millis).max().orElseThrow()));
      List<DataFile> written =
          FileRewrite.now(work, merged.stream().map(part -> part.file).toList(), spillFolder);
      merged.clear();
      written.forEach(file -> parts.add(new KeyFile(file)));
    }
  }

  private static void read(
      MergeContext work,
      ParquetRowReader parquet,
      RoaringBitmap rows,
      KeySet keys,
      ObjIntConsumer<Object> receiver) {
    WriteLayout layout = work.layout();
    GrowableBytes bytes = new GrowableBytes();
    parquet.read(
        layout.schema().columns(),
        rows,
        work.allocator(),
        (vectors, positions, count) -> {
          FieldVector rescued = layout.storesRescued() ? vectors.get(layout.rescuedColumn()) : null;
          FieldVector versions = vectors.get(layout.keyEncoder().fields().size());
          for (int row = 0; row < count; row++) {
            bytes.truncate(0);
            layout.keyEncoder().encode(vectors, rescued, row, bytes);
            int key = keys.find(bytes.array(), 0, bytes.size());
            if (key >= 0) {
              receiver.accept(requireNonNull(VectorValues.get(versions, row)), key);
            }
          }
        });
  }

  private static @Nullable BloomFilter filter(MergeContext work, KeyFile part) {
    if (part.filter == null && part.rowsRead >= part.rows()) {
      BloomFilter filter = new BlockSplitBloomFilter((int) (2 * part.rows()), Integer.MAX_VALUE);
      work.readKeys(
          part.file.file(),
          keys ->
              IntStream.range(0, keys.size()).forEach(key -> filter.insertHash(hash(keys, key))));
      part.filter = filter;
    }
    return part.filter;
  }

  private static long hash(KeyList keys, int key) {
    return KeySet.hash(keys.array(), keys.offset(key), keys.length(key));
  }

  /** The part of a file's name that a file with the same deletes must have too. */
  public static String suffixOf(DataFile file) {
    return suffix(new KeyFile(file).millis);
  }

  private static String suffix(long millis) {
    return "-deleted-" + millis;
  }

  private static MergeContext keyContext(MergeContext table, String suffix) {
    return table.withLayout(table.layout().keyAndVersionLayout(), suffix);
  }
}
