package dev.firn.writer.internal.files;

import static java.util.Objects.requireNonNull;

import dev.firn.catalog.table.Manifests;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.Consumer;
import java.util.function.Predicate;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.iceberg.ContentFile;
import org.apache.iceberg.DataFile;
import org.apache.iceberg.DeleteFile;
import org.apache.iceberg.FileScanTask;
import org.apache.iceberg.ManifestFile;
import org.apache.iceberg.ManifestFiles;
import org.apache.iceberg.ManifestReader;
import org.apache.iceberg.Snapshot;
import org.apache.iceberg.Table;
import org.apache.iceberg.TableMetadata;
import org.apache.iceberg.TableScan;
import org.apache.iceberg.io.CloseableIterable;
import org.apache.iceberg.io.FileIO;
import org.apache.iceberg.types.Types.NestedField;
import org.jspecify.annotations.Nullable;
import org.roaringbitmap.RoaringBitmap;

/** The data files that the table will have after the next commit, and those that it will lose. */
public final class TableFiles {
  private static final int FEW_MANIFESTS = 16;

  private final Map<String, LiveDataFile> live = new LinkedHashMap<>();
  private final List<LiveDataFile> removed = new ArrayList<>();

  /** All files of a table's current snapshot, without statistics. */
  public static TableFiles of(Table table) {
    TableFiles files = new TableFiles();
    files.read(table, List.of(), file -> true);
    return files;
  }

  /** Takes some files of a table's current snapshot, with the statistics of the given fields. */
  public void read(Table table, List<NestedField> key, Predicate<DataFile> wanted) {
    if (table.currentSnapshot() == null) {
      return;
    }
    Set<Integer> keyIds = new HashSet<>();
    for (NestedField field : key) {
      keyIds.add(field.fieldId());
      keyIds.add(UuidBounds.idOf(field));
    }
    TableScan scan = table.newScan().includeColumnStats();
    List<ManifestFile> manifests = table.currentSnapshot().allManifests(table.io());
    Manifests.prefetch(manifests, table.io());
    boolean few = manifests.size() <= FEW_MANIFESTS;
    try (CloseableIterable<FileScanTask> tasks =
        (few ? scan.planWith(new OverlappingExecutor()) : scan).planFiles()) {
      for (FileScanTask task : tasks) {
        if (wanted.test(task.file())) {
          DataFile file = task.file().copyWithStats(keyIds);
          LiveDataFile found =
              new LiveDataFile(file, task.deletes(), task.file().dataSequenceNumber());
          found.setLineage(RowLineage.of(task.file()));
          live.put(file.location(), found);
        }
      }
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  /**
   * Loads the lineage of the files that were committed after they were read, from the manifests
   * that are new since. The files of a job's writer have none until their checkpoint is committed.
   */
  public void loadLineage(TableMetadata table, FileIO io) {
    Snapshot head = table.currentSnapshot();
    if (head == null || head.firstRowId() == null) {
      return;
    }
    long since = LiveDataFile.UNCOMMITTED;
    for (LiveDataFile file : live.values()) {
      RowLineage known = file.lineage();
      if (known == null || known.firstRowId() == null) {
        since = Math.min(since, file.sequence());
      }
    }
    long first = since;
    List<ManifestFile> manifests =
        head.dataManifests(io).stream().filter(each -> each.sequenceNumber() >= first).toList();
    Manifests.prefetch(manifests, io);
    for (ManifestFile manifest : manifests) {
      for (ContentFile<?> stored : Manifests.liveFiles(manifest, io, table.specsById())) {
        find(stored.location())
            .ifPresent(file -> file.setLineage(RowLineage.of((DataFile) stored)));
      }
    }
  }

  /** Some of the live files. Rows that are deleted there are deleted here. */
  TableFiles subset(Predicate<DataFile> wanted) {
    TableFiles some = new TableFiles();
    some.live.putAll(live);
    some.live.values().removeIf(file -> !wanted.test(file.file()));
    return some;
  }

  /** The data files of a branch, with all their statistics. None if there is no such branch. */
  public static List<DataFile> onBranch(TableMetadata table, String branch, FileIO io) {
    if (table.ref(branch) == null) {
      return List.of();
    }
    Snapshot snapshot = table.snapshot(table.ref(branch).snapshotId());
    List<DataFile> files = new ArrayList<>();
    Manifests.prefetch(snapshot.dataManifests(io), io);
    for (ManifestFile manifest : snapshot.dataManifests(io)) {
      try (ManifestReader<DataFile> reader = ManifestFiles.read(manifest, io, table.specsById())) {
        reader.forEach(file -> files.add(file.copy()));
      } catch (IOException e) {
        throw new UncheckedIOException(e);
      }
    }
    return files;
  }

  public List<LiveDataFile> live() {
    return List.copyOf(live.values());
  }

  /** Whether the next commit takes any file or row away. */
  public boolean removesAny() {
    return !removed.isEmpty() || live.values().stream().anyMatch(LiveDataFile::hasNewDeletes);
  }

  /** The files that the next commit adds. */
  public List<DataFile> added() {
    return live.values().stream()
        .filter(file -> !file.isCommitted())
        .map(LiveDataFile::file)
        .toList();
  }

  public List<LiveDataFile> removed() {
    return removed;
  }

  public LiveDataFile get(String location) {
    return requireNonNull(live.get(location), location);
  }

  public Optional<LiveDataFile> find(String location) {
    return Optional.ofNullable(live.get(location));
  }

  public @Nullable String deletesFingerprint(String location) {
    LiveDataFile file = live.get(location);
    return file == null ? null : file.deletesFingerprint();
  }

  /** Adds new files, and returns them in the same order. */
  public List<LiveDataFile> addAll(List<DataFile> files) {
    files.forEach(file -> live.put(file.location(), LiveDataFile.uncommitted(file)));
    return files.stream().map(file -> get(file.location())).toList();
  }

  public void remove(LiveDataFile file) {
    live.remove(file.location());
    if (file.isCommitted()) {
      removed.add(file);
    }
  }

  /** Has a committed file stay in the table, and lose only some rows. */
  void restore(LiveDataFile file, RoaringBitmap deletedRows) {
    removed.remove(file);
    live.put(file.location(), file);
    file.setNewlyDeleted(deletedRows);
  }

  /**
   * Tells an Iceberg operation what the commit changes, given the new delete files by data file.
   */
  public void forEachChange(
      Map<String, DeleteFile> deletes,
      Consumer<DataFile> removeRows,
      Consumer<DeleteFile> removeDeletes,
      Consumer<DataFile> addRows,
      Consumer<DeleteFile> addDeletes) {
    for (LiveDataFile file : removed) {
      removeRows.accept(file.file());
      file.ownDeletes().forEach(removeDeletes);
    }
    added().forEach(addRows);
    for (LiveDataFile file : live.values()) {
      if (file.hasNewDeletes()) {
        file.ownDeletes().forEach(removeDeletes);
        addDeletes.accept(requireNonNull(deletes.get(file.location())));
      }
    }
  }

  /** The files that the table has after a commit that writes these delete files. */
  public Set<String> locationsInUse(Map<String, DeleteFile> deletes) {
    return Stream.concat(
            live.keySet().stream(), deletes.values().stream().map(DeleteFile::location))
        .collect(Collectors.toSet());
  }

  /** Becomes the table's state after a commit that wrote these delete files, by data file. */
  public void markCommitted(Map<String, DeleteFile> deletes, long sequence) {
    removed.clear();
    live.replaceAll((location, file) -> file.afterCommit(deletes.get(location), sequence));
  }
}
