package dev.firn.engine.config;

import dev.firn.catalog.remote.RemoteLake;
import dev.firn.source.config.ConfigNode;
import dev.firn.writer.maintenance.SnapshotLimit;
import dev.firn.writer.maintenance.TableMaintenance;
import java.time.Duration;
import java.util.Optional;
import java.util.function.Function;

/**
 * How tables are kept fast and small.
 *
 * @param enabled whether {@code sync} and {@code run} maintain tables
 * @param budget how long a sync may compact once it has caught up
 */
public record MaintenanceSettings(
    boolean enabled,
    Duration budget,
    TableMaintenance.Retention retention,
    int minFiles,
    int deadPercent) {
  private static final Duration DEFAULT_BUDGET = Duration.ofSeconds(60);
  private static final Duration DEFAULT_RETAIN = Duration.ofDays(3);
  private static final Duration DEFAULT_CONSUMER_RETAIN = Duration.ofDays(14);
  private static final Duration DEFAULT_ORPHAN_AGE = Duration.ofDays(3);
  private static final long MIN_METADATA_BYTES = 100_000;
  private static final int DEFAULT_MIN_FILES = 8;
  private static final int DEFAULT_DEAD_PERCENT = 20;

  /**
   * BigLake refuses a table whose metadata is over 1 MB, and no catalog says what its limit is. A
   * REST catalog also sends all of it twice for each commit.
   */
  private static final long REST_METADATA_BYTES = 900_000;

  static MaintenanceSettings read(Optional<ConfigNode> node, LakeSettings lake) {
    node.ifPresent(
        keys ->
            keys.allowKeys(
                "enabled",
                "budget",
                "retain",
                "max-snapshots",
                "max-metadata-size",
                "consumer-retain",
                "orphan-age",
                "min-files",
                "dead-percent"));
    Function<String, Optional<ConfigNode>> key = name -> node.flatMap(keys -> keys.find(name));
    long usualBytes =
        lake.address() instanceof RemoteLake remote && remote.isRest()
            ? REST_METADATA_BYTES
            : SnapshotLimit.DEFAULT.metadataBytes();
    // Whoever asks for a number of snapshots gets room for them, whatever the catalog.
    SnapshotLimit limit =
        key.apply("max-snapshots")
            .map(count -> SnapshotLimit.of((int) count.number(2, Integer.MAX_VALUE), usualBytes))
            .orElse(SnapshotLimit.DEFAULT.withMetadataBytes(usualBytes));
    return new MaintenanceSettings(
        key.apply("enabled").map(ConfigNode::flag).orElse(true),
        key.apply("budget").map(ConfigNode::duration).orElse(DEFAULT_BUDGET),
        new TableMaintenance.Retention(
            key.apply("retain").map(ConfigNode::duration).orElse(DEFAULT_RETAIN),
            key.apply("consumer-retain").map(ConfigNode::duration).orElse(DEFAULT_CONSUMER_RETAIN),
            key.apply("orphan-age").map(ConfigNode::duration).orElse(DEFAULT_ORPHAN_AGE),
            key.apply("max-metadata-size")
                .map(size -> limit.withMetadataBytes(metadataBytes(size)))
                .orElse(limit)),
        key.apply("min-files")
            .map(files -> (int) files.number(2, 10_000))
            .orElse(DEFAULT_MIN_FILES),
        key.apply("dead-percent")
            .map(percent -> (int) percent.number(1, 100))
            .orElse(DEFAULT_DEAD_PERCENT));
  }

  private static long metadataBytes(ConfigNode size) {
    if (size.bytes() < MIN_METADATA_BYTES) {
      throw size.error("must be at least 100KB, not \"%s\"".formatted(size.text()));
    }
    return size.bytes();
  }

  public TableMaintenance.CompactionPolicy policy(TableMaintenance.Effort effort) {
    return new TableMaintenance.CompactionPolicy(effort, minFiles, deadPercent);
  }
}
