package dev.firn.cli.internal.output;

import dev.firn.catalog.FirnException;
import java.io.PrintWriter;
import java.util.List;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Consumer;
import org.apache.iceberg.Schema;
import org.apache.iceberg.types.Types.NestedField;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Option;

/** The options of a command that prints rows, and the printing. */
public final class RowOutput {
  private static final int ROWS_BETWEEN_CHECKS = 4096;

  @Option(
      names = "--format",
      paramLabel = "FORMAT",
      description = "table (the default), jsonl or csv.")
  RowFormat format = RowFormat.TABLE;

  @Option(
      names = "--raw",
      description = "Exact CSV, with no ' before text that a spreadsheet would run.")
  boolean raw;

  /**
   * Returns only once every row has left the process.
   *
   * @param snapshotColumns the columns that hold snapshot ids. They are printed as strings, since
   *     many readers of JSON round so large a number.
   */
  public void print(
      Schema schema,
      List<String> snapshotColumns,
      Consumer<Consumer<List<@Nullable Object>>> rows,
      PrintWriter out) {
    List<String> columns = schema.columns().stream().map(NestedField::name).toList();
    int[] snapshots =
        snapshotColumns.stream().mapToInt(columns::indexOf).filter(i -> i >= 0).toArray();
    RowFormat.Printer printer = format.printer(columns, raw, out);
    AtomicLong printed = new AtomicLong();
    rows.accept(
        row -> {
          for (int column : snapshots) {
            if (row.get(column) instanceof Long id) {
              row.set(column, id.toString());
            }
          }
          printer.print(row);
          if (printed.incrementAndGet() % ROWS_BETWEEN_CHECKS == 0) {
            flush(out);
          }
        });
    printer.finish();
    flush(out);
  }

  private static void flush(PrintWriter out) {
    if (out.checkError()) {
      throw new FirnException.OutsideFailure(
          "The output was closed or is full, so not every row was printed.");
    }
  }
}
