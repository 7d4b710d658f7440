package dev.firn.engine.internal.run;

import dev.firn.catalog.FirnException;
import dev.firn.engine.internal.source.OutOfStep;
import dev.firn.engine.internal.source.TableName;
import dev.firn.writer.internal.MissingRowException;
import java.util.function.Supplier;

/** One table cannot go on until a person decides. The others can. */
final class Parking extends RuntimeException {
  private static final long serialVersionUID = 1L;

  private final transient TableName table;

  private Parking(TableName table, FirnException.NeedsDecision cause) {
    super(cause.getMessage(), cause);
    this.table = table;
  }

  /** Runs a step of a table's writer, and makes what it cannot do that table's problem alone. */
  static <T> T guard(TableName table, Supplier<T> step) {
    try {
      return step.get();
    } catch (MissingRowException e) {
      throw new OutOfStep(table, String.valueOf(e.getMessage()));
    } catch (FirnException.NeedsDecision e) {
      throw new Parking(table, e);
    }
  }

  static void guard(TableName table, Runnable step) {
    guard(
        table,
        () -> {
          step.run();
          return true;
        });
  }

  TableName table() {
    return table;
  }
}
