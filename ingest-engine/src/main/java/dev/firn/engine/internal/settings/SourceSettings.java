package dev.firn.engine.internal.settings;

import dev.firn.catalog.FirnException;
import dev.firn.engine.internal.source.Memory;
import dev.firn.engine.internal.source.Source;
import dev.firn.engine.internal.source.TableName;
import java.util.Optional;
import java.util.function.Supplier;

/** The {@code source} of a pipeline file. Its {@code toString} is an address, with no secret. */
public interface SourceSettings {
  /**
   * Connects, and changes nothing.
   *
   * @param memory reads the lake afresh at each call
   */
  Source connect(PipelineSettings pipeline, Supplier<Memory> memory);

  /** Refuses a rule that this kind of source cannot honour. */
  default void admit(TableRule rule) {
    if (!rule.form().keying().equals(Keying.BY_SOURCE)
        || rule.columns().values().stream().anyMatch(column -> !column.from().isEmpty())) {
      throw new FirnException.BadSettings(
          rule.origin()
              + ": key, version-column and from are for events from Kafka or files. A database's"
              + " log has its own keys, order and types.");
    }
  }

  /** The rule of a table that the source itself adds to a pipeline, if this is one. */
  default Optional<TableRule> ownRule(String pipeline, TableName table) {
    return Optional.empty();
  }
}
