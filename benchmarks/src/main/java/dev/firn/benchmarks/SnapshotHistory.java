package dev.firn.benchmarks;

import dev.firn.catalog.table.CommittedPosition;
import java.io.IOException;
import java.util.Map;
import org.apache.iceberg.DataFile;
import org.apache.iceberg.ManifestFile;
import org.apache.iceberg.ManifestFiles;
import org.apache.iceberg.ManifestReader;
import org.apache.iceberg.Snapshot;
import org.apache.iceberg.SnapshotSummary;
import org.apache.iceberg.Table;
import org.apache.iceberg.util.PropertyUtil;

/** Adds up what a table's new snapshots wrote. Polled, because they expire. */
final class SnapshotHistory {
  private final Table table;
  private long lastSequence;
  private long missed;
  private long writtenBytes;
  private long ingestedBytes;
  private long mostLiveBytes;

  SnapshotHistory(Table table) {
    this.table = table;
    this.lastSequence = table.currentSnapshot().sequenceNumber();
  }

  void poll() throws IOException {
    table.refresh();
    for (Snapshot snapshot : table.snapshots()) {
      if (snapshot.sequenceNumber() > lastSequence) {
        missed += snapshot.sequenceNumber() - lastSequence - 1;
        lastSequence = snapshot.sequenceNumber();
        add(snapshot);
      }
    }
  }

  /** The snapshots that expired before a poll saw them. */
  long missed() {
    return missed;
  }

  /** Of all data and delete files, whether a commit of changes or a compaction wrote them. */
  long writtenBytes() {
    return writtenBytes;
  }

  /** Of the data files that commits of changes wrote. */
  long ingestedBytes() {
    return ingestedBytes;
  }

  /** The most that the data and delete files of any one snapshot took, by its summary. */
  long mostLiveBytes() {
    return mostLiveBytes;
  }

  private void add(Snapshot snapshot) throws IOException {
    Map<String, String> summary = snapshot.summary();
    writtenBytes += PropertyUtil.propertyAsLong(summary, SnapshotSummary.ADDED_FILE_SIZE_PROP, 0);
    mostLiveBytes =
        Math.max(mostLiveBytes, Long.parseLong(summary.get(SnapshotSummary.TOTAL_FILE_SIZE_PROP)));
    if (!"changes".equals(summary.get(CommittedPosition.KIND))) {
      return;
    }
    // The summary does not tell the bytes of data from those of deletes.
    for (ManifestFile manifest : snapshot.dataManifests(table.io())) {
      if (manifest.snapshotId() == snapshot.snapshotId() && manifest.hasAddedFiles()) {
        try (ManifestReader<DataFile> files =
            ManifestFiles.read(manifest, table.io(), table.specs())) {
          for (DataFile file : files) {
            if (file.fileSequenceNumber() == snapshot.sequenceNumber()) {
              ingestedBytes += file.fileSizeInBytes();
            }
          }
        }
      }
    }
  }
}
