package dev.firn.cli;

import dev.firn.engine.internal.run.Engine;
import dev.firn.engine.internal.settings.PipelineSettings;
import dev.firn.engine.internal.source.Finding;
import java.io.PrintWriter;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import picocli.CommandLine.Command;

@Command(
    name = "check",
    description = "Test the source, the lake and the settings. Changes nothing.")
final class CheckCommand extends PipelineCommand {
  @Override
  int execute(PipelineSettings settings, PrintWriter out) {
    List<Finding> findings = new ArrayList<>(new Engine(settings).check());
    AthenaAdvice.of(settings.lake()).ifPresent(findings::add);
    for (Finding finding : findings) {
      String level =
          switch (finding.level()) {
            case OK -> "ok";
            case WARNING -> "warn";
            case FAILURE -> "FAIL";
          };
      out.printf(
          Locale.ROOT,
          "%-5s %-13s %s%n",
          level,
          finding.subject(),
          TextTable.printable(finding.text()));
    }
    boolean ready = findings.stream().noneMatch(Finding::isFailure);
    out.printf(
        "%n%s %s%n",
        settings.name(),
        ready ? "is ready to sync." : "is not ready. Mend what failed, and check again.");
    return ready ? ExitStatus.DONE : ExitStatus.BAD_SETTINGS;
  }
}
