package dev.firn.source;

import dev.firn.catalog.FirnException;
import dev.firn.source.config.KeyRule;
import dev.firn.source.config.TableRule;
import dev.firn.source.table.TableName;
import java.util.Optional;

/**
 * The {@code source} of a pipeline file. It is immutable, and its {@code toString} shows no secret.
 */
public interface SourceSettings {
  /**
   * Connects, and changes nothing. It may be called many times, on any thread, and throws as a
   * {@link Source} does.
   */
  Source connect(SourceContext context);

  /**
   * Throws {@code BadSettings} for a rule that this kind of source cannot honour. It is called for
   * each rule when the file is read. By default it refuses the keys that only events need.
   */
  default void validateRule(TableRule rule) {
    if (!rule.writeMode().keyRule().equals(KeyRule.BY_SOURCE)
        || rule.columns().values().stream().anyMatch(column -> !column.from().isEmpty())) {
      throw new FirnException.BadSettings(
          rule.origin()
              + ": key, version-column and from are for events from Kafka or files. A database's"
              + " log has its own keys, order and types.");
    }
  }

  /**
   * The rule of a table that the source itself adds to a pipeline, such as its dead letters, if
   * this is one. Such a table commits before the others.
   */
  default Optional<TableRule> ruleOfAddedTable(String pipeline, TableName table) {
    return Optional.empty();
  }
}
