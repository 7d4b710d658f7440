package dev.firn.cli.internal.command;

import dev.firn.cli.internal.output.TextTable;
import dev.firn.engine.config.PipelineSettings;
import dev.firn.engine.runtime.IngestEngine;
import dev.firn.source.CheckFinding;
import java.io.PrintWriter;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import picocli.CommandLine.Command;

@Command(
    name = "check",
    description = "Test the source, the lake and the settings. Changes nothing.")
public final class CheckCommand extends PipelineCommand {
  @Override
  int execute(PipelineSettings settings, PrintWriter out) {
    List<CheckFinding> findings = new ArrayList<>(new IngestEngine(settings).check());
    AthenaAdvice.of(settings.lake()).ifPresent(findings::add);
    for (CheckFinding finding : findings) {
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
    boolean ready = findings.stream().noneMatch(CheckFinding::isFailure);
    out.printf(
        "%n%s %s%n",
        settings.name(),
        ready ? "is ready to sync." : "is not ready. Mend what failed, and check again.");
    return ready ? ExitStatus.DONE : ExitStatus.BAD_SETTINGS;
  }
}
