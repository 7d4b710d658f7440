package dev.firn.engine.internal.run;

import dev.firn.catalog.FirnException;
import dev.firn.engine.internal.source.TableName;

/** One table cannot go on until a person decides. The others can. */
final class Parking extends RuntimeException {
  private static final long serialVersionUID = 1L;

  private final transient TableName table;

  Parking(TableName table, FirnException.NeedsDecision cause) {
    super(cause.getMessage(), cause);
    this.table = table;
  }

  TableName table() {
    return table;
  }
}
