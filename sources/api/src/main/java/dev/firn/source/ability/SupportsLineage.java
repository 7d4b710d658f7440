package dev.firn.source.ability;

import dev.firn.source.table.SourceTable;
import dev.firn.source.table.TableLineage;

/**
 * A {@link SourceTable} that can be recognised after a rename, so that its hidden columns stay
 * hidden.
 */
public interface SupportsLineage {
  TableLineage lineage();

  static TableLineage lineageOf(SourceTable table) {
    return table instanceof SupportsLineage known ? known.lineage() : TableLineage.UNKNOWN;
  }
}
