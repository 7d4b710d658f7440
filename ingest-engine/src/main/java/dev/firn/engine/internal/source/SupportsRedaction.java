package dev.firn.engine.internal.source;

import java.util.function.Predicate;

/**
 * A {@link SourceTable} whose fingerprint could reveal values, such as defaults or partition
 * bounds.
 */
public interface SupportsRedaction {
  /** This table, with nothing in its fingerprint that tells of the values of some columns. */
  SourceTable hiding(Predicate<SourceColumn> hidden);

  static SourceTable redact(SourceTable table, Predicate<SourceColumn> hidden) {
    return table instanceof SupportsRedaction redactable ? redactable.hiding(hidden) : table;
  }
}
