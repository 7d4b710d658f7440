package dev.firn.source.ability;

import dev.firn.source.table.SourceColumn;
import java.util.List;

/**
 * A {@code SourceTable} with computed columns. One that is computed from a hidden column is held
 * out of the lake too.
 */
public interface SupportsGeneratedColumns {
  /** The ids of the columns from which the source computes a column. None for a plain column. */
  List<Integer> inputsOf(SourceColumn column);
}
