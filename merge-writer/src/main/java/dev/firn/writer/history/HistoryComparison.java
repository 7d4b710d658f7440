package dev.firn.writer.history;

import static java.util.Objects.requireNonNull;

import dev.firn.columnar.arrow.VectorValues;
import dev.firn.columnar.batch.ChangeBatch;
import dev.firn.columnar.deletes.SnapshotFileDiffer;
import dev.firn.columnar.keys.KeyEncoder;
import dev.firn.columnar.keys.KeyList;
import dev.firn.columnar.keys.MultisetDifference;
import dev.firn.columnar.parquet.ParquetRowReader;
import dev.firn.writer.history.HistoryMapping.ColumnSource;
import dev.firn.writer.internal.files.LiveDataFile;
import dev.firn.writer.internal.files.MergeContext;
import dev.firn.writer.internal.files.TableFiles;
import dev.firn.writer.internal.files.WriteLayout;
import dev.firn.writer.internal.merge.HistoryColumns;
import dev.firn.writer.internal.merge.HistoryMerge;
import dev.firn.writer.internal.merge.RowLocator;
import dev.firn.writer.spec.TableSpec;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.BiPredicate;
import java.util.stream.Stream;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.vector.FieldVector;
import org.apache.iceberg.DataFile;
import org.apache.iceberg.HasTableOperations;
import org.apache.iceberg.Snapshot;
import org.apache.iceberg.Table;
import org.apache.iceberg.exceptions.NotFoundException;
import org.apache.iceberg.io.FileIO;
import org.apache.iceberg.types.Types.NestedField;
import org.jspecify.annotations.Nullable;
import org.roaringbitmap.RoaringBitmap;

/**
 * Makes a history's current versions equal to its table's rows. Whole rows are compared, so it does
 * not matter how the table came to differ, or whether it has a key. A version that no row equals
 * ends, and a row that no version equals begins one.
 */
final class HistoryComparison {
  /** Looking a row up by its key costs about as much as reading this many. */
  private static final int LOOKUP_COST = 4;

  /** Rows of one file, and those of them that have no equal on the other side. */
  private record FileRows(DataFile file, RoaringBitmap rows, RoaringBitmap differing) {
    FileRows(DataFile file, RoaringBitmap rows) {
      this(file, rows, new RoaringBitmap());
    }
  }

  private final MergeContext work;
  private final HistoryColumns columns;
  private final Table table;
  private final WriteLayout tableLayout;
  private final Map<Integer, ColumnSource> sources;
  private final Path folder;
  private final Runnable heartbeat;
  private final List<FileRows> versions = new ArrayList<>();
  private final List<FileRows> rows = new ArrayList<>();

  /**
   * @param sources how to read the table's columns, by the ids of the history's fields
   */
  HistoryComparison(
      MergeContext work,
      Table table,
      Map<Integer, ColumnSource> sources,
      Path folder,
      Runnable heartbeat) {
    this.work = work;
    this.columns = HistoryColumns.of(work.layout());
    this.table = table;
    this.tableLayout =
        new WriteLayout(((HasTableOperations) table).operations().current(), TableSpec.of(table));
    this.sources = sources;
    this.folder = folder;
    this.heartbeat = heartbeat;
  }

  /** Whether a file of a history table may have current versions. */
  static boolean mayBeCurrent(DataFile file) {
    return file.partition().size() != 1 || file.partition().get(0, Object.class) == null;
  }

  /**
   * Records the differences, and says whether there were any.
   *
   * @param equalAt a snapshot of the table, since which the history can differ only in the keys of
   *     the rows that have changed
   * @param changesSince the history's commit of changes since then, if it has one
   */
  boolean run(
      RowLocator locator,
      @Nullable Snapshot equalAt,
      HistoryState.@Nullable Undo changesSince,
      long micros) {
    Map<LiveDataFile, RoaringBitmap> found = new LinkedHashMap<>();
    if (changesSince != null) {
      // A row that the table has gained and lost again shows in none of its files.
      for (LiveDataFile file : work.onFiles(HistoryComparison::mayBeCurrent).files().live()) {
        if (file.sequence() > changesSince.sequence()) {
          found.put(file, after(work, file, columns.validFrom(), changesSince.micros()));
        }
      }
    }

    List<LiveDataFile> files = TableFiles.of(table).live();
    long size = files.stream().mapToLong(LiveDataFile::liveRowCount).sum();
    if (equalAt == null
        || work.layout().isKeyless()
        || !selectChanged(locator, equalAt, size, found)) {
      selectAll(files);
    }
    compare();

    VersionCopier ending = VersionCopier.within(work, heartbeat);
    for (FileRows part : versions) {
      ending.copy(part.file, part.differing, time(columns.validTo(), columns.toExact(), micros));
      LiveDataFile file = work.files().get(part.file.location());
      part.differing.forEach((int row) -> file.delete(row));
    }
    VersionCopier beginning =
        new VersionCopier(
            work, table.io(), sources, VersionCopier.rescuedField(tableLayout), heartbeat);
    for (FileRows part : rows) {
      beginning.copy(
          part.file, part.differing, time(columns.validFrom(), columns.fromExact(), micros));
    }
    return Stream.concat(versions.stream(), rows.stream())
        .anyMatch(part -> !part.differing.isEmpty());
  }

  private static Map<Integer, Optional<Object>> time(int column, int exactColumn, long micros) {
    return Map.of(column, Optional.of(micros), exactColumn, Optional.of(false));
  }

  private void selectAll(List<LiveDataFile> tableFiles) {
    for (LiveDataFile file : tableFiles) {
      addRows(file.file(), file.liveRowPositions(table.io(), work.allocator()));
    }
    NestedField validTo = work.layout().fields().get(columns.validTo());
    for (LiveDataFile file : work.onFiles(HistoryComparison::mayBeCurrent).files().live()) {
      RoaringBitmap current =
          filter(work.io(), file.file(), work.liveRows(file), validTo, FieldVector::isNull);
      versions.add(new FileRows(file.file(), current));
    }
  }

  /** Selects the changed rows and the versions of their keys, unless they are too many. */
  private boolean selectChanged(
      RowLocator locator, Snapshot since, long tableRows, Map<LiveDataFile, RoaringBitmap> found) {
    Map<DataFile, RoaringBitmap> changed = new LinkedHashMap<>();
    Map<DataFile, RoaringBitmap> added = new LinkedHashMap<>();
    try {
      SnapshotFileDiffer differ = new SnapshotFileDiffer(table);
      differ.moveTo(since);
      long count = 0;
      for (SnapshotFileDiffer.ChangedFile file : differ.moveTo(table.currentSnapshot())) {
        RoaringBitmap before = file.liveBefore(table.io(), work.allocator());
        RoaringBitmap after = file.liveAfter(table.io(), work.allocator());
        changed.put(file.file(), RoaringBitmap.xor(before, after));
        added.put(file.file(), RoaringBitmap.andNot(after, before));
        count += RoaringBitmap.xorCardinality(before, after);
        if (count * LOOKUP_COST >= tableRows) {
          return false;
        }
      }
      changed.forEach((file, positions) -> locateVersions(locator, file, positions, found));
    } catch (NotFoundException expired) {
      return false;
    }
    added.forEach(this::addRows);
    found.forEach((file, positions) -> versions.add(new FileRows(file.file(), positions)));
    return true;
  }

  private void locateVersions(
      RowLocator locator,
      DataFile file,
      RoaringBitmap positions,
      Map<LiveDataFile, RoaringBitmap> found) {
    WriteLayout layout = work.layout();
    int[] key =
        Arrays.stream(layout.keyColumns()).filter(column -> column != columns.validTo()).toArray();
    List<NestedField> fields = new ArrayList<>();
    for (int column : key) {
      fields.add(requireNonNull(sources.get(layout.fields().get(column).fieldId())).field());
    }
    fields.add(VersionCopier.rescuedField(tableLayout));
    try (ParquetRowReader parquet = ParquetRowReader.open(table.io(), file)) {
      parquet.read(
          fields,
          positions,
          work.allocator(),
          (vectors, unused, count) -> {
            heartbeat.run();
            try (ChangeBatch keys = new ChangeBatch(layout.fields(), work.allocator())) {
              for (int row = 0; row < count; row++) {
                for (int i = 0; i < key.length; i++) {
                  VectorValues.copy(vectors.get(i), row, keys.vector(key[i]), row);
                  String name = fields.get(i).name();
                  String text = VectorValues.rescuedText(vectors.get(key.length), row, name);
                  if (text != null) {
                    keys.rescue(key[i], text);
                  }
                }
                keys.endRow(ChangeBatch.Operation.DELETE);
              }
              keys.seal();
              HistoryMerge.locateCurrent(
                  work,
                  locator,
                  keys,
                  (holder, row) ->
                      found.computeIfAbsent(holder, none -> new RoaringBitmap()).add(row));
            }
          });
    }
  }

  /** A row that is deleted softly has no current version. */
  private void addRows(DataFile file, RoaringBitmap live) {
    NestedField deleted = table.schema().asStruct().field(TableSpec.DELETED);
    rows.add(
        new FileRows(
            file,
            deleted == null
                ? live
                : filter(
                    table.io(),
                    file,
                    live,
                    deleted,
                    (flags, row) -> !VectorValues.isTrue(flags, row))));
  }

  private RoaringBitmap filter(
      FileIO io,
      DataFile file,
      RoaringBitmap positions,
      NestedField field,
      BiPredicate<FieldVector, Integer> test) {
    heartbeat.run();
    return filter(io, file, positions, field, work.allocator(), test);
  }

  /** The live rows of a file of the history in which a time is after a given one. */
  static RoaringBitmap after(MergeContext work, LiveDataFile file, int column, long micros) {
    return filter(
        work.io(),
        file.file(),
        work.liveRows(file),
        work.layout().fields().get(column),
        work.allocator(),
        (times, row) -> VectorValues.get(times, row) instanceof Long time && time > micros);
  }

  /** Those of some rows of a file whose value of a field passes a test. */
  private static RoaringBitmap filter(
      FileIO io,
      DataFile file,
      RoaringBitmap positions,
      NestedField field,
      BufferAllocator allocator,
      BiPredicate<FieldVector, Integer> test) {
    RoaringBitmap passed = new RoaringBitmap();
    try (ParquetRowReader parquet = ParquetRowReader.open(io, file)) {
      parquet.read(
          List.of(field),
          positions,
          allocator,
          (vectors, read, count) -> {
            for (int row = 0; row < count; row++) {
              if (test.test(vectors.get(0), row)) {
                passed.add(read[row]);
              }
            }
          });
    }
    passed.runOptimize();
    return passed;
  }

  private void compare() {
    List<FileRows> all = Stream.concat(versions.stream(), rows.stream()).toList();
    if (count(versions) == 0 || count(rows) == 0) {
      all.forEach(part -> part.differing.or(part.rows));
      return;
    }
    WriteLayout layout = work.layout();
    List<NestedField> ofHistory =
        sources.keySet().stream().map(id -> layout.fields().get(layout.column(id))).toList();
    List<NestedField> ofTable = sources.values().stream().map(ColumnSource::field).toList();
    try (MultisetDifference difference = new MultisetDifference(folder, count(all))) {
      for (int index = 0; index < all.size(); index++) {
        boolean isVersion = index < versions.size();
        add(all.get(index), index, isVersion, isVersion ? ofHistory : ofTable, difference);
      }
      difference.forEachUnpaired(
          () -> {
            heartbeat.run();
            return true;
          },
          tag -> all.get((int) (tag >>> Integer.SIZE)).differing.add((int) tag));
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  private void add(
      FileRows part,
      long index,
      boolean isVersion,
      List<NestedField> compared,
      MultisetDifference difference) {
    if (part.rows.isEmpty()) {
      return;
    }
    KeyEncoder encoder = new KeyEncoder(compared);
    List<NestedField> fields = new ArrayList<>(compared);
    fields.add(VersionCopier.rescuedField(isVersion ? work.layout() : tableLayout));
    KeyList encoded = new KeyList();
    try (ParquetRowReader parquet =
        ParquetRowReader.open(isVersion ? work.io() : table.io(), part.file)) {
      parquet.read(
          fields,
          part.rows,
          work.allocator(),
          (vectors, positions, count) -> {
            heartbeat.run();
            encoded.clear();
            encoder.encodeAll(vectors, vectors.get(compared.size()), count, encoded);
            try {
              difference.add(isVersion, encoded, row -> index << Integer.SIZE | positions[row]);
            } catch (IOException e) {
              throw new UncheckedIOException(e);
            }
          });
    }
  }

  private static long count(List<FileRows> parts) {
    return parts.stream().mapToLong(part -> part.rows.getLongCardinality()).sum();
  }
}
