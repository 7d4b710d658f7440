package dev.firn.postgres.internal.rows;

import dev.firn.catalog.FirnException;
import dev.firn.postgres.internal.catalog.PostgresTable;
import dev.firn.postgres.internal.catalog.TableLocks;
import dev.firn.postgres.internal.connection.StatementErrors;
import dev.firn.source.TableOutOfSyncException;
import dev.firn.source.TableUnavailableException;

/** Keeps what goes wrong in reading one table with that table. No reason holds a row's value. */
public final class TableFailures {
  private TableFailures() {}

  /**
   * What to throw for a failed statement that was about one table. A lost connection is not the
   * table's trouble, and stays as it is.
   *
   * @param doing completes "PostgreSQL failed to …"
   */
  public static RuntimeException of(PostgresTable table, String doing, FirnException failure) {
    String state = StatementErrors.stateOf(failure);
    if (state.isEmpty()) {
      return failure;
    }
    if (StatementErrors.isUnknownName(failure)) {
      return new TableOutOfSyncException(
          table.name(), "it or a column was renamed or dropped while it was being read");
    }
    if (StatementErrors.isLockTimeout(failure)) {
      return new TableUnavailableException(table.name(), TableLocks.reason(table.oid()));
    }
    return new TableUnavailableException(
        table.name(),
        "PostgreSQL failed to %s: %s. %s"
            .formatted(
                doing,
                StatementErrors.describe(failure),
                state.equals("42501")
                    ? "Grant the role that right. firn check prints the grants for tables."
                    : "Firn tries again by itself."));
  }

  /**
   * For a row that cannot be stored.
   *
   * @param problem a sentence about the row, with the fix
   * @param whereabouts a sentence that says which row it is
   */
  public static TableUnavailableException ofRow(
      PostgresTable table, String problem, String whereabouts) {
    return new TableUnavailableException(table.name(), (problem + " " + whereabouts).strip());
  }

  /** Takes the end of "has bytes that …". */
  public static String badBytes(PostgresTable table, String column, String problem) {
    return "A row of %s has bytes in %s that %s. Correct the value, or exclude the column."
        .formatted(table.name(), column, problem);
  }

  /** A query for the keys of the rows that meet a condition. Its text shows no value. */
  public static String keyQuery(PostgresTable table, String condition) {
    return "SELECT %s FROM %s WHERE %s"
        .formatted(
            table.key().isEmpty() ? "ctid" : table.quotedKeyColumns(), table.fromItem(), condition);
  }
}
