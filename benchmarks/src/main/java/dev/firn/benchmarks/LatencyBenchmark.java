package dev.firn.benchmarks;

import dev.firn.benchmarks.contenders.BenchmarkPipeline;
import dev.firn.benchmarks.contenders.LogReaderKind;
import dev.firn.benchmarks.contenders.RunningService;
import dev.firn.benchmarks.measure.ProcessMeter;
import dev.firn.benchmarks.measure.Samples;
import dev.firn.benchmarks.measure.Target;
import dev.firn.benchmarks.workload.PostgresWorkload;
import dev.firn.benchmarks.workload.RowChecksums;
import dev.firn.benchmarks.workload.WorkloadShape;
import dev.firn.catalog.Lake;
import java.io.IOException;
import java.sql.Connection;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.List;
import java.util.Locale;
import java.util.concurrent.TimeUnit;
import java.util.stream.IntStream;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;

/** The time from a commit in the source until the lake's current snapshot has it. */
@Command(
    name = "latency",
    description = "Measure how soon firn run makes a steady stream of commits readable.",
    showDefaultValues = true)
final class LatencyBenchmark extends BenchmarkCommand {
  @Option(names = "--rows", paramLabel = "N", description = "Rows in the table at the start.")
  long rows = 2_000_000;

  @Option(names = "--rate", paramLabel = "N", description = "Changes a second, 100 to a commit.")
  int rate = 5000;

  @Option(names = "--seconds", paramLabel = "N", description = "How long to keep that up.")
  int seconds = 60;

  @Option(names = "--readers", paramLabel = "NAME", split = ",", description = "Firn's readers.")
  List<LogReaderKind> readers = List.of(LogReaderKind.values());

  @Override
  void measure(ProcessMeter meter) throws IOException, SQLException, InterruptedException {
    requireAtLeast("--rows", rows, PostgresWorkload.MIN_ROWS);
    requireAtLeast("--rate", rate, PostgresWorkload.CHANGES_PER_TRANSACTION);
    requireAtLeast("--seconds", seconds, 1);
    BenchmarkPipeline.warmUp(meter, readers);
    try (PostgresWorkload workload = PostgresWorkload.load(WorkloadShape.STANDARD, rows)) {
      System.out.printf(Locale.ROOT, "Latency, interval: 1s. %s.%n", machine(workload));
      for (LogReaderKind reader : readers) {
        BenchmarkPipeline pipeline =
            new BenchmarkPipeline(workload, meter, reader, "commit: {interval: 1s}");
        pipeline.sync(workload.rowsNow(), 0);
        String report;
        try (RunningService service = pipeline.serve();
            Lake lake = Lake.embedded(pipeline.lake());
            CommitPoller sightings =
                new CommitPoller(RowChecksums.table(lake, PostgresWorkload.TABLE), service)) {
          report = stream(workload, sightings);
          service.stop();
        }
        pipeline.check(workload.digest());
        pipeline.remove();
        System.out.printf("%nreader: %s. %s%n", reader, report);
      }
    }
  }

  private String stream(PostgresWorkload workload, CommitPoller sightings)
      throws IOException, SQLException, InterruptedException {
    int commits = (int) ((long) seconds * rate / PostgresWorkload.CHANGES_PER_TRANSACTION);
    long gap = TimeUnit.SECONDS.toNanos(PostgresWorkload.CHANGES_PER_TRANSACTION) / rate;
    long[] positions = new long[commits];
    long[] committed = new long[commits];
    long start;
    try (Connection connection = workload.connect();
        Statement session = connection.createStatement()) {
      // The service's own start is no part of a commit's delay.
      sightings.await(workload.changeOnce(session));
      System.err.println("Streaming for " + seconds + " s...");
      start = System.nanoTime();
      for (int commit = 0; commit < commits; commit++) {
        TimeUnit.NANOSECONDS.sleep(start + commit * gap - System.nanoTime());
        positions[commit] = workload.changeOnce(session);
        committed[commit] = System.nanoTime();
      }
    }
    sightings.await(positions[commits - 1]);
    Samples delays =
        new Samples(
            IntStream.range(0, commits)
                .mapToDouble(i -> (sightings.firstPast(positions[i]) - committed[i]) / 1e9));
    double elapsed = Math.max(seconds, (committed[commits - 1] - start) / 1e9);
    return String.format(
        Locale.ROOT,
        "%,d commits, %,.0f changes/s. Readable after: 50%% %.2f s, 90%% %.2f s, 99%% %.2f s,"
            + " all %.2f s.%n%s",
        commits,
        commits / elapsed * PostgresWorkload.CHANGES_PER_TRANSACTION,
        delays.percentile(50),
        delays.percentile(90),
        delays.percentile(99),
        delays.percentile(100),
        Target.atMost(
            "Seconds within which 99% of commits are readable", delays.percentile(99), 3));
  }
}
