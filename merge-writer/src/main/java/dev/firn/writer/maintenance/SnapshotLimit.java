package dev.firn.writer.maintenance;

import java.time.Duration;

/**
 * The size at which a table's history is thinned.
 *
 * @param metadataBytes the size of the table's metadata file
 * @param cutInterval the time between the cuts that thinning keeps and tags
 */
public record SnapshotLimit(int snapshots, long metadataBytes, Duration cutInterval) {
  private static final int DEFAULT_SNAPSHOTS = 1000;
  private static final long BYTES_PER_SNAPSHOT = 1500;

  public static final Duration CUT_INTERVAL = Duration.ofHours(1);
  public static final SnapshotLimit DEFAULT = of(DEFAULT_SNAPSHOTS);

  /** With hourly cuts, and enough bytes for that many snapshots of the usual size. */
  public static SnapshotLimit of(int snapshots) {
    return of(snapshots, DEFAULT_SNAPSHOTS * BYTES_PER_SNAPSHOT);
  }

  /** The same, with at least this many bytes. */
  public static SnapshotLimit of(int snapshots, long minBytes) {
    return new SnapshotLimit(
        snapshots, Math.max(minBytes, snapshots * BYTES_PER_SNAPSHOT), CUT_INTERVAL);
  }

  public SnapshotLimit withMetadataBytes(long bytes) {
    return new SnapshotLimit(snapshots, bytes, cutInterval);
  }
}
