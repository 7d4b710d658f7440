package dev.firn.cli.internal.command;

import dev.firn.engine.config.PipelineSettings;
import dev.firn.feed.ChangeFeed;
import java.io.PrintWriter;
import org.apache.iceberg.Table;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

@Command(name = "ack", description = "Move a consumer's cursor, after changes --no-advance.")
public final class AckCommand extends TableCommand {
  @Parameters(
      index = "1",
      paramLabel = "SNAPSHOT",
      description = "Up to where the job has stored the changes: the last row's __snapshot_id.")
  String snapshot = "";

  @Option(names = "--consumer", required = true, paramLabel = "NAME", description = "Whose cursor.")
  String consumer = "";

  @Override
  void execute(PipelineSettings settings, Table table, PrintWriter out) {
    long id = SnapshotArgument.resolve(table, snapshot);
    ChangeFeed.of(table).consumer(consumer).acknowledge(id);
    out.println("The consumer " + consumer + " of " + name + " stands at snapshot " + id + ".");
  }
}
