package dev.firn.writer.internal.files;

import dev.firn.catalog.table.Manifests;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.function.Consumer;
import java.util.stream.Stream;
import org.apache.iceberg.ManifestFile;
import org.apache.iceberg.Snapshot;
import org.apache.iceberg.TableMetadata;
import org.apache.iceberg.io.FileIO;

/** The files that some snapshots of a table refer to. */
public final class ReferencedFiles {
  private final TableMetadata table;
  private final FileIO io;

  /** Names are unique, and unlike locations have only one spelling. */
  private final Set<String> names = new HashSet<>();

  public ReferencedFiles(TableMetadata table, FileIO io) {
    this.table = table;
    this.io = io;
  }

  public static String fileName(String location) {
    return location.substring(location.lastIndexOf('/') + 1);
  }

  /** Adds a snapshot's files, and returns those that no snapshot before it had. */
  public List<String> add(Snapshot snapshot) {
    List<String> added = new ArrayList<>();
    Consumer<String> note =
        location -> {
          if (names.add(fileName(location))) {
            added.add(location);
          }
        };
    for (ManifestFile manifest : snapshot.allManifests(io)) {
      if (!names.contains(fileName(manifest.path()))) {
        note.accept(manifest.path());
        Manifests.liveFiles(manifest, io, table.specsById())
            .forEach(file -> note.accept(file.location()));
      }
    }
    long id = snapshot.snapshotId();
    Stream.ofNullable(snapshot.manifestListLocation()).forEach(note);
    table.statisticsFiles().stream()
        .filter(file -> file.snapshotId() == id)
        .forEach(file -> note.accept(file.path()));
    table.partitionStatisticsFiles().stream()
        .filter(file -> file.snapshotId() == id)
        .forEach(file -> note.accept(file.path()));
    return added;
  }
}
