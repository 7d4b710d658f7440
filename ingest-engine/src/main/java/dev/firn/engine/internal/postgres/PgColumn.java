package dev.firn.engine.internal.postgres;

import dev.firn.engine.internal.postgres.values.PgType;
import dev.firn.engine.internal.source.SourceColumn;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * A column as PostgreSQL's catalog has it.
 *
 * @param cast what to append to a text to make it a value of the column
 * @param initialText the value in rows that are older than the column, if they have not been
 *     rewritten
 * @param defaultText its present default, if that is a constant
 * @param generated how the column is computed, if it is
 */
record PgColumn(
    SourceColumn column,
    PgType type,
    String cast,
    @Nullable String initialText,
    @Nullable String defaultText,
    @Nullable Generated generated) {
  /** An expression over the columns with the given numbers. */
  record Generated(String expression, List<Integer> inputs) {}

  int number() {
    return column.id();
  }

  boolean isNamedIn(String sql) {
    return Sql.mentions(sql, column.name());
  }

  String quoted() {
    return Sql.name(column.name());
  }
}
