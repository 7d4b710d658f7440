package dev.firn.source;

import dev.firn.source.config.TableRule;
import dev.firn.source.table.TableName;
import java.util.List;
import java.util.Optional;

/** Which tables a pipeline takes from its source, and how. */
public interface PipelineRules {
  /** The pipeline's name: up to 48 lower-case letters, digits and underscores. */
  String name();

  SourceSettings source();

  /** The rules in the file's order. The first that matches a table wins. */
  List<TableRule> tables();

  /** The rule for a table, if the pipeline takes it. */
  default Optional<TableRule> ruleFor(TableName table) {
    return source()
        .ruleOfAddedTable(name(), table)
        .or(() -> tables().stream().filter(rule -> rule.matches(table)).findFirst());
  }

  /** Whether any rule excludes or masks a column. */
  default boolean hidesColumns() {
    return tables().stream().anyMatch(rule -> !rule.hiddenNames().isEmpty());
  }
}
