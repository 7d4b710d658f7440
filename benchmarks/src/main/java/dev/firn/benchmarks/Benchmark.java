package dev.firn.benchmarks;

import dev.firn.benchmarks.contenders.BenchmarkPipeline;
import dev.firn.benchmarks.contenders.ContenderKind;
import dev.firn.benchmarks.contenders.FlinkCdc;
import dev.firn.benchmarks.contenders.FlinkProcess;
import dev.firn.benchmarks.contenders.LogReaderKind;
import dev.firn.benchmarks.measure.ProcessMeter;
import dev.firn.benchmarks.workload.PostgresWorkload;
import dev.firn.benchmarks.workload.WorkloadShape;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.SQLException;
import java.util.EnumSet;
import java.util.List;
import java.util.Locale;
import java.util.Set;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

/** The command. Without a part's name, it compares the contenders. */
@Command(
    name = "firn benchmark",
    description =
        "Time Firn beside PostgreSQL's own limit, Debezium and Flink CDC; or run another part.",
    showDefaultValues = true,
    subcommands = {
      ScaleBenchmark.class,
      LatencyBenchmark.class,
      IdleBenchmark.class,
      AgeBenchmark.class,
      SoakBenchmark.class,
      CloudBenchmark.class,
      EventFilesBenchmark.class,
      MySqlBenchmark.class,
      FlinkSinksBenchmark.class,
      MaintenanceBenchmark.class,
      ReadingBenchmark.class,
      MicroBenchmarks.class
    })
final class Benchmark extends BenchmarkCommand {
  @Option(
      names = "--rows",
      paramLabel = "N",
      description = "Rows of the standard workload; half as many changes follow.")
  long rows = 2_000_000;

  @Option(names = "--runs", paramLabel = "N", description = "How many runs to take the median of.")
  int runs = 3;

  @Option(
      names = "--workloads",
      paramLabel = "NAME",
      split = ",",
      description = "Any of ${COMPLETION-CANDIDATES}.")
  List<WorkloadShape> shapes = List.of(WorkloadShape.STANDARD);

  @Option(names = "--contenders", paramLabel = "NAME", split = ",", description = "Who takes part.")
  List<ContenderKind> entrants =
      Stream.of(ContenderKind.values()).filter(one -> !one.isBaseline()).toList();

  @Mixin BaselineOption baseline = new BaselineOption();

  @Option(names = "--verify", description = "Also time firn verify, on the standard workload.")
  boolean verify;

  @Option(
      names = "--chart",
      paramLabel = "FILE",
      description = "Draw the standard workload's results as an SVG.")
  @Nullable Path chart;

  private Benchmark() {}

  public static void main(String[] arguments) {
    new Benchmark().runAndExit(arguments);
  }

  @Override
  void measure(ProcessMeter meter) throws IOException, SQLException, InterruptedException {
    requireAtLeast("--rows", rows, PostgresWorkload.MIN_ROWS);
    requireAtLeast("--runs", runs, 1);
    List<LogReaderKind> readers = entrants.stream().flatMap(one -> one.reader().stream()).toList();
    if ((chart != null || verify) && !shapes.contains(WorkloadShape.STANDARD)) {
      throw badUsage("--chart and --verify need the standard workload.");
    }
    if (chart != null && !Files.isDirectory(chart.toAbsolutePath().resolveSibling("."))) {
      throw badUsage("The folder for --chart does not exist.");
    }
    if (verify && readers.isEmpty()) {
      throw badUsage("--verify needs Firn among the contenders.");
    }
    if (baseline.launcher(this).isEmpty()
        && entrants.stream().anyMatch(ContenderKind::isBaseline)) {
      throw badUsage("A baseline among the contenders needs --baseline.");
    }
    if (entrants.contains(ContenderKind.FLINK)) {
      FlinkProcess.build(meter, FlinkCdc.MODULE);
    }
    BenchmarkPipeline.warmUp(meter, readers);
    for (WorkloadShape shape : shapes) {
      try (PostgresWorkload workload = PostgresWorkload.load(shape, rows)) {
        compare(workload, meter);
      }
    }
    System.out.println(
        """
        Each figure is of a whole client process, from a cold start; the server's CPU is not counted.
        Unless marked wrong, each run's lake equalled the source in every value, or its counts were right.\
        """);
  }

  private void compare(PostgresWorkload workload, ProcessMeter meter)
      throws IOException, SQLException, InterruptedException {
    Set<ContenderKind> all = EnumSet.copyOf(entrants);
    if (baseline.launcher(this).isPresent()) {
      entrants.forEach(entrant -> entrant.baseline().ifPresent(all::add));
    }
    ContenderComparison comparison =
        new ContenderComparison(workload, meter, all, baseline.launcher(this), runs);
    comparison.run();
    System.out.printf(
        Locale.ROOT,
        "Workload: %s. %s. Medians of %d run(s).%n%n%s%n",
        workload.shape(),
        machine(workload),
        runs,
        comparison.report());
    if (workload.shape() == WorkloadShape.STANDARD && chart != null) {
      Files.writeString(chart, Chart.svg(comparison.phases()));
    }
    if (workload.shape() == WorkloadShape.STANDARD && verify) {
      System.out.println(comparison.timeVerify());
    }
  }
}
