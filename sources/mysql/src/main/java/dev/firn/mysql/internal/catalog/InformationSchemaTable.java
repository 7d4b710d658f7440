package dev.firn.mysql.internal.catalog;

import static dev.firn.mysql.internal.sql.MySqlQuoting.hexLiteral;
import static dev.firn.mysql.internal.sql.MySqlQuoting.identifier;

import dev.firn.mysql.internal.sql.MySqlQuoting;
import dev.firn.mysql.internal.types.ColumnDefinition;
import dev.firn.mysql.internal.types.TextRow;
import dev.firn.source.table.CaptureObstacle;
import dev.firn.source.table.TableName;
import java.math.BigDecimal;
import java.util.Arrays;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.UUID;
import java.util.regex.Pattern;
import java.util.stream.Collectors;

/**
 * A table as {@code information_schema} shows it now. Its columns have names, but no ids.
 *
 * @param normalizedName its name as the server compares it, which is in lower case under {@code
 *     lower_case_table_names}
 * @param problem why the log cannot follow it, with the fix
 */
public record InformationSchemaTable(
    TableName name,
    TableName normalizedName,
    List<Column> columns,
    Key key,
    List<ForeignKeyCascade> cascades,
    Optional<CaptureObstacle> problem) {
  /** What a column is set to when an INSERT gives no value. */
  enum DefaultKind {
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
  public record Column(
      String name,
      ColumnDefinition definition,
      String collation,
      DefaultKind defaultKind,
      String expression) {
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

    public String quotedName() {
      return identifier(name);
    }

    /** A value in a {@link TextRow} as SQL, which compares as the column does. */
    public String literal(TextRow row, int index) {
      String text = row.text(index);
      return switch (definition.kind()) {
        case INTEGER, YEAR, BIT, DECIMAL -> new BigDecimal(text).toPlainString();
        case REAL ->
            Double.parseDouble(text)
                + (Double.toString(Double.parseDouble(text)).contains("E") ? "" : "e0");
        case BINARY -> "_binary " + hexLiteral(row.bytes(index));
        case DATE, DATETIME, TIMESTAMP -> "CAST(" + MySqlQuoting.literal(text) + " AS DATETIME(6))";
        case TIME -> "CAST(" + MySqlQuoting.literal(text) + " AS TIME(6))";
        case UUID, INET4, INET6 ->
            "CAST(" + MySqlQuoting.literal(text) + " AS " + definition.kind() + ")";
        default ->
            "CONVERT(%s USING %s) COLLATE %s"
                .formatted(
                    Objects.requireNonNullElse(
                        row.originalHex(index), "_utf8mb4 " + hexLiteral(row.bytes(index))),
                    identifier(definition.charset()),
                    identifier(collation));
      };
    }
  }

  /**
   * The index that identifies a row. No columns mean that there is none.
   *
   * @param columns the columns' indexes in the table
   * @param orderedPrefixLength how many of the leading columns can bound a range: those that the
   *     index holds whole, and sorts as SQL compares them
   */
  public record Key(String index, List<Integer> columns, int orderedPrefixLength) {}

  InformationSchemaTable withProblem(String text) {
    return new InformationSchemaTable(
        name, normalizedName, columns, key, cascades, Optional.of(new CaptureObstacle(text)));
  }
}
