package dev.firn.cli;

import org.jspecify.annotations.Nullable;
import dev.firn.engine.internal.settings.PipelineSettings;
import java.io.PrintWriter;
import org.apache.iceberg.Table;
import dev.firn.feed.TableRows;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;

@Command(name = "read", description = "Print a table's rows from the lake.")
final class ReadCommand extends TableCommand {
  @Option(names = "--at", paramLabel = Moments.LABEL, description = "The rows as they were then. A time without an offset is in UTC.")
  @Nullable String at;

  @Override
  void execute(PipelineSettings settings, Table table, PrintWriter out) {
    TableRows rows = at == null ? TableRows.current(table) : TableRows.at(table, Moments.snapshotId(table, at));
    print(rows.schema(), rows::forEachRow, out);
  }
}
