package dev.firn.engine.internal.source;

import java.util.List;

/**
 * A {@link SourceTable} with computed columns. One that is computed from a hidden column is held
 * out of the lake too.
 */
public interface SupportsGeneratedColumns {
  /** The ids of the columns from which the source computes a column. None for a plain column. */
  List<Integer> inputsOf(SourceColumn column);
}
