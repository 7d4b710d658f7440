package dev.firn.cli.internal.command;

import dev.firn.engine.config.PipelineSettings;
import dev.firn.writer.maintenance.TableMaintenance;
import java.io.PrintWriter;
import java.util.Locale;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;

@Command(
    name = "maintain",
    description = "Compact every table, expire snapshots and remove orphans, now.")
public final class MaintainCommand extends PipelineCommand {
  @Option(
      names = "--all-files",
      description =
          "Rewrite every file, which leaves no deleted row and applies a new partitioning.")
  boolean allFiles;

  @Override
  int execute(PipelineSettings settings, PrintWriter out) {
    return runWriting(
        settings,
        engine -> {
          int compactions =
              engine.maintain(
                  allFiles ? TableMaintenance.Effort.EVERYTHING : TableMaintenance.Effort.THOROUGH);
          if (engine.control().isStopped()) {
            return reportStopped();
          }
          out.printf(
              Locale.ROOT, "%s is maintained: %,d compactions.%n", settings.name(), compactions);
          return ExitStatus.DONE;
        });
  }
}
