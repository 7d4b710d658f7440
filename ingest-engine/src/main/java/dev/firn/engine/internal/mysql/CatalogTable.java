package dev.firn.engine.internal.mysql;

import dev.firn.engine.internal.source.TableName;
import java.math.BigDecimal;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.UUID;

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

  /** A column. Its collation is empty unless it holds text. */
  record Column(String name, Definition definition, String collation, Default byDefault) {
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
