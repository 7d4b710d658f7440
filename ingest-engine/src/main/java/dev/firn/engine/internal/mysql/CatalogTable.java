package dev.firn.engine.internal.mysql;

import dev.firn.engine.internal.source.TableName;
import java.math.BigDecimal;
import java.util.Arrays;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.UUID;
import java.util.regex.Pattern;
import java.util.stream.Collectors;

/**
 * A table as the catalog has it today, which knows its columns only by name.
 *
 * @param logName its name in the form in which the log's names are compared
 * @param problem why the log cannot follow it, with the fix
 */
record CatalogTable(
    TableName name,
    TableName logName,
    List<Column> columns,
    Key key,
    List<Cascade> cascades,
    Optional<String> problem) {
  /** What a writer that gives no value gets. */
  enum Default {
    NONE,
    NULL,
    CONSTANT,
    COMPUTED
  }

  /**
   * A column.
   *
   * @param collation empty unless it holds text
   * @param expression what it is generated from, or its computed default; empty if it has neither
   */
  record Column(
      String name, Definition definition, String collation, Default byDefault, String expression) {
    /**
     * Whether its expression may read another column. MySQL prints expressions with doubled escapes
     * and may garble letters outside ASCII, so this looks for the name and does not parse.
     */
    boolean mayRead(Column other) {
      if (expression.isEmpty()
          || other.name.equals(name)
          || (isAscii(expression) && !isAscii(other.name))) {
        return false;
      }
      String word =
          Arrays.stream(other.name.split("\\W+", -1))
              .map(Pattern::quote)
              .collect(Collectors.joining("\\W+"));
      return Pattern.compile("(?i)(?<!\\w)" + word + "(?!\\w)").matcher(expression).find();
    }

    private static boolean isAscii(String text) {
      return text.chars().allMatch(c -> c < 0x80);
    }

    String quoted() {
      return Sql.name(name);
    }

    /** A value in a {@link Row} as SQL, which compares as the column does. */
    String literal(Row row, int place) {
      String text = row.text(place);
      return switch (definition.kind()) {
        case INTEGER, YEAR, BIT, DECIMAL -> new BigDecimal(text).toPlainString();
        case REAL ->
            Double.parseDouble(text)
                + (Double.toString(Double.parseDouble(text)).contains("E") ? "" : "e0");
        case BINARY -> "_binary " + Sql.hex(row.bytes(place));
        case DATE, DATETIME, TIMESTAMP -> "CAST(" + Sql.literal(text) + " AS DATETIME(6))";
        case TIME -> "CAST(" + Sql.literal(text) + " AS TIME(6))";
        case UUID, INET4, INET6 -> "CAST(" + Sql.literal(text) + " AS " + definition.kind() + ")";
        default ->
            "CONVERT(%s USING %s) COLLATE %s"
                .formatted(
                    Objects.requireNonNullElse(
                        row.exact(place), "_utf8mb4 " + Sql.hex(row.bytes(place))),
                    Sql.name(definition.charset()),
                    Sql.name(collation));
      };
    }
  }

  /**
   * The index that identifies a row. No columns mean that there is none.
   *
   * @param columns their places in the table
   * @param ordered how many of the first of them the index has whole, and in the order of
   *     comparisons
   */
  record Key(String index, List<Integer> columns, int ordered) {}
}
