package dev.firn.columnar.deletes;

import static java.util.Objects.requireNonNull;

import dev.firn.catalog.table.Manifests;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.stream.Stream;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.iceberg.ContentFile;
import org.apache.iceberg.DataFile;
import org.apache.iceberg.DeleteFile;
import org.apache.iceberg.FileContent;
import org.apache.iceberg.ManifestFile;
import org.apache.iceberg.Snapshot;
import org.apache.iceberg.Table;
import org.apache.iceberg.io.FileIO;
import org.apache.iceberg.util.ContentFileUtil;
import org.jspecify.annotations.Nullable;
import org.roaringbitmap.RoaringBitmap;

/**
 * Follows a table's files from snapshot to snapshot, and tells which data files may have other
 * rows. Each move reads only the manifests that the new snapshot does not share with the last.
 */
public final class SnapshotFileDiffer {
  /**
   * A data file whose rows may differ between two snapshots. Its deletes are null for a snapshot
   * that lacks the file.
   */
  public record ChangedFile(
      DataFile file,
      @Nullable List<DeleteFile> deletesBefore,
      @Nullable List<DeleteFile> deletesAfter) {
    public RoaringBitmap liveBefore(FileIO io, BufferAllocator allocator) {
      return live(deletesBefore, io, allocator);
    }

    public RoaringBitmap liveAfter(FileIO io, BufferAllocator allocator) {
      return live(deletesAfter, io, allocator);
    }

    private RoaringBitmap live(
        @Nullable List<DeleteFile> deletes, FileIO io, BufferAllocator allocator) {
      return deletes == null
          ? new RoaringBitmap()
          : RoaringBitmap.flip(
              DeleteFileReader.readPositions(io, file.location(), deletes, allocator),
              0,
              file.recordCount());
    }
  }

  private final Table table;
  private final Map<String, List<ContentFile<?>>> manifests = new HashMap<>();
  private final Map<String, DataFile> data = new HashMap<>();

  /** By data file and then by id; those that serve several data files are under the empty name. */
  private final Map<String, Map<String, DeleteFile>> deletes = new HashMap<>();

  public SnapshotFileDiffer(Table table) {
    this.table = table;
  }

  public boolean isEmpty() {
    return data.isEmpty();
  }

  /**
   * Moves to a snapshot, and returns the files that differ from the previous one, or at first all.
   */
  public List<ChangedFile> moveTo(Snapshot snapshot) {
    Map<String, ContentFile<?>> removed = new LinkedHashMap<>();
    Map<String, ContentFile<?>> added = new LinkedHashMap<>();
    Set<String> dropped = new HashSet<>(manifests.keySet());
    List<ManifestFile> listed = snapshot.allManifests(table.io());
    Manifests.prefetch(
        listed.stream().filter(manifest -> !dropped.contains(manifest.path())).toList(),
        table.io());
    for (ManifestFile manifest : listed) {
      if (!dropped.remove(manifest.path())) {
        List<ContentFile<?>> files = Manifests.liveFiles(manifest, table.io(), table.specs());
        manifests.put(manifest.path(), files);
        files.forEach(file -> added.put(id(file), file));
      }
    }
    for (String path : dropped) {
      for (ContentFile<?> file : requireNonNull(manifests.remove(path))) {
        if (added.remove(id(file)) == null) {
          removed.put(id(file), file);
        }
      }
    }

    Map<String, ChangedFile> changed = new LinkedHashMap<>();
    Stream.concat(removed.values().stream(), added.values().stream())
        .flatMap(this::affectedDataFiles)
        .forEach(
            file ->
                changed.computeIfAbsent(
                    file.location(), unused -> new ChangedFile(file, deletesOf(file), null)));
    removed.values().forEach(this::remove);
    added.values().forEach(this::add);
    return changed.values().stream()
        .map(was -> new ChangedFile(was.file, was.deletesBefore, deletesOf(was.file)))
        .toList();
  }

  private Stream<DataFile> affectedDataFiles(ContentFile<?> file) {
    if (file instanceof DeleteFile delete) {
      return target(delete).isEmpty()
          ? data.values().stream().filter(candidate -> applies(delete, candidate))
          : Stream.ofNullable(data.get(target(delete)));
    }
    return Stream.of((DataFile) file);
  }

  private void add(ContentFile<?> file) {
    if (file instanceof DeleteFile delete) {
      deletes.computeIfAbsent(target(delete), unused -> new HashMap<>()).put(id(delete), delete);
    } else {
      data.put(file.location(), (DataFile) file);
    }
  }

  private void remove(ContentFile<?> file) {
    if (file instanceof DeleteFile delete) {
      Map<String, DeleteFile> files = deletes.get(target(delete));
      if (files != null && files.remove(id(delete)) != null && files.isEmpty()) {
        deletes.remove(target(delete));
      }
    } else {
      data.remove(file.location());
    }
  }

  /** A deletion vector has all that earlier position deletes had, so those may stay in the list. */
  private @Nullable List<DeleteFile> deletesOf(DataFile file) {
    return !data.containsKey(file.location())
        ? null
        : Stream.concat(
                deletes.getOrDefault(file.location(), Map.of()).values().stream(),
                deletes.getOrDefault("", Map.of()).values().stream()
                    .filter(delete -> applies(delete, file)))
            .toList();
  }

  private boolean applies(DeleteFile delete, DataFile file) {
    boolean equality = delete.content() == FileContent.EQUALITY_DELETES;
    boolean global = equality && delete.partition().size() == 0;
    return delete.dataSequenceNumber() >= file.dataSequenceNumber() + (equality ? 1 : 0)
        && (global
            || (delete.specId() == file.specId() && delete.partition().equals(file.partition())));
  }

  private static String target(DeleteFile delete) {
    return Objects.requireNonNullElse(ContentFileUtil.referencedDataFileLocation(delete), "");
  }

  private static String id(ContentFile<?> file) {
    return file instanceof DeleteFile delete
        ? delete.location() + "@" + delete.contentOffset()
        : file.location();
  }
}
