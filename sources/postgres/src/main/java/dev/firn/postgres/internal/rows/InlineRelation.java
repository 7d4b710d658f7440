package dev.firn.postgres.internal.rows;

import dev.firn.postgres.internal.catalog.PostgresColumn;
import dev.firn.postgres.internal.connection.PostgresSql;
import java.util.ArrayList;
import java.util.List;
import java.util.StringJoiner;
import org.jspecify.annotations.Nullable;

/**
 * Rows of literal values, as a subquery that has the names and types of some of a table's columns.
 */
public final class InlineRelation {
  /**
   * The extra column that numbers the rows from 0. It has the name of a system column, so it cannot
   * clash with a user's column.
   */
  public static final String INDEX_COLUMN = "cmin";

  private final List<PostgresColumn> columns;
  private final List<List<@Nullable String>> rows = new ArrayList<>();

  public InlineRelation(List<PostgresColumn> columns) {
    this.columns = columns;
  }

  /** Adds a row as the text of each column. */
  public void add(List<@Nullable String> texts) {
    rows.add(texts);
  }

  /** An item for a FROM clause, with the columns' own names and types. */
  public String fromItem(String alias) {
    StringJoiner values = new StringJoiner(", ").add("(n - 1)::int AS " + INDEX_COLUMN);
    StringJoiner arrays = new StringJoiner(", ").add("generate_series(1, " + rows.size() + ")");
    StringJoiner names = new StringJoiner(", ").add("n");
    for (int i = 0; i < columns.size(); i++) {
      int column = i;
      values.add("c" + i + columns.get(i).castSuffix() + " AS " + columns.get(i).quotedName());
      arrays.add(
          "unnest("
              + PostgresSql.textArray(
                  rows.stream().<@Nullable String>map(row -> row.get(column)).toList())
              + ")");
      names.add("c" + i);
    }
    return "(SELECT %s FROM ROWS FROM (%s) texts(%s)) %s".formatted(values, arrays, names, alias);
  }
}
