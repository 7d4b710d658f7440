package dev.firn.postgres.internal.catalog;

import dev.firn.postgres.internal.connection.PostgresSql;
import dev.firn.postgres.types.PostgresType;
import dev.firn.source.table.SourceColumn;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * A column as PostgreSQL's catalog has it.
 *
 * @param castSuffix what to append to a text to make it a value of the column
 * @param initialText the value in rows that are older than the column, if they have not been
 *     rewritten
 * @param defaultText its present default, if that is a constant
 * @param generated how the column is computed, if it is
 */
public record PostgresColumn(
    SourceColumn column,
    PostgresType type,
    String castSuffix,
    @Nullable String initialText,
    @Nullable String defaultText,
    @Nullable GenerationExpression generated) {
  /** An expression over the columns with the given numbers. */
  public record GenerationExpression(String expression, List<Integer> inputs) {}

  public int number() {
    return column.id();
  }

  boolean isNamedIn(String sql) {
    return PostgresSql.mentions(sql, column.name());
  }

  public String quotedName() {
    return PostgresSql.identifier(column.name());
  }
}
