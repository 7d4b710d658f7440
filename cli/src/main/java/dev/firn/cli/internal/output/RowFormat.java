package dev.firn.cli.internal.output;

import static java.util.stream.Collectors.joining;

import dev.firn.columnar.text.RowJson;
import java.io.PrintWriter;
import java.util.ArrayList;
import java.util.List;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/** How rows are printed, with their values as {@link RowJson} has them. */
enum RowFormat {
  TABLE,
  JSONL,
  CSV;

  /**
   * Matches the start of a cell that a spreadsheet would run as a formula. Some spreadsheets skip
   * blanks first, and some accept the full-width forms of the signs. A negative number is no
   * formula, even if it is stored as text.
   */
  private static final Pattern FORMULA =
      Pattern.compile("(?!-\\d+(\\.\\d+)?([eE][-+]?\\d+)?\\z)([\\t\\r\\n]|[\\h\\v]*[-=+@－＝＋＠])");

  /** Prints rows as they come. */
  interface Printer {
    void print(List<@Nullable Object> row);

    default void finish() {}
  }

  /** With {@code raw}, CSV is exact; otherwise it is safe to open in a spreadsheet. */
  Printer printer(List<String> columns, boolean raw, PrintWriter out) {
    return switch (this) {
      case TABLE -> table(columns, out);
      case JSONL -> row -> out.append(RowJson.object(columns, row).toString()).append('\n');
      case CSV -> {
        Printer csv =
            row ->
                out.append(row.stream().map(value -> csvField(value, raw)).collect(joining(",")))
                    .append('\n');
        csv.print(new ArrayList<>(columns));
        yield csv;
      }
    };
  }

  private static Printer table(List<String> columns, PrintWriter out) {
    TextTable table = new TextTable(columns, out);
    return new Printer() {
      @Override
      public void print(List<@Nullable Object> row) {
        table.add(row.stream().map(value -> value == null ? "NULL" : RowJson.text(value)).toList());
      }

      @Override
      public void finish() {
        table.finish();
      }
    };
  }

  /** Null is an empty field, so an empty string is quoted, as PostgreSQL does it. */
  private static String csvField(@Nullable Object value, boolean raw) {
    if (value == null) {
      return "";
    }
    String text = RowJson.text(value);
    if (!raw && !(value instanceof Number) && FORMULA.matcher(text).lookingAt()) {
      text = "'" + text;
    }
    boolean plain =
        !text.isEmpty()
            && text.chars().noneMatch(c -> c == ',' || c == '"' || c == '\n' || c == '\r')
            && !text.equals("\\.");
    return plain ? text : '"' + text.replace("\"", "\"\"") + '"';
  }
}
