package dev.firn.cli;

import dev.firn.catalog.FirnException;
import dev.firn.catalog.Lake;
import dev.firn.catalog.internal.ReadableTables;
import dev.firn.engine.internal.run.Engine;
import dev.firn.engine.internal.settings.Nearest;
import dev.firn.engine.internal.settings.PipelineSettings;
import java.io.PrintWriter;
import java.util.List;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Consumer;
import org.apache.iceberg.BaseTable;
import org.apache.iceberg.Schema;
import org.apache.iceberg.Table;
import org.apache.iceberg.catalog.TableIdentifier;
import org.apache.iceberg.exceptions.NoSuchNamespaceException;
import org.apache.iceberg.exceptions.NoSuchTableException;
import org.apache.iceberg.types.Types.NestedField;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

/** A command that prints rows of one table of the lake. It needs no source. */
abstract class TableCommand extends PipelineCommand {
  private static final int ROWS_BETWEEN_CHECKS = 4096;

  @Parameters(
      paramLabel = "TABLE",
      description = "The table's name in the lake, such as public.orders.")
  String name = "";

  @Option(
      names = "--format",
      paramLabel = "FORMAT",
      description = "table (the default), jsonl or csv.")
  RowFormat format = RowFormat.TABLE;

  abstract void execute(PipelineSettings settings, Table table, PrintWriter out);

  @Override
  final int execute(PipelineSettings settings, PrintWriter out) {
    return new Engine(settings)
        .onLake(
            lake -> {
              execute(settings, load(lake), out);
              return ExitStatus.DONE;
            });
  }

  /** Returns only once every row has left the process. */
  final void print(
      Schema schema, Consumer<Consumer<List<@Nullable Object>>> rows, PrintWriter out) {
    RowFormat.Printer printer =
        format.printer(schema.columns().stream().map(NestedField::name).toList(), out);
    AtomicLong printed = new AtomicLong();
    rows.accept(
        row -> {
          printer.print(row);
          if (printed.incrementAndGet() % ROWS_BETWEEN_CHECKS == 0) {
            flush(out);
          }
        });
    printer.finish();
    flush(out);
  }

  /** A shared catalog is listed only for a name that is unusual or wrong. */
  private Table load(Lake lake) {
    try {
      if (name.matches("\\w+(\\.\\w+)+")
          && lake.catalog().loadTable(TableIdentifier.parse(name)) instanceof BaseTable table) {
        return table;
      }
    } catch (NoSuchTableException | NoSuchNamespaceException e) {
      // The list has the name that was meant.
    }
    return lake.catalog().loadTable(find(lake));
  }

  private TableIdentifier find(Lake lake) {
    List<TableIdentifier> all = ReadableTables.list(lake, namespace -> true);
    return all.stream()
        .filter(id -> id.toString().equals(name))
        .findAny()
        .orElseThrow(
            () ->
                new FirnException.BadSettings(
                    "The lake has no table "
                        + name
                        + "."
                        + Nearest.hint(
                            name, all.stream().map(TableIdentifier::toString).toList())));
  }

  private static void flush(PrintWriter out) {
    if (out.checkError()) {
      throw new FirnException.OutsideFailure(
          "The output was closed or is full, so not every row was printed.");
    }
  }
}
