package dev.firn.engine.internal.postgres;

import static java.util.stream.Collectors.joining;

import dev.firn.engine.internal.source.TableName;
import java.util.Collection;
import java.util.List;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/** Builds SQL in which users' names and values stay text. */
final class Sql {
  private Sql() {}

  static String name(String identifier) {
    return '"' + identifier.replace("\"", "\"\"") + '"';
  }

  static String name(TableName table) {
    return name(table.schema()) + "." + name(table.table());
  }

  /** Errs towards yes: the name may also stand in a literal. */
  static boolean mentions(String sql, String identifier) {
    return sql.contains(name(identifier))
        || Pattern.compile("(?<![\\w$])" + Pattern.quote(identifier) + "(?![\\w$])")
            .matcher(sql)
            .find();
  }

  /** Right whatever {@code standard_conforming_strings} is. */
  static String literal(@Nullable String text) {
    return text == null ? "NULL" : "E'" + text.replace("\\", "\\\\").replace("'", "''") + "'";
  }

  static String textArray(List<? extends @Nullable String> texts) {
    return texts.stream().map(Sql::literal).collect(joining(",", "ARRAY[", "]::text[]"));
  }

  static String oidArray(Collection<Long> oids) {
    return oids.stream().map(String::valueOf).collect(joining(",", "'{", "}'::oid[]"));
  }

  /**
   * A value as its type prints it, and as the log carries it. A cast to text differs for some
   * types.
   */
  static String printed(String expression) {
    return "CASE WHEN pg_catalog.num_nulls(%1$s) = 0 THEN pg_catalog.format('%%s', %1$s) END"
        .formatted(expression);
  }
}
