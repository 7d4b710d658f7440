package dev.firn.benchmarks;

import static java.util.stream.Collectors.joining;

import dev.firn.benchmarks.contenders.FlinkProcess;
import dev.firn.benchmarks.measure.FolderTree;
import dev.firn.benchmarks.measure.ProcessCost;
import dev.firn.benchmarks.measure.ProcessMeter;
import dev.firn.benchmarks.measure.Target;
import dev.firn.benchmarks.measure.WrongResultException;
import dev.firn.benchmarks.workload.Order;
import dev.firn.benchmarks.workload.OrderHistory;
import dev.firn.benchmarks.workload.PostgresWorkload;
import dev.firn.benchmarks.workload.RowChecksums;
import dev.firn.benchmarks.workload.TrinoChecksum;
import dev.firn.catalog.Lake;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.EnumMap;
import java.util.EnumSet;
import java.util.Iterator;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.function.ToDoubleFunction;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.iceberg.Table;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;

/** Firn's sink beside Iceberg's own: the jobs in {@code benchmarks/flink-sinks}. */
@Command(
    name = "flink",
    description =
        "Time Firn's Flink sink beside Iceberg's own, and Trino's scan of what they leave.",
    showDefaultValues = true)
final class FlinkSinksBenchmark extends BenchmarkCommand {
  private static final String MODULE = "benchmarks/flink-sinks";
  private static final int TASKS = Runtime.getRuntime().availableProcessors();
  private static final int WARM_UP_SCANS = 3;

  enum Sink {
    ICEBERG("Iceberg, unpartitioned", "IcebergJob", "buckets=0"),
    ICEBERG_BUCKETS("Iceberg, in buckets", "IcebergJob", "buckets=" + TASKS),
    FIRN("Firn", "FirnSinkJob", "maintenance=true"),
    FIRN_UNMAINTAINED("Firn, no upkeep", "FirnSinkJob", "maintenance=false");

    private final String title;
    private final String job;
    private final String setting;

    Sink(String title, String job, String setting) {
      this.title = title;
      this.job = job;
      this.setting = setting;
    }

    boolean isFirn() {
      return this == FIRN || this == FIRN_UNMAINTAINED;
    }

    @Override
    public String toString() {
      return name().toLowerCase(Locale.ROOT).replace('_', '-');
    }
  }

  private record Result(Sink sink, ProcessCost cost, TableFiles files, double scanSeconds) {}

  @Option(
      names = "--rows",
      paramLabel = "N",
      description = "Rows to insert; as many changes follow.")
  int rows = 2_000_000;

  @Option(
      names = "--checkpoints",
      paramLabel = "SECONDS",
      description = "Flink's checkpoint interval.")
  int interval = 3;

  @Option(
      names = "--runs",
      paramLabel = "N",
      description = "How many runs of a sink to take the median of.")
  int runs = 1;

  @Option(
      names = "--scans",
      paramLabel = "N",
      description = "How many of Trino's scans to take the median of.")
  int scans = 5;

  @Option(names = "--sinks", paramLabel = "NAME", split = ",", description = "Who takes part.")
  List<Sink> sinks = List.of(Sink.values());

  @Override
  void measure(ProcessMeter meter) throws IOException, SQLException, InterruptedException {
    requireAtLeast("--rows", rows, PostgresWorkload.MIN_ROWS);
    requireAtLeast("--checkpoints", interval, 1);
    requireAtLeast("--runs", runs, 1);
    requireAtLeast("--scans", scans, 1);
    FlinkProcess.build(meter, MODULE);
    Map<Sink, List<ProcessCost>> costs = new EnumMap<>(Sink.class);
    for (int run = 0; run < runs; run++) {
      for (Sink sink : EnumSet.copyOf(sinks)) {
        costs
            .computeIfAbsent(sink, unused -> new ArrayList<>())
            .add(noted(sink.title, write(meter, sink)));
      }
    }
    List<Path> lakes = costs.keySet().stream().map(sink -> lake(meter, sink)).toList();
    Iterator<Double> scanSeconds = checkAndScan(lakes).iterator();
    List<Result> results = new ArrayList<>();
    for (Map.Entry<Sink, List<ProcessCost>> entry : costs.entrySet()) {
      Sink sink = entry.getKey();
      results.add(
          new Result(
              sink, ProcessCost.median(entry.getValue()), files(meter, sink), scanSeconds.next()));
    }
    print(results);
  }

  /** Its wall time is the job's own, from its submission to its end. The rest is the process's. */
  private ProcessCost write(ProcessMeter meter, Sink sink)
      throws IOException, InterruptedException {
    FolderTree folder = new FolderTree(lake(meter, sink).resolveSibling(""));
    Path output = meter.folder().resolve("job.out");
    folder.delete();
    ProcessCost process =
        meter.run(
            sink.title,
            FlinkProcess.command(
                    MODULE,
                    "dev.firn.benchmarks.sinks." + sink.job,
                    "parallelism.default=" + TASKS,
                    "execution.checkpointing.interval=" + interval + "s",
                    "execution.checkpointing.dir=file://" + folder.root().resolve("checkpoints"),
                    "folder=" + folder.root(),
                    "copies=" + rows / TASKS,
                    "events=" + eventsPerTask(),
                    sink.setting)
                .redirectOutput(output.toFile()));
    return new ProcessCost(
        Double.parseDouble(Files.readString(output).strip()),
        process.cpuSeconds(),
        process.peakBytes(),
        (double) new FolderTree(lake(meter, sink)).bytes());
  }

  private List<Double> checkAndScan(List<Path> lakes) throws SQLException {
    System.err.println("Checking with Trino...");
    String expected =
        TrinoChecksum.of(IntStream.range(0, TASKS).boxed().flatMap(this::rowsAtTheEnd));
    try (TrinoScans trino = new TrinoScans()) {
      for (Path lake : lakes) {
        WrongResultException.unlessEqual(
            "Trino's view of " + lake, trino.aggregate(lake, TrinoChecksum.SQL), expected);
      }
      return trino.time(lakes, WARM_UP_SCANS, scans);
    }
  }

  private Stream<Order> rowsAtTheEnd(int task) {
    OrderHistory history = new OrderHistory(task, TASKS, rows / TASKS, eventsPerTask());
    for (int event = 0; event < eventsPerTask(); event++) {
      history.next();
    }
    return history.rows();
  }

  private static TableFiles files(ProcessMeter meter, Sink sink) throws IOException {
    try (Lake lake = Lake.embedded(lake(meter, sink))) {
      Table table = RowChecksums.table(lake, PostgresWorkload.TABLE);
      WrongResultException.unlessEqual(
          "The types in the table of " + sink,
          table.schema().columns().stream()
              .map(column -> column.type().toString())
              .collect(joining(" ")),
          "long int string decimal(12, 2) int string uuid timestamptz timestamptz boolean");
      return TableFiles.of(table);
    }
  }

  private void print(List<Result> results) {
    long events = (long) eventsPerTask() * TASKS;
    System.out.printf(
        Locale.ROOT,
        """
        Flink sinks: %,d inserts and as many changes. Java %d, %d tasks, checkpoints every %d s.
        Medians of %d run(s), and of %d scan(s).

        %-24s %9s %10s %9s %9s %9s
        """,
        events / 2,
        Runtime.version().feature(),
        TASKS,
        interval,
        runs,
        scans,
        "Writing",
        "job",
        "events/s",
        "CPU",
        "peak RSS",
        "written");
    for (Result result : results) {
      ProcessCost cost = result.cost;
      System.out.printf(
          Locale.ROOT,
          "  %-22s %7.2f s %,10.0f %7.2f s %,6.0f MB %,6.0f MB%n",
          result.sink.title,
          cost.wallSeconds(),
          events / cost.wallSeconds(),
          cost.cpuSeconds(),
          cost.peakBytes() / (1 << 20),
          cost.writtenBytes() / (1 << 20));
    }
    System.out.printf(
        "%n%-24s %9s %10s %9s %10s %8s %17s%n",
        "Reading", "scan", "snapshots", "live", "data files", "vectors", "equality deletes");
    for (Result result : results) {
      TableFiles files = result.files;
      System.out.printf(
          Locale.ROOT,
          "  %-22s %7.2f s %10d %,6d MB %10d %8d %,17d%n",
          result.sink.title,
          result.scanSeconds,
          files.snapshots(),
          files.bytes() >> 20,
          files.dataFiles(),
          files.vectors(),
          files.equalityDeletes());
    }
    System.out.println("\nAgainst the better of Iceberg's layouts, for each figure");
    for (Result result : results) {
      if (result.sink.isFirn()) {
        System.out.println(
            against(results, result, "write rate", one -> one.cost.wallSeconds(), 1));
        System.out.println(against(results, result, "speed of the scan", Result::scanSeconds, 1.5));
      }
    }
    System.out.println("\nIn Trino, each sink's last table had every value that the events leave.");
  }

  private static Target against(
      List<Result> results,
      Result firn,
      String what,
      ToDoubleFunction<Result> seconds,
      double least) {
    double best =
        results.stream()
            .filter(one -> !one.sink.isFirn())
            .mapToDouble(seconds)
            .min()
            .orElse(Double.NaN);
    return Target.atLeast(
        firn.sink.title + ": times the " + what, best / seconds.applyAsDouble(firn), least);
  }

  private int eventsPerTask() {
    return rows / TASKS * 2;
  }

  private static Path lake(ProcessMeter meter, Sink sink) {
    return meter.folder().resolve(sink.toString()).resolve("lake");
  }
}
