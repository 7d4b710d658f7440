package dev.firn.cli;

import dev.firn.engine.internal.settings.PipelineSettings;
import java.io.PrintWriter;
import picocli.CommandLine.Command;

@Command(
    name = "run",
    description = "Follow the source until stopped. SIGTERM commits and exits with 0.")
final class RunCommand extends PipelineCommand {
  @Override
  int execute(PipelineSettings settings, PrintWriter out) {
    return write(
        settings,
        engine -> {
          engine.run();
          return ExitStatus.DONE;
        });
  }
}
