package dev.firn.source.ability;

import dev.firn.source.table.SourceColumn;
import dev.firn.source.table.SourceTable;
import java.util.function.Predicate;

/**
 * A {@link SourceTable} whose fingerprint could reveal values, such as defaults or partition
 * bounds.
 */
public interface SupportsRedaction {
  /** This table, with nothing in its fingerprint that tells of the values of some columns. */
  SourceTable redacted(Predicate<SourceColumn> hidden);

  static SourceTable redact(SourceTable table, Predicate<SourceColumn> hidden) {
    return table instanceof SupportsRedaction redactable ? redactable.redacted(hidden) : table;
  }
}
