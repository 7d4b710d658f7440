package dev.firn.source.ability;

import dev.firn.source.table.SourceColumn;
import dev.firn.source.table.SourceTable;
import java.util.Optional;
import org.apache.iceberg.types.Type;

/**
 * A {@link SourceTable} with numbers that may not all fit one Iceberg type. The engine widens such
 * a column when a value does not fit.
 */
public interface SupportsNumberWidening {
  /**
   * The type to start with, if this is such a column. The source must write its numbers as whatever
   * type the projection has, and rescue those that do not fit as a {@code RescuedNumber}.
   */
  Optional<Type> firstNumberType(SourceColumn column);

  static Optional<Type> firstNumberType(SourceTable table, SourceColumn column) {
    return table instanceof SupportsNumberWidening numbers
        ? numbers.firstNumberType(column)
        : Optional.empty();
  }
}
