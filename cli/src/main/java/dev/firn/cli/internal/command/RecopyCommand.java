package dev.firn.cli.internal.command;

import dev.firn.catalog.FirnException;
import dev.firn.engine.config.PipelineSettings;
import java.io.PrintWriter;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

@Command(
    name = "recopy",
    description = "Copy tables again, and sync the others. This revives a parked table.")
public final class RecopyCommand extends PipelineCommand {
  @Parameters(
      paramLabel = "TABLE",
      description = "A table's name in the lake, such as public.orders.")
  List<String> tables = new ArrayList<>();

  @Option(names = "--all", description = "Every table. This also mends a gap in the log.")
  boolean all;

  @Override
  int execute(PipelineSettings settings, PrintWriter out) {
    if (all == !tables.isEmpty()) {
      throw new FirnException.BadSettings("recopy takes either the names of tables or --all.");
    }
    return report(
        settings,
        runWriting(
            settings, engine -> all ? engine.recopyAll() : engine.recopy(Set.copyOf(tables))),
        out);
  }
}
