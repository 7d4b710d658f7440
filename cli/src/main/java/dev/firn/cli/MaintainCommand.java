package dev.firn.cli;

import dev.firn.engine.internal.settings.PipelineSettings;
import dev.firn.writer.internal.Upkeep;
import java.io.PrintWriter;
import java.util.Locale;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;

@Command(
    name = "maintain",
    description = "Compact every table, expire snapshots and remove orphans, now.")
final class MaintainCommand extends PipelineCommand {
  @Option(
      names = "--all-files",
      description =
          "Rewrite every file, which leaves no deleted row and applies a new partitioning.")
  boolean allFiles;

  @Override
  int execute(PipelineSettings settings, PrintWriter out) {
    return write(
        settings,
        engine -> {
          int compactions =
              engine.maintain(allFiles ? Upkeep.Effort.EVERYTHING : Upkeep.Effort.THOROUGH);
          if (engine.control().isStopped()) {
            return stopped();
          }
          out.printf(
              Locale.ROOT, "%s is maintained: %,d compactions.%n", settings.name(), compactions);
          return ExitStatus.DONE;
        });
  }
}
