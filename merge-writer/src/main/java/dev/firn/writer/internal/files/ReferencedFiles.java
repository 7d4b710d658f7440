package dev.firn.writer.internal.files;

import dev.firn.catalog.concurrent.Overlap;
import dev.firn.catalog.table.Manifests;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.function.Consumer;
import java.util.stream.Stream;
import org.apache.iceberg.ManifestFile;
import org.apache.iceberg.Snapshot;
import org.apache.iceberg.TableMetadata;
import org.apache.iceberg.exceptions.NotFoundException;
import org.apache.iceberg.io.FileIO;

/** The files that some snapshots of a table refer to. */
public final class ReferencedFiles {
  /** In a staged snapshot's summary: the file with the sketches of the load so far. */
  public static final String STAGED_SKETCHES = "firn.staged-sketches";

  private static final int READ_AHEAD_SNAPSHOTS = 64;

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

  public static Optional<String> stagedSketches(Snapshot snapshot) {
    return Optional.ofNullable(snapshot.summary()).map(summary -> summary.get(STAGED_SKETCHES));
  }

  /** Adds the files of many snapshots, whose manifests it reads side by side. */
  public void addAll(List<Snapshot> snapshots) {
    forEachReadingAhead(snapshots, this::add);
  }

  /**
   * The same for removed snapshots, whose manifests another engine may have deleted. Returns the
   * files that were new, of the manifests that could be read.
   */
  public List<String> addWhatIsLeft(List<Snapshot> removed) {
    List<String> added = new ArrayList<>();
    forEachReadingAhead(
        removed,
        snapshot -> {
          try {
            added.addAll(add(snapshot, true));
          } catch (NotFoundException gone) {
            Stream.ofNullable(snapshot.manifestListLocation()).forEach(added::add);
          }
        });
    return added;
  }

  private void forEachReadingAhead(List<Snapshot> snapshots, Consumer<Snapshot> action) {
    for (int from = 0; from < snapshots.size(); from += READ_AHEAD_SNAPSHOTS) {
      List<Snapshot> some =
          snapshots.subList(from, Math.min(snapshots.size(), from + READ_AHEAD_SNAPSHOTS));
      try {
        Manifests.prefetch(
            Overlap.map(some, snapshot -> snapshot.allManifests(io)).stream()
                .flatMap(List::stream)
                .filter(manifest -> !names.contains(fileName(manifest.path())))
                .distinct()
                .toList(),
            io);
      } catch (NotFoundException gone) {
        // The action meets this again, and knows what it means.
      }
      some.forEach(action);
    }
  }

  /** Adds a snapshot's files, and returns those that no snapshot before it had. */
  public List<String> add(Snapshot snapshot) {
    return add(snapshot, false);
  }

  private List<String> add(Snapshot snapshot, boolean skipsMissing) {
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
        try {
          Manifests.liveFiles(manifest, io, table.specsById())
              .forEach(file -> note.accept(file.location()));
        } catch (NotFoundException gone) {
          if (!skipsMissing) {
            throw gone;
          }
        }
      }
    }
    long id = snapshot.snapshotId();
    Stream.ofNullable(snapshot.manifestListLocation()).forEach(note);
    stagedSketches(snapshot).ifPresent(note);
    table.statisticsFiles().stream()
        .filter(file -> file.snapshotId() == id)
        .forEach(file -> note.accept(file.path()));
    table.partitionStatisticsFiles().stream()
        .filter(file -> file.snapshotId() == id)
        .forEach(file -> note.accept(file.path()));
    return added;
  }
}
