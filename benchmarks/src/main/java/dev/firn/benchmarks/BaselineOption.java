package dev.firn.benchmarks;

import dev.firn.benchmarks.measure.ProcessCost;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Locale;
import java.util.Optional;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Option;

/** Another build of Firn, which takes turns with this one to show what a change costs. */
final class BaselineOption {
  @Option(
      names = "--baseline",
      paramLabel = "FILE",
      description = "Another build's bin/firn, to take turns with this one.")
  @Nullable Path launcher;

  Optional<Path> launcher(BenchmarkCommand command) {
    if (launcher != null && !Files.isExecutable(launcher)) {
      throw command.badUsage("--baseline must name another build's bin/firn.");
    }
    return Optional.ofNullable(launcher);
  }

  static void printRatio(List<ProcessCost> runs, List<ProcessCost> baselineRuns) {
    if (!baselineRuns.isEmpty()) {
      System.out.printf(
          Locale.ROOT,
          "  Firn, in times the baseline's wall time: %.3f%n",
          ProcessCost.median(runs).wallSeconds() / ProcessCost.median(baselineRuns).wallSeconds());
    }
  }
}
