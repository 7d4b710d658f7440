package dev.firn.mysql.internal.catalog;

import static dev.firn.mysql.internal.sql.MySqlQuoting.identifier;
import static dev.firn.mysql.internal.sql.MySqlQuoting.literal;

import dev.firn.catalog.FirnException;
import dev.firn.mysql.internal.connection.MySqlErrors;
import dev.firn.mysql.internal.server.MySqlServer;
import dev.firn.source.table.TableName;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;

/**
 * Asks the server whether a table can be read. {@code information_schema} cannot tell: it leaves
 * out the tables and columns that the user may not see, just as if they had been dropped.
 */
final class TableAccessChecker {
  private final MySqlServer server;

  /** The columns that each table had when it was last found to be readable. */
  private final Map<TableName, List<InformationSchemaTable.Column>> readable = new HashMap<>();

  TableAccessChecker(MySqlServer server) {
    this.server = server;
  }

  /** For a table of the catalog. The server is asked again only if its columns have changed. */
  Optional<String> whyUnreadable(TableName table, List<InformationSchemaTable.Column> columns) {
    if (columns.equals(readable.get(table))) {
      return Optional.empty();
    }
    Optional<String> problem = whyUnreadable(table);
    if (problem.isEmpty()) {
      readable.put(table, columns);
    }
    return problem;
  }

  /** Empty also for a table that is gone, and for a locked one, which the log can still follow. */
  Optional<String> whyUnreadable(TableName table) {
    readable.remove(table);
    try {
      server.session().selectWithoutWaiting("* FROM " + identifier(table) + " LIMIT 0");
      return Optional.empty();
    } catch (FirnException e) {
      if (MySqlErrors.isCausedByDdl(e) || MySqlErrors.isLockTimeout(e)) {
        return Optional.empty();
      }
      return Optional.of(MySqlErrors.tableProblem(server.settings(), e).orElseThrow(() -> e));
    }
  }

  /** Whether DDL keeps MariaDB from reading the table's definition. */
  boolean isDefinitionLocked(TableName table) {
    try {
      server
          .session()
          .selectWithoutWaiting(
              "COLUMN_NAME FROM information_schema.COLUMNS WHERE TABLE_SCHEMA = %s AND TABLE_NAME = %s"
                  .formatted(literal(table.schema()), literal(table.table())));
      return false;
    } catch (FirnException e) {
      if (!MySqlErrors.isLockTimeout(e)) {
        throw e;
      }
      return true;
    }
  }
}
