package dev.firn.benchmarks;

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
final class MySql extends Part {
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
  void measure(Meter meter) throws IOException, SQLException, InterruptedException {
    requireAtLeast("--rows", rows, FEWEST_ROWS);
    requireAtLeast("--runs", runs, 1);
    Path launcher = Path.of(launcher());
    Path other = baseline.launcher(this).orElse(null);
    List<Cost> firnRuns = new ArrayList<>();
    List<Cost> baselineRuns = new ArrayList<>();
    Tree state = new Tree(meter.folder().resolve("state"));
    Tree saved = new Tree(meter.folder().resolve("saved"));
    try (MySqlOrders orders = MySqlOrders.load(rows)) {
      Files.writeString(meter.folder().resolve("firn.yaml"), FILE.formatted(orders.url()));
      // Untimed, as Firn's first start prepares the later ones. Debezium notes its position and
      // schema.
      sync(meter, launcher, rows, 0);
      debezium(meter, orders, 0);
      saved.replaceWith(state);
      int changes = orders.change();
      Digest source = orders.digest();

      Results results = new Results(Phase.CHANGES, changes);
      for (int run = 0; run < runs; run++) {
        state.replaceWith(saved);
        results.add(Entrant.DEBEZIUM, noted("Debezium", debezium(meter, orders, changes)));
        firnRuns.add(noted("Firn", drain(meter, launcher, changes, source)));
        if (other != null) {
          state.replaceWith(saved);
          baselineRuns.add(noted("Baseline", drain(meter, other, changes, source)));
        }
      }
      firnRuns.forEach(cost -> results.add(Entrant.FIRN_DEBEZIUM, cost));
      System.out.printf(
          Locale.ROOT,
          "MySQL %s, Java %d, %d processors. Whole client processes, from a cold start; medians of"
              + " %d run(s).%n%n%s%n%s%n%n",
          orders.version(),
          Runtime.version().feature(),
          Runtime.getRuntime().availableProcessors(),
          runs,
          results.table().replace(Entrant.FIRN_DEBEZIUM.title(), "Firn, into Iceberg    "),
          Target.atLeast(
              "Firn's rate, as a share of Debezium's",
              results.rowsPerSecond(Entrant.FIRN_DEBEZIUM)
                  / results.rowsPerSecond(Entrant.DEBEZIUM),
              0.75));
      BaselineOption.printRatio(firnRuns, baselineRuns);
      System.out.println(
          "Each run's lake equalled the source in every value, and Debezium's counts were right.");
    }
  }

  private static Cost debezium(Meter meter, MySqlOrders orders, int changes)
      throws IOException, InterruptedException {
    Path output = meter.folder().resolve("debezium.out");
    Cost cost =
        meter.run(
            "Debezium",
            Meter.java(
                    MySqlCounter.class,
                    Integer.toString(orders.port()),
                    meter.folder().resolve("state").toString(),
                    Integer.toString(changes))
                .redirectOutput(output.toFile()));
    int tenth = changes / 10;
    WrongResult.unlessEqual(
        "Debezium's count of each operation",
        Files.readString(output).strip(),
        new TreeMap<>(changes == 0 ? Map.of() : Map.of("u", 7 * tenth, "c", 2 * tenth, "d", tenth))
            .toString());
    return cost;
  }

  private static Cost drain(Meter meter, Path launcher, int changes, Digest source)
      throws IOException, InterruptedException {
    Cost cost = sync(meter, launcher, 0, changes);
    WrongResult.unlessEqual(
        "Firn's lake",
        Digests.ofLake(meter.folder().resolve("state/lake"), List.of(Workload.TABLE)),
        source);
    return cost;
  }

  private static Cost sync(Meter meter, Path launcher, int copied, int changes)
      throws IOException, InterruptedException {
    Path output = meter.folder().resolve("firn.out");
    Tree lake = new Tree(meter.folder().resolve("state/lake"));
    Set<Path> before = lake.paths();
    Cost cost = meter.sync(launcher, output);
    // A second copy would also end in an equal table, without reading a change.
    WrongResult.unlessEqual(
        "Whether Firn reported just this work",
        Files.readString(output)
            .contains(
                String.format(
                    Locale.ROOT, " %,d rows copied, %,d changes applied", copied, changes)),
        true);
    return cost.withWritten(lake.bytesBeyond(before));
  }
}
