package dev.firn.engine.context;

import dev.firn.catalog.FirnException;
import dev.firn.columnar.batch.MissingRowException;
import dev.firn.source.TableOutOfSyncException;
import dev.firn.source.table.TableName;
import java.util.function.Supplier;

/** One table cannot go on until a person decides. The others can. */
public final class ParkTableException extends RuntimeException {
  private static final long serialVersionUID = 1L;

  private final transient TableName table;

  private ParkTableException(TableName table, FirnException.NeedsDecision cause) {
    super(cause.getMessage(), cause);
    this.table = table;
  }

  /** Runs a step of a table's writer, and makes what it cannot do that table's problem alone. */
  static <T> T guard(TableName table, Supplier<T> step) {
    try {
      return step.get();
    } catch (MissingRowException e) {
      throw new TableOutOfSyncException(table, String.valueOf(e.getMessage()));
    } catch (FirnException.NeedsDecision e) {
      throw new ParkTableException(table, e);
    }
  }

  public static void guard(TableName table, Runnable step) {
    guard(
        table,
        () -> {
          step.run();
          return true;
        });
  }

  public TableName table() {
    return table;
  }
}
