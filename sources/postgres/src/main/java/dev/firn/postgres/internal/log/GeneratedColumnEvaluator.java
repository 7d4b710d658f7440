package dev.firn.postgres.internal.log;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;
import static java.util.stream.Collectors.joining;

import dev.firn.catalog.FirnException;
import dev.firn.postgres.internal.catalog.PostgresColumn;
import dev.firn.postgres.internal.catalog.PostgresTable;
import dev.firn.postgres.internal.catalog.TableLocks;
import dev.firn.postgres.internal.connection.PostgresErrors;
import dev.firn.postgres.internal.connection.PostgresSession;
import dev.firn.postgres.internal.connection.PostgresSql;
import dev.firn.postgres.internal.rows.InlineRelation;
import dev.firn.postgres.internal.rows.TableFailures;
import dev.firn.source.TableOutOfSyncException;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Has the server evaluate a generated column's expression, for many rows at a time. */
final class GeneratedColumnEvaluator {
  private static final int MAX_ROWS = 2000;
  private static final int MAX_CHARACTERS = 4 << 20;

  private final PostgresSession session;
  private final PostgresTable table;
  private final PostgresColumn column;
  private final List<Integer> fromTable;
  private final List<PostgresColumn> sentColumns;
  private final int[] inputIndexes;
  private final List<LogTuple> targets = new ArrayList<>();
  private InlineRelation inputRows;
  private long characters;

  /**
   * @param fromTable the inputs to read from the source's table as it is now. A row that is no
   *     longer there gets no value.
   */
  GeneratedColumnEvaluator(
      PostgresSession session,
      PostgresTable table,
      PostgresColumn column,
      List<Integer> fromTable) {
    this.session = session;
    this.table = table;
    this.column = column;
    this.fromTable = fromTable;
    this.sentColumns =
        Stream.concat(
                requireNonNull(column.generated()).inputs().stream()
                    .filter(input -> !fromTable.contains(input)),
                fromTable.isEmpty() ? Stream.empty() : table.key().stream())
            .distinct()
            .map(table::column)
            .toList();
    this.inputIndexes =
        sentColumns.stream().mapToInt(input -> table.indexOf(input.number())).toArray();
    this.inputRows = new InlineRelation(sentColumns);
  }

  /**
   * Queues a row. The column is set in {@code target} to its value for {@code inputs}, at the
   * latest in {@link #flush}.
   */
  void add(LogTuple inputs, LogTuple target) {
    List<@Nullable String> texts = inputs.texts(inputIndexes);
    for (String text : texts) {
      characters += text == null ? 0 : text.length();
    }
    inputRows.add(texts);
    targets.add(target);
    if (targets.size() >= MAX_ROWS || characters >= MAX_CHARACTERS) {
      flush();
    }
  }

  void flush() {
    if (targets.isEmpty()) {
      return;
    }
    int index = table.indexOf(column.number());
    try {
      // The expression may call a function that reads a table.
      session.inTransaction(
          "BEGIN READ ONLY; " + TableLocks.timeoutSql(TableLocks.BRIEF_WAIT),
          () ->
              session.query(
                  sql(),
                  row -> {
                    String text = row.getString(2);
                    targets
                        .get(row.getInt(1))
                        .set(index, text == null ? null : text.getBytes(UTF_8));
                    return true;
                  }));
    } catch (FirnException e) {
      if (PostgresErrors.isDataError(e)) {
        throw new TableOutOfSyncException(
            table.name(),
            "its generated column %s cannot be computed for a row in the log"
                .formatted(column.column().name()));
      }
      throw TableFailures.of(table, "compute its generated column " + column.column().name(), e);
    }
    targets.clear();
    inputRows = new InlineRelation(sentColumns);
    characters = 0;
  }

  private String sql() {
    String from = inputRows.fromItem("given");
    if (!fromTable.isEmpty()) {
      String stored =
          fromTable.stream().map(input -> table.column(input).quotedName()).collect(joining(", "));
      from +=
          " JOIN (SELECT %1$s, %2$s FROM %3$s%4$s) stored USING (%1$s)"
              .formatted(table.quotedKeyColumns(), stored, table.fromItem(), table.whereClause(""));
    }
    String expression = requireNonNull(column.generated()).expression();
    return "SELECT %s, %s FROM %s"
        .formatted(
            InlineRelation.INDEX_COLUMN,
            PostgresSql.outputText("((" + expression + ")" + column.castSuffix() + ")"),
            from);
  }
}
