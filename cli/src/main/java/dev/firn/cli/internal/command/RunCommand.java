package dev.firn.cli.internal.command;

import dev.firn.cli.internal.service.PipelineService;
import dev.firn.engine.config.LiveSettings;
import dev.firn.engine.config.PipelineSettings;
import java.io.PrintWriter;
import picocli.CommandLine.Command;

@Command(
    name = "run",
    description =
        "Follow the source, all the time or on schedule, until stopped. SIGTERM commits and exits"
            + " with 0. A second run waits as a standby.")
public final class RunCommand extends PipelineCommand {
  @Override
  int execute(PipelineSettings loaded, PrintWriter out) {
    LiveSettings live = new LiveSettings(file, System.getenv());
    return runWriting(
        live.settings(),
        engine -> {
          try (PipelineService unused = PipelineService.startWithEngine(engine, live)) {
            engine.run();
            return ExitStatus.DONE;
          }
        });
  }
}
