package dev.firn.writer.internal;

import static java.util.Objects.requireNonNull;

import dev.firn.feed.internal.Manifests;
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

/** The data files that the table will have after the next commit, and those that it will lose. */
final class TableFiles {
  private static final int FEW_MANIFESTS = 16;

  private final Map<String, LiveFile> live = new LinkedHashMap<>();
  private final List<LiveFile> removed = new ArrayList<>();

  /** Takes some files of a table's current snapshot, with the statistics of the given fields. */
  void read(Table table, List<NestedField> key, Predicate<DataFile> wanted) {
    if (table.currentSnapshot() == null) {
      return;
    }
    Set<Integer> keyIds = new HashSet<>();
    for (NestedField field : key) {
      keyIds.add(field.fieldId());
      keyIds.add(UuidBounds.idOf(field));
    }
    TableScan scan = table.newScan().includeColumnStats();
    boolean few = table.currentSnapshot().allManifests(table.io()).size() <= FEW_MANIFESTS;
    try (CloseableIterable<FileScanTask> tasks =
        (few ? scan.planWith(SameThread.EXECUTOR) : scan).planFiles()) {
      for (FileScanTask task : tasks) {
        if (wanted.test(task.file())) {
          DataFile file = task.file().copyWithStats(keyIds);
          LiveFile found = new LiveFile(file, task.deletes(), task.file().dataSequenceNumber());
          found.inherit(RowLineage.of(task.file()));
          live.put(file.location(), found);
        }
      }
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  /**
   * Learns the lineage of the files that were committed after they were read, from the manifests
   * that are new since. A share's files have none until their checkpoint has landed.
   */
  void learnLineage(TableMetadata table, FileIO io) {
    Snapshot head = table.currentSnapshot();
    if (head == null || head.firstRowId() == null) {
      return;
    }
    long since = LiveFile.UNCOMMITTED;
    for (LiveFile file : live.values()) {
      RowLineage known = file.lineage();
      if (known == null || known.firstRowId() == null) {
        since = Math.min(since, file.sequence());
      }
    }
    for (ManifestFile manifest : head.dataManifests(io)) {
      if (manifest.sequenceNumber() >= since) {
        for (ContentFile<?> stored : Manifests.liveFiles(manifest, io, table.specsById())) {
          find(stored.location()).ifPresent(file -> file.inherit(RowLineage.of((DataFile) stored)));
        }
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

  /** The data files of any snapshot, with all their statistics. */
  static List<DataFile> dataFiles(Snapshot snapshot, TableMetadata table, FileIO io) {
    List<DataFile> files = new ArrayList<>();
    for (ManifestFile manifest : snapshot.dataManifests(io)) {
      try (ManifestReader<DataFile> reader = ManifestFiles.read(manifest, io, table.specsById())) {
        reader.forEach(file -> files.add(file.copy()));
      } catch (IOException e) {
        throw new UncheckedIOException(e);
      }
    }
    return files;
  }

  List<LiveFile> live() {
    return List.copyOf(live.values());
  }

  /** Whether the next commit takes any file or row away. */
  boolean removesAny() {
    return !removed.isEmpty() || live.values().stream().anyMatch(LiveFile::hasNewDeletes);
  }

  List<LiveFile> removed() {
    return removed;
  }

  LiveFile at(String location) {
    return requireNonNull(live.get(location), location);
  }

  Optional<LiveFile> find(String location) {
    return Optional.ofNullable(live.get(location));
  }

  @Nullable String stamp(String location) {
    LiveFile file = live.get(location);
    return file == null ? null : file.stamp();
  }

  void add(DataFile file) {
    live.put(file.location(), new LiveFile(file, List.of(), LiveFile.UNCOMMITTED));
  }

  void remove(LiveFile file) {
    live.remove(file.location());
    if (file.isCommitted()) {
      removed.add(file);
    }
  }

  /**
   * Tells an Iceberg operation what the commit changes, given the new delete files by data file.
   */
  void describe(
      Map<String, DeleteFile> deletes,
      Consumer<DataFile> removeRows,
      Consumer<DeleteFile> removeDeletes,
      Consumer<DataFile> addRows,
      Consumer<DeleteFile> addDeletes) {
    for (LiveFile file : removed) {
      removeRows.accept(file.file());
      file.ownDeletes().forEach(removeDeletes);
    }
    for (LiveFile file : live.values()) {
      if (!file.isCommitted()) {
        addRows.accept(file.file());
      }
      if (file.hasNewDeletes()) {
        file.ownDeletes().forEach(removeDeletes);
        addDeletes.accept(requireNonNull(deletes.get(file.location())));
      }
    }
  }

  /** The files that the table has after a commit that writes these delete files. */
  Set<String> used(Map<String, DeleteFile> deletes) {
    return Stream.concat(
            live.keySet().stream(), deletes.values().stream().map(DeleteFile::location))
        .collect(Collectors.toSet());
  }

  /** Becomes the table's state after a commit that wrote these delete files, by data file. */
  void committed(Map<String, DeleteFile> deletes, long sequence) {
    removed.clear();
    live.replaceAll((location, file) -> file.afterCommit(deletes.get(location), sequence));
  }
}
