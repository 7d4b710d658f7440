package dev.firn.cli.internal.command;

import dev.firn.cli.internal.output.RowOutput;
import dev.firn.engine.config.PipelineSettings;
import dev.firn.feed.TableRows;
import java.io.PrintWriter;
import org.apache.iceberg.Table;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

@Command(name = "read", description = "Print a table's rows from the lake.")
public final class ReadCommand extends TableCommand {
  @Option(
      names = "--at",
      paramLabel = SnapshotArgument.LABEL,
      description = "The rows as they were then. A time without an offset is in UTC.")
  @Nullable String at;

  @Mixin RowOutput output = new RowOutput();

  @Override
  void execute(PipelineSettings settings, Table table, PrintWriter out) {
    TableRows rows =
        at == null
            ? TableRows.current(table)
            : TableRows.at(table, SnapshotArgument.resolve(table, at));
    output.print(rows.schema(), snapshotColumns(), rows::forEachRow, out);
  }
}
