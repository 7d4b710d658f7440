package dev.firn.postgres.internal.connection;

import static java.util.stream.Collectors.joining;

import dev.firn.source.table.TableName;
import java.util.Collection;
import java.util.List;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/** Quotes names and values for PostgreSQL, so that they are never read as SQL. */
public final class PostgresSql {
  private PostgresSql() {}

  public static String identifier(String identifier) {
    return '"' + identifier.replace("\"", "\"\"") + '"';
  }

  public static String identifier(TableName table) {
    return identifier(table.schema()) + "." + identifier(table.table());
  }

  /** Whether SQL text has the identifier. It also says yes if the name is only inside a literal. */
  public static boolean mentions(String sql, String identifier) {
    return sql.contains(identifier(identifier))
        || Pattern.compile("(?<![\\w$])" + Pattern.quote(identifier) + "(?![\\w$])")
            .matcher(sql)
            .find();
  }

  /** A string literal that is read the same whatever {@code standard_conforming_strings} is. */
  public static String literal(@Nullable String text) {
    return text == null ? "NULL" : "E'" + text.replace("\\", "\\\\").replace("'", "''") + "'";
  }

  public static String textArray(List<? extends @Nullable String> texts) {
    return texts.stream().map(PostgresSql::literal).collect(joining(",", "ARRAY[", "]::text[]"));
  }

  public static String oidArray(Collection<Long> oids) {
    return oids.stream().map(String::valueOf).collect(joining(",", "'{", "}'::oid[]"));
  }

  /**
   * A value as its type prints it, and as the log carries it. A cast to text differs for some
   * types.
   */
  public static String outputText(String expression) {
    return "CASE WHEN pg_catalog.num_nulls(%1$s) = 0 THEN pg_catalog.format('%%s', %1$s) END"
        .formatted(expression);
  }
}
