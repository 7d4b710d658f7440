package dev.firn.postgres.internal.copy;

import static dev.firn.postgres.internal.connection.PostgresSql.outputText;

import dev.firn.postgres.internal.catalog.PostgresColumn;
import dev.firn.postgres.internal.catalog.PostgresTable;
import dev.firn.postgres.internal.connection.PostgresSession;
import dev.firn.postgres.internal.connection.ServerEncoding;
import dev.firn.postgres.internal.rows.TableFailures;
import dev.firn.source.TableUnavailableException;
import dev.firn.source.table.Projection;
import java.util.Optional;

/** Names the row at which a read has stopped by its ctid, as its key may not be shown. */
record BadRowFinder(Projection projection, ServerEncoding encoding, BadRowException stop) {
  /** The session must have the read's snapshot. */
  TableUnavailableException explain(PostgresSession session, PostgresCopyReader reader) {
    PostgresTable table = (PostgresTable) projection.table();
    Optional<String> row =
        table.access().hasSystemColumns() ? reader.findCurrentRow(session) : Optional.empty();
    String problem =
        stop.problem()
            .orElseGet(
                () ->
                    TableFailures.badBytes(
                        table,
                        row.flatMap(found -> findColumn(session, table, found)).orElse("a column"),
                        encoding.problem()));
    return TableFailures.ofRow(
        table,
        problem,
        row.map(found -> "To find the row: " + TableFailures.keyQuery(table, found)).orElse(""));
  }

  private Optional<String> findColumn(PostgresSession session, PostgresTable table, String row) {
    for (Projection.Output output : projection.outputs()) {
      PostgresColumn column = table.column(output.column().id());
      String sql =
          "SELECT %s FROM %s WHERE %s"
              .formatted(encoding.select(outputText(column.quotedName())), table.fromItem(), row);
      if (column.type().hasFreeText()
          && session.query(sql, found -> Optional.ofNullable(found.getBytes(1))).stream()
              .flatMap(Optional::stream)
              .anyMatch(bytes -> !encoding.read(bytes).valid())) {
        return Optional.of(output.column().name());
      }
    }
    return Optional.empty();
  }
}
