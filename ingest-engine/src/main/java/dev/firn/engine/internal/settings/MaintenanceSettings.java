package dev.firn.engine.internal.settings;

import dev.firn.writer.internal.Upkeep;
import java.time.Duration;
import java.util.Optional;
import java.util.function.Function;

/**
 * How tables are kept fast and small.
 *
 * @param enabled whether {@code sync} and {@code run} see to it
 * @param budget how long a sync may compact once it has caught up
 */
public record MaintenanceSettings(
    boolean enabled, Duration budget, Upkeep.Retention retention, int minFiles, int deadPercent) {
  private static final Duration DEFAULT_BUDGET = Duration.ofSeconds(60);
  private static final Duration DEFAULT_RETAIN = Duration.ofDays(3);
  private static final Duration DEFAULT_CONSUMER_RETAIN = Duration.ofDays(14);
  private static final Duration DEFAULT_ORPHAN_AGE = Duration.ofDays(3);
  private static final int DEFAULT_MIN_FILES = 8;
  private static final int DEFAULT_DEAD_PERCENT = 20;

  static MaintenanceSettings read(Optional<Node> node) {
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
    Function<String, Optional<Node>> key = name -> node.flatMap(keys -> keys.find(name));
    return new MaintenanceSettings(
        key.apply("enabled").map(Node::flag).orElse(true),
        key.apply("budget").map(Node::duration).orElse(DEFAULT_BUDGET),
        new Upkeep.Retention(
            key.apply("retain").map(Node::duration).orElse(DEFAULT_RETAIN),
            key.apply("consumer-retain").map(Node::duration).orElse(DEFAULT_CONSUMER_RETAIN),
            key.apply("orphan-age").map(Node::duration).orElse(DEFAULT_ORPHAN_AGE)),
        key.apply("min-files")
            .map(files -> (int) files.number(2, 10_000))
            .orElse(DEFAULT_MIN_FILES),
        key.apply("dead-percent")
            .map(percent -> (int) percent.number(1, 100))
            .orElse(DEFAULT_DEAD_PERCENT));
  }

  public Upkeep.Policy policy(Upkeep.Effort effort) {
    return new Upkeep.Policy(effort, minFiles, deadPercent);
  }
}
