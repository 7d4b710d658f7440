package dev.firn.cli;

import dev.firn.engine.internal.run.Engine;
import dev.firn.engine.internal.settings.PipelineSettings;
import java.io.PrintWriter;
import picocli.CommandLine.Command;

@Command(
    name = "detach",
    description = "Remove what Firn has made in the source, such as its slot. The lake stays.")
final class DetachCommand extends PipelineCommand {
  @Override
  int execute(PipelineSettings settings, PrintWriter out) {
    new Engine(settings).detach();
    out.println(
        settings.name()
            + " is detached: the source keeps no log for it. To follow the source again: firn"
            + " recopy --all");
    return ExitStatus.DONE;
  }
}
