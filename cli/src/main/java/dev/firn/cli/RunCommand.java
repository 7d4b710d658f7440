package dev.firn.cli;

import dev.firn.cli.internal.service.Service;
import dev.firn.engine.internal.settings.LiveSettings;
import dev.firn.engine.internal.settings.PipelineSettings;
import java.io.PrintWriter;
import picocli.CommandLine.Command;

@Command(
    name = "run",
    description =
        "Follow the source, all the time or on schedule, until stopped. SIGTERM commits and exits"
            + " with 0.")
final class RunCommand extends PipelineCommand {
  @Override
  int execute(PipelineSettings loaded, PrintWriter out) {
    LiveSettings live = new LiveSettings(file, System.getenv());
    return write(
        live.settings(),
        engine -> {
          try (Service unused = Service.beside(engine, live)) {
            engine.run();
            return ExitStatus.DONE;
          }
        });
  }
}
