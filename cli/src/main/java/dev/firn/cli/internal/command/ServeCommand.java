package dev.firn.cli.internal.command;

import dev.firn.cli.internal.process.TerminationSignals;
import dev.firn.cli.internal.service.PipelineService;
import dev.firn.engine.config.PipelineSettings;
import java.io.PrintWriter;
import java.util.concurrent.CompletableFuture;
import picocli.CommandLine.Command;

@Command(
    name = "serve",
    description = "Serve the embedded lake as a read-only Iceberg REST catalog, without ingesting.")
public final class ServeCommand extends PipelineCommand {
  @Override
  int execute(PipelineSettings settings, PrintWriter out) {
    CompletableFuture<Integer> stopped = new CompletableFuture<>();
    TerminationSignals.onTermination(() -> stopped.complete(ExitStatus.DONE));
    try (PipelineService unused = PipelineService.startCatalogOnly(settings)) {
      return stopped.join();
    }
  }
}
