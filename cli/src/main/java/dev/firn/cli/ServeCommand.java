package dev.firn.cli;

import dev.firn.cli.internal.service.Service;
import dev.firn.engine.internal.settings.PipelineSettings;
import java.io.PrintWriter;
import java.util.concurrent.CompletableFuture;
import picocli.CommandLine.Command;

@Command(
    name = "serve",
    description = "Serve the embedded lake as a read-only Iceberg REST catalog, without ingesting.")
final class ServeCommand extends PipelineCommand {
  @Override
  int execute(PipelineSettings settings, PrintWriter out) {
    CompletableFuture<Integer> stopped = new CompletableFuture<>();
    Signals.onTermination(() -> stopped.complete(ExitStatus.DONE));
    try (Service unused = Service.ofCatalog(settings)) {
      return stopped.join();
    }
  }
}
