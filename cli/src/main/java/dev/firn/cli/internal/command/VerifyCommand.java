package dev.firn.cli.internal.command;

import dev.firn.catalog.FirnException;
import dev.firn.cli.internal.output.ProgressDisplay;
import dev.firn.cli.internal.output.TextTable;
import dev.firn.engine.config.PipelineSettings;
import dev.firn.engine.runtime.IngestEngine;
import dev.firn.engine.verify.VerifyResult;
import java.io.PrintWriter;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;

@Command(name = "verify", description = "Compare every value of the lake with the source.")
public final class VerifyCommand extends PipelineCommand {
  @Option(names = "--repair", description = "Rewrite the rows that differ.")
  boolean repair;

  @Override
  int execute(PipelineSettings settings, PrintWriter out) {
    List<VerifyResult> verdicts = new ArrayList<>();
    IngestEngine engine = new IngestEngine(settings);
    try (ProgressDisplay unused = ProgressDisplay.start(engine.control().activity())) {
      engine.verify(
          repair,
          verdict -> {
            verdicts.add(verdict);
            print(verdict, out);
          });
    }
    List<FirnException> failures =
        verdicts.stream().flatMap(verdict -> verdict.failure().stream()).toList();
    if (!failures.isEmpty()) {
      warn("%d of %d tables could not be read.".formatted(failures.size(), verdicts.size()));
    }
    return verdicts.stream().anyMatch(verdict -> verdict.differences() > 0 && !verdict.repaired())
        ? ExitStatus.DIFFERENCES
        : failures.stream().mapToInt(ExitStatus::of).max().orElse(ExitStatus.DONE);
  }

  private void print(VerifyResult verdict, PrintWriter out) {
    String result =
        verdict.notCompared().map(why -> "not compared, because " + why).orElse(summary(verdict));
    out.println(TextTable.printable(verdict.table() + ": " + result));
    for (VerifyResult.Difference difference : verdict.examples()) {
      out.println(
          "  "
              + difference.kind().name().toLowerCase(Locale.ROOT).replace('_', ' ')
              + ": "
              + TextTable.printable(difference.key()));
    }
    if (verdict.differences() > verdict.examples().size()) {
      out.printf(
          Locale.ROOT, "  and %,d more%n", verdict.differences() - verdict.examples().size());
    }
    out.flush();
  }

  private String summary(VerifyResult verdict) {
    String compared =
        String.format(
            Locale.ROOT,
            "%,d rows compared, %,d keys in flight",
            verdict.rows(),
            verdict.inFlight());
    if (verdict.differences() == 0) {
      return "equal (" + compared + ")";
    }
    String remedy =
        repair
            ? "Not repaired. To mend them: firn recopy " + verdict.table()
            : "To mend them: firn verify --repair";
    return String.format(
        Locale.ROOT,
        "%,d keys differ (%s). %s",
        verdict.differences(),
        compared,
        verdict.repaired() ? "Repaired." : remedy);
  }
}
