package dev.firn.engine.simulation;

import dev.firn.columnar.arrow.VectorValues;
import dev.firn.columnar.deletes.DeleteFileReader;
import dev.firn.columnar.parquet.ParquetRowReader;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.memory.RootAllocator;
import org.apache.iceberg.ContentFile;
import org.apache.iceberg.DataFile;
import org.apache.iceberg.DeleteFile;
import org.apache.iceberg.ManifestContent;
import org.apache.iceberg.ManifestFile;
import org.apache.iceberg.ManifestFiles;
import org.apache.iceberg.ManifestReader;
import org.apache.iceberg.Snapshot;
import org.apache.iceberg.TableMetadata;
import org.apache.iceberg.io.FileIO;
import org.apache.iceberg.util.ContentFileUtil;
import org.roaringbitmap.RoaringBitmap;

/** Reads snapshots on the caller's thread, and each manifest and data file only once. */
final class SnapshotReader {
  /** A snapshot's rows, and every file that it takes to read them. */
  record Content(List<List<Object>> rows, List<ContentFile<?>> files, Set<String> locations) {}

  private final Map<Long, Content> snapshots = new HashMap<>();
  private final Map<String, List<ContentFile<?>>> manifests = new HashMap<>();
  private final Map<String, List<List<Object>>> dataFiles = new HashMap<>();

  /** A snapshot that has been read, even if it has expired since; else null. */
  synchronized Content known(long snapshotId) {
    return snapshots.get(snapshotId);
  }

  synchronized Content read(TableMetadata table, Snapshot snapshot, FileIO io) {
    return snapshots.computeIfAbsent(snapshot.snapshotId(), unused -> load(table, snapshot, io));
  }

  private Content load(TableMetadata table, Snapshot snapshot, FileIO io) {
    Set<String> locations = new HashSet<>(Set.of(snapshot.manifestListLocation()));
    List<ContentFile<?>> files = new ArrayList<>();
    for (ManifestFile manifest : snapshot.allManifests(io)) {
      locations.add(manifest.path());
      if (manifest.hasAddedFiles() || manifest.hasExistingFiles()) {
        files.addAll(
            manifests.computeIfAbsent(manifest.path(), unused -> files(table, manifest, io)));
      }
    }
    files.forEach(file -> locations.add(file.location()));
    List<List<Object>> rows = new ArrayList<>();
    try (BufferAllocator allocator = new RootAllocator()) {
      for (ContentFile<?> file : files) {
        if (file instanceof DataFile data) {
          List<List<Object>> stored =
              dataFiles.computeIfAbsent(
                  data.location(), unused -> rows(table, data, io, allocator));
          RoaringBitmap live = RoaringBitmap.bitmapOfRange(0, data.recordCount());
          live.andNot(
              DeleteFileReader.readPositions(
                  io, data.location(), deletesOf(data, files), allocator));
          live.stream().forEach(row -> rows.add(stored.get(row)));
        }
      }
    }
    return new Content(rows, files, locations);
  }

  private static List<DeleteFile> deletesOf(DataFile data, List<ContentFile<?>> files) {
    return files.stream()
        .filter(DeleteFile.class::isInstance)
        .map(DeleteFile.class::cast)
        .filter(file -> data.location().equals(ContentFileUtil.referencedDataFileLocation(file)))
        .toList();
  }

  private static List<ContentFile<?>> files(TableMetadata table, ManifestFile manifest, FileIO io) {
    List<ContentFile<?>> files = new ArrayList<>();
    try (ManifestReader<? extends ContentFile<?>> reader =
        manifest.content() == ManifestContent.DATA
            ? ManifestFiles.read(manifest, io, table.specsById())
            : ManifestFiles.readDeleteManifest(manifest, io, table.specsById())) {
      reader.forEach(files::add);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
    return files;
  }

  private static List<List<Object>> rows(
      TableMetadata table, DataFile file, FileIO io, BufferAllocator allocator) {
    List<List<Object>> rows = new ArrayList<>();
    try (ParquetRowReader parquet = ParquetRowReader.open(io, file)) {
      parquet.read(
          table.schema().columns(),
          RoaringBitmap.bitmapOfRange(0, file.recordCount()),
          allocator,
          (vectors, positions, count) -> {
            for (int i = 0; i < count; i++) {
              int row = i;
              rows.add(vectors.stream().map(vector -> VectorValues.get(vector, row)).toList());
            }
          });
    }
    return rows;
  }
}
