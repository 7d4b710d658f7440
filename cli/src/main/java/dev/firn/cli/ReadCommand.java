package dev.firn.cli;

import dev.firn.catalog.FirnException;
import dev.firn.catalog.Lake;
import dev.firn.catalog.internal.Failures;
import dev.firn.engine.internal.settings.Nearest;
import dev.firn.engine.internal.settings.PipelineSettings;
import dev.firn.feed.TableRows;
import java.io.PrintWriter;
import java.io.UncheckedIOException;
import java.util.List;
import java.util.concurrent.atomic.AtomicLong;
import org.apache.iceberg.catalog.TableIdentifier;
import org.apache.iceberg.exceptions.NotFoundException;
import org.apache.iceberg.types.Types.NestedField;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

@Command(name = "read", description = "Print a table's rows from the lake.")
final class ReadCommand extends PipelineCommand {
  private static final int ROWS_BETWEEN_CHECKS = 4096;

  @Parameters(
      paramLabel = "TABLE",
      description = "The table's name in the lake, such as public.orders.")
  String table = "";

  @Option(
      names = "--format",
      paramLabel = "FORMAT",
      description = "table (the default), jsonl or csv.")
  RowFormat format = RowFormat.TABLE;

  @Override
  int execute(PipelineSettings settings, PrintWriter out) {
    if (!Lake.existsIn(settings.lake().path())) {
      throw new FirnException.BadSettings(
          "There is no lake in " + settings.lake().path() + " yet. Make it with: firn sync");
    }
    try (Lake lake = Lake.embedded(settings.lake().path())) {
      TableRows rows = TableRows.current(lake.catalog().loadTable(find(lake)));
      RowFormat.Printer printer =
          format.printer(rows.schema().columns().stream().map(NestedField::name).toList(), out);
      AtomicLong printed = new AtomicLong();
      rows.forEachRow(
          row -> {
            printer.print(row);
            if (printed.incrementAndGet() % ROWS_BETWEEN_CHECKS == 0) {
              requireWritten(out);
            }
          });
      printer.finish();
      requireWritten(out);
    } catch (UncheckedIOException | NotFoundException e) {
      throw new FirnException.OutsideFailure(
          "Cannot read " + table + ": " + Failures.describe(e) + ".", e);
    }
    return ExitStatus.DONE;
  }

  private TableIdentifier find(Lake lake) {
    List<TableIdentifier> all =
        lake.namespaces().listNamespaces().stream()
            .flatMap(namespace -> lake.catalog().listTables(namespace).stream())
            .toList();
    return all.stream()
        .filter(id -> id.toString().equals(table))
        .findAny()
        .orElseThrow(
            () ->
                new FirnException.BadSettings(
                    "The lake has no table "
                        + table
                        + "."
                        + Nearest.hint(
                            table, all.stream().map(TableIdentifier::toString).toList())));
  }

  private static void requireWritten(PrintWriter out) {
    if (out.checkError()) {
      throw new FirnException.OutsideFailure(
          "The output was closed or is full, so not every row was printed.");
    }
  }
}
