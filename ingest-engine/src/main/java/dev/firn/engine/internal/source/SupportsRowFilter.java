package dev.firn.engine.internal.source;

import java.util.List;
import java.util.function.IntPredicate;
import org.apache.arrow.vector.FieldVector;

/**
 * A {@link SourceSnapshot} that can test rows of the lake. It is needed if a table reports {@link
 * Drift#staleRows}.
 */
public interface SupportsRowFilter {
  /**
   * Tells which rows, by their index in the vectors, meet a filter.
   *
   * @param vectors one for each of the filter's columns, then the rescued values
   */
  IntPredicate test(Projection projection, Drift.RowFilter filter, List<FieldVector> vectors);
}
