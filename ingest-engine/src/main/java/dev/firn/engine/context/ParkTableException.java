package dev.firn.engine.context;

import dev.firn.catalog.FirnException;
import dev.firn.columnar.batch.MissingRowException;
import dev.firn.source.TableOutOfSyncException;
import dev.firn.source.table.TableName;
import java.util.function.Supplier;

/**
 * Parks one table, while the others go on. It is an exception because the writer fails inside a
 * source's callbacks; the session turns it into a {@link CycleResult.Retry}.
 */
public final class ParkTableException extends RuntimeException {
  private static final long serialVersionUID = 1L;

  private final transient TableName table;

  private ParkTableException(TableName table, FirnException.NeedsDecision cause) {
    super(cause.getMessage(), cause);
    this.table = table;
  }

  /**
   * Runs a step of a table's writer, and turns a failure that concerns only that table into one
   * that names it.
   */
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
