package dev.firn.source.ability;

import dev.firn.source.table.Projection;
import dev.firn.source.table.SchemaDiff;
import java.util.List;
import java.util.function.IntPredicate;
import org.apache.arrow.vector.FieldVector;

/**
 * A {@code SourceSnapshot} that can test rows of the lake. It is needed if a table reports {@link
 * SchemaDiff#staleRows}.
 */
public interface SupportsRowFilter {
  /**
   * Tells which rows, by their index in the vectors, meet a filter.
   *
   * @param vectors one for each of the filter's columns, then the rescued values
   */
  IntPredicate test(Projection projection, SchemaDiff.RowFilter filter, List<FieldVector> vectors);
}
