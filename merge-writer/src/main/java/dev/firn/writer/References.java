package dev.firn.writer;

import java.util.ArrayList;
import org.apache.iceberg.io.FileIO;
import java.util.function.Function;
import java.util.HashSet;
import java.util.List;
import org.apache.iceberg.ManifestFile;
import dev.firn.feed.internal.Manifests;
import org.apache.iceberg.PartitionStatisticsFile;
import java.util.function.Predicate;
import java.util.Set;
import org.apache.iceberg.Snapshot;
import org.apache.iceberg.StatisticsFile;
import java.util.stream.Stream;
import org.apache.iceberg.TableMetadata;
/** The files that some snapshots of a table refer to. */
final class References {
  private final TableMetadata table;
  private final FileIO io;

  /** Names are unique, and unlike locations have only one spelling. */
  private final Set<String> names = new HashSet<>();

  References(TableMetadata table, FileIO io) {
    this.table = table;
    this.io = io;
  }

  static String name(String location) {
    return location.substring(location.lastIndexOf('/') + 1);
  }

  /** Adds a snapshot's files, and returns those that no snapshot before it had. */
  List<String> add(Snapshot snapshot) {
    List<String> added = new ArrayList<>();
    Predicate<String> note = location -> names.add(name(location)) && added.add(location);
    for (ManifestFile manifest : snapshot.allManifests(io)) {
      if (note.test(manifest.path())) {
        Manifests.liveFiles(manifest, io, table.specsById()).forEach(file -> note.test(file.location()));
      }
    }
    Stream.of(
            Stream.ofNullable(snapshot.manifestListLocation()),
            table.statisticsFiles().stream().filter(file -> file.snapshotId() == snapshot.snapshotId()).map(StatisticsFile::path),
            table.partitionStatisticsFiles().stream().filter(file -> file.snapshotId() == snapshot.snapshotId()).map(PartitionStatisticsFile::path))
        .flatMap(Function.identity())
        .forEach(note::test);
    return added;
  }
}
