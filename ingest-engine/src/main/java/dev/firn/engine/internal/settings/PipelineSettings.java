package dev.firn.engine.internal.settings;

import dev.firn.engine.internal.source.TableName;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Optional;

/**
 * A whole pipeline file.
 *
 * @param tables the rules in the file's order; the first that matches a table wins
 * @param recopyMaxBytes the size of the largest table that Firn copies again unasked
 */
public record PipelineSettings(
    String name,
    SourceSettings source,
    LakeSettings lake,
    CommitSettings commit,
    MaintenanceSettings maintenance,
    Path cacheFolder,
    long recopyMaxBytes,
    List<TableRule> tables,
    ServiceSettings service,
    Optional<PublishSettings> publish) {

  public PipelineSettings {
    tables.forEach(source::admit);
  }

  /** A commit follows the first transaction that ends after either limit is reached. */
  public record CommitSettings(Duration interval, long maxRows) {}

  public Optional<TableRule> ruleFor(TableName table) {
    return source
        .ownRule(name, table)
        .or(() -> tables.stream().filter(rule -> rule.matches(table)).findFirst());
  }

  /** Whether the rules for tables are those of other settings, on whatever lines they stand. */
  public boolean hasRulesOf(PipelineSettings other) {
    return tables.stream()
        .map(TableRule::withoutOrigin)
        .toList()
        .equals(other.tables.stream().map(TableRule::withoutOrigin).toList());
  }
}
