package dev.firn.cli;

import static java.util.stream.Collectors.joining;

import dev.firn.feed.internal.JsonForm;
import java.io.PrintWriter;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** How rows are printed, with their values as {@link JsonForm} has them. */
enum RowFormat {
  TABLE,
  JSONL,
  CSV;

  /** Prints rows as they come. */
  interface Printer {
    void print(List<@Nullable Object> row);

    default void finish() {}
  }

  Printer printer(List<String> columns, PrintWriter out) {
    return switch (this) {
      case TABLE -> table(columns, out);
      case JSONL -> row -> out.append(JsonForm.object(columns, row).toString()).append('\n');
      case CSV -> {
        Printer csv =
            row ->
                out.append(row.stream().map(RowFormat::field).collect(joining(","))).append('\n');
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
        table.add(
            row.stream().map(value -> value == null ? "NULL" : JsonForm.text(value)).toList());
      }

      @Override
      public void finish() {
        table.finish();
      }
    };
  }

  /** Null is an empty field, so an empty string is quoted, as PostgreSQL does it. */
  private static String field(@Nullable Object value) {
    if (value == null) {
      return "";
    }
    String text = JsonForm.text(value);
    boolean plain =
        !text.isEmpty()
            && text.chars().noneMatch(c -> c == ',' || c == '"' || c == '\n' || c == '\r')
            && !text.equals("\\.");
    return plain ? text : '"' + text.replace("\"", "\"\"") + '"';
  }
}
