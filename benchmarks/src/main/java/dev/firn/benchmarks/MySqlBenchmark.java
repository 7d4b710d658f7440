package dev.firn.benchmarks;

import dev.firn.benchmarks.contenders.ContenderKind;
import dev.firn.benchmarks.contenders.MySqlCounter;
import dev.firn.benchmarks.measure.FolderTree;
import dev.firn.benchmarks.measure.ProcessCost;
import dev.firn.benchmarks.measure.ProcessMeter;
import dev.firn.benchmarks.measure.Target;
import dev.firn.benchmarks.measure.WrongResultException;
import dev.firn.benchmarks.workload.MySqlWorkload;
import dev.firn.benchmarks.workload.Phase;
import dev.firn.benchmarks.workload.PostgresWorkload;
import dev.firn.benchmarks.workload.RowChecksum;
import dev.firn.benchmarks.workload.RowChecksums;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

@Command(
    name = "mysql",
    description = "Time Firn's drain of MySQL's binlog, beside Debezium into a counter.",
    showDefaultValues = true)
final class MySqlBenchmark extends BenchmarkCommand {
  private static final String FILE =
      """
      name: orders
      source: {type: mysql, url: "%s?sslMode=disabled"}
      lake: {path: state/lake}
      cache-dir: state/cache
      """;

  @Option(
      names = "--rows",
      paramLabel = "N",
      description = "Rows of the table; half as many changes follow.")
  int rows = 1_000_000;

  @Option(names = "--runs", paramLabel = "N", description = "How many runs to take the median of.")
  int runs = 3;

  @Mixin BaselineOption baseline = new BaselineOption();

  @Override
  void measure(ProcessMeter meter) throws IOException, SQLException, InterruptedException {
    requireAtLeast("--rows", rows, PostgresWorkload.MIN_ROWS);
    requireAtLeast("--runs", runs, 1);
    Path launcher = Path.of(launcher());
    Path other = baseline.launcher(this).orElse(null);
    List<ProcessCost> firnRuns = new ArrayList<>();
    List<ProcessCost> baselineRuns = new ArrayList<>();
    FolderTree state = new FolderTree(meter.folder().resolve("state"));
    FolderTree saved = new FolderTree(meter.folder().resolve("saved"));
    try (MySqlWorkload orders = MySqlWorkload.load(rows)) {
      Files.writeString(meter.folder().resolve("firn.yaml"), FILE.formatted(orders.url()));
      // Untimed, as Firn's first start prepares the later ones. Debezium notes its position and
      // schema.
      sync(meter, launcher, rows, 0);
      debezium(meter, orders, 0);
      saved.replaceWith(state);
      int changes = orders.change();
      RowChecksum source = orders.digest();

      PhaseResults results = new PhaseResults(Phase.CHANGES, changes);
      for (int run = 0; run < runs; run++) {
        state.replaceWith(saved);
        results.add(ContenderKind.DEBEZIUM, noted("Debezium", debezium(meter, orders, changes)));
        firnRuns.add(noted("Firn", drain(meter, launcher, changes, source)));
        if (other != null) {
          state.replaceWith(saved);
          baselineRuns.add(noted("Baseline", drain(meter, other, changes, source)));
        }
      }
      firnRuns.forEach(cost -> results.add(ContenderKind.FIRN_DEBEZIUM, cost));
      System.out.printf(
          Locale.ROOT,
          "MySQL %s, Java %d, %d processors. Whole client processes, from a cold start; medians of"
              + " %d run(s).%n%n%s%n%s%n%n",
          orders.version(),
          Runtime.version().feature(),
          Runtime.getRuntime().availableProcessors(),
          runs,
          results.table().replace(ContenderKind.FIRN_DEBEZIUM.title(), "Firn, into Iceberg    "),
          Target.atLeast(
              "Firn's rate, as a share of Debezium's",
              results.rowsPerSecond(ContenderKind.FIRN_DEBEZIUM)
                  / results.rowsPerSecond(ContenderKind.DEBEZIUM),
              0.75));
      BaselineOption.printRatio(firnRuns, baselineRuns);
      System.out.println(
          "Each run's lake equalled the source in every value, and Debezium's counts were right.");
    }
  }

  private static ProcessCost debezium(ProcessMeter meter, MySqlWorkload orders, int changes)
      throws IOException, InterruptedException {
    Path output = meter.folder().resolve("debezium.out");
    ProcessCost cost =
        meter.run(
            "Debezium",
            ProcessMeter.java(
                    MySqlCounter.class,
                    Integer.toString(orders.port()),
                    meter.folder().resolve("state").toString(),
                    Integer.toString(changes))
                .redirectOutput(output.toFile()));
    int tenth = changes / 10;
    WrongResultException.unlessEqual(
        "Debezium's count of each operation",
        Files.readString(output).strip(),
        new TreeMap<>(changes == 0 ? Map.of() : Map.of("u", 7 * tenth, "c", 2 * tenth, "d", tenth))
            .toString());
    return cost;
  }

  private static ProcessCost drain(
      ProcessMeter meter, Path launcher, int changes, RowChecksum source)
      throws IOException, InterruptedException {
    ProcessCost cost = sync(meter, launcher, 0, changes);
    WrongResultException.unlessEqual(
        "Firn's lake",
        RowChecksums.ofLake(meter.folder().resolve("state/lake"), List.of(PostgresWorkload.TABLE)),
        source);
    return cost;
  }

  private static ProcessCost sync(ProcessMeter meter, Path launcher, int copied, int changes)
      throws IOException, InterruptedException {
    Path output = meter.folder().resolve("firn.out");
    FolderTree lake = new FolderTree(meter.folder().resolve("state/lake"));
    Set<Path> before = lake.paths();
    ProcessCost cost = meter.sync(launcher, output);
    // A second copy would also end in an equal table, without reading a change.
    WrongResultException.unlessEqual(
        "Whether Firn reported just this work",
        Files.readString(output)
            .contains(
                String.format(
                    Locale.ROOT, " %,d rows copied, %,d changes applied", copied, changes)),
        true);
    return cost.withWritten(lake.bytesBeyond(before));
  }
}
