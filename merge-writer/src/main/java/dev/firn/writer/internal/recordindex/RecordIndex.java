package dev.firn.writer.internal.recordindex;

import dev.firn.catalog.concurrent.Overlap;
import dev.firn.catalog.concurrent.ReadAhead;
import dev.firn.columnar.keys.KeyList;
import dev.firn.writer.internal.files.LiveDataFile;
import dev.firn.writer.internal.files.WriteLayout;
import dev.firn.writer.spec.TableSpec;
import it.unimi.dsi.fastutil.ints.Int2ObjectMap;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.function.Function;
import java.util.function.Supplier;
import org.apache.iceberg.TableMetadata;
import org.apache.iceberg.io.FileIO;
import org.roaringbitmap.RoaringBitmap;

/**
 * Tells which data files may hold a key, for a writer with an empty disk. Where partitions do not
 * follow the key, bounds cannot tell, and every partition would have to be opened.
 *
 * <p>It is a few files in the lake, which a table property lists. Each <i>covers</i> some data
 * files: it has the hash of the key of every row in them, deleted or not, sorted by hash. So one
 * small read names the files for a key. A data file never changes, so that answer holds in any
 * snapshot, whoever has committed since. A data file that nothing covers is searched by its bounds,
 * and so are those of an index file that is missing, fails a checksum, or was made for another type
 * of key. The index can therefore cost requests, but never hide a row.
 *
 * <p>Maintenance writes it. Not thread-safe.
 */
public final class RecordIndex {
  /** So few files are opened for about what asking the index costs. */
  private static final int MIN_CANDIDATES = 4;

  private static final int[] NO_KEYS = {};

  private final Supplier<TableMetadata> table;
  private final Supplier<FileIO> io;
  private Map<IndexFileRef, IndexFile> files = Map.of();

  /**
   * @param table gives the table as it was last loaded
   */
  public RecordIndex(Supplier<TableMetadata> table, Supplier<FileIO> io) {
    this.table = table;
    this.io = io;
  }

  /** The text that lists a table's index files. It is empty if there are none. */
  public static String propertyOf(TableMetadata table) {
    return table.property(TableSpec.RECORD_INDEX, "");
  }

  public static List<String> locations(TableMetadata table) {
    return IndexFileRef.parse(propertyOf(table)).stream()
        .map(ref -> IndexFileRef.location(table, ref.id()))
        .toList();
  }

  /** The table's index files that can be read, and have keys as the layout does. */
  public List<IndexFile> usableFiles(WriteLayout layout) {
    TableMetadata current = table.get();
    Map<IndexFileRef, IndexFile> listed = new LinkedHashMap<>();
    for (IndexFileRef ref : IndexFileRef.parse(propertyOf(current))) {
      IndexFile known = files.get(ref);
      listed.put(
          ref,
          known != null ? known : new IndexFile(ref, IndexFileRef.location(current, ref.id()), io));
    }
    files = listed;
    Overlap.forEach(listed.values(), IndexFile::open);
    UUID keyType = IndexEntries.keyTypeOf(layout);
    return listed.values().stream().filter(file -> file.isUsableFor(keyType)).toList();
  }

  /**
   * Says for some of the candidates which keys each may hold. It knows nothing of the others.
   *
   * @param wantedIn gives the numbers of the wanted keys that some files' bounds allow. Each
   *     candidate's keys are returned in that order
   */
  public Map<LiveDataFile, int[]> keysByFile(
      WriteLayout layout,
      List<LiveDataFile> candidates,
      KeyList keys,
      Function<List<LiveDataFile>, int[]> wantedIn) {
    if (candidates.size() < MIN_CANDIDATES || propertyOf(table.get()).isEmpty()) {
      return Map.of();
    }
    Map<UUID, LiveDataFile> byId = new HashMap<>();
    candidates.forEach(file -> byId.put(IndexEntries.idOf(file.file()), file));
    List<Supplier<Map<LiveDataFile, int[]>>> searches = new ArrayList<>();
    for (IndexFile file : usableFiles(layout)) {
      Map<Integer, LiveDataFile> covered = new LinkedHashMap<>();
      for (int number = 0; number < file.dataFiles().size(); number++) {
        LiveDataFile candidate = byId.get(file.dataFiles().get(number));
        if (candidate != null) {
          covered.put(number, candidate);
        }
      }
      if (covered.size() > 1 && !file.hasCostEnough()) {
        searches.add(
            () -> search(file, covered, keys, wantedIn.apply(List.copyOf(covered.values()))));
      }
    }
    Map<LiveDataFile, int[]> known = new LinkedHashMap<>();
    long bytes = IndexFile.bytesToSearch(keys.size());
    try (ReadAhead<Map<LiveDataFile, int[]>> results =
        Overlap.readAhead(searches, search -> bytes, Supplier::get)) {
      results.forEachRemaining(known::putAll);
    }
    return known;
  }

  private static Map<LiveDataFile, int[]> search(
      IndexFile file, Map<Integer, LiveDataFile> covered, KeyList keys, int[] wanted) {
    Int2ObjectMap<RoaringBitmap> found = file.search(keys, wanted).orElse(null);
    if (found == null) {
      return Map.of();
    }
    Map<LiveDataFile, int[]> known = new LinkedHashMap<>();
    covered.forEach(
        (number, candidate) -> {
          RoaringBitmap positions = found.get(number.intValue());
          known.put(
              candidate,
              positions == null ? NO_KEYS : positions.stream().map(at -> wanted[at]).toArray());
        });
    return known;
  }
}
