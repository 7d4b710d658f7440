package dev.firn.cli.internal.command;

import dev.firn.engine.config.PipelineSettings;
import dev.firn.engine.runtime.IngestEngine;
import java.io.PrintWriter;
import picocli.CommandLine.Command;

@Command(
    name = "detach",
    description = "Remove what Firn has made in the source, such as its slot. The lake stays.")
public final class DetachCommand extends PipelineCommand {
  @Override
  int execute(PipelineSettings settings, PrintWriter out) {
    new IngestEngine(settings).detach();
    out.println(
        settings.name()
            + " is detached: the source keeps no log for it. To follow the source again: firn"
            + " recopy --all");
    return ExitStatus.DONE;
  }
}
