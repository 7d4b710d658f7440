package dev.firn.engine.config;

import dev.firn.source.config.ConfigNode;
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
  private static final int DEFAULT_MIN_FILES = 8;
  private static final int DEFAULT_DEAD_PERCENT = 20;

  static MaintenanceSettings read(Optional<ConfigNode> node) {
    node.ifPresent(
        keys ->
            keys.allowKeys(
                "enabled",
                "budget",
                "retain",
                "consumer-retain",
                "orphan-age",
                "min-files",
                "dead-percent"));
    Function<String, Optional<ConfigNode>> key = name -> node.flatMap(keys -> keys.find(name));
    return new MaintenanceSettings(
        key.apply("enabled").map(ConfigNode::flag).orElse(true),
        key.apply("budget").map(ConfigNode::duration).orElse(DEFAULT_BUDGET),
        new TableMaintenance.Retention(
            key.apply("retain").map(ConfigNode::duration).orElse(DEFAULT_RETAIN),
            key.apply("consumer-retain").map(ConfigNode::duration).orElse(DEFAULT_CONSUMER_RETAIN),
            key.apply("orphan-age").map(ConfigNode::duration).orElse(DEFAULT_ORPHAN_AGE)),
        key.apply("min-files")
            .map(files -> (int) files.number(2, 10_000))
            .orElse(DEFAULT_MIN_FILES),
        key.apply("dead-percent")
            .map(percent -> (int) percent.number(1, 100))
            .orElse(DEFAULT_DEAD_PERCENT));
  }

  public TableMaintenance.CompactionPolicy policy(TableMaintenance.Effort effort) {
    return new TableMaintenance.CompactionPolicy(effort, minFiles, deadPercent);
  }
}
