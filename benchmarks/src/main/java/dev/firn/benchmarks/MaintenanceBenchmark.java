package dev.firn.benchmarks;

import dev.firn.benchmarks.contenders.BenchmarkPipeline;
import dev.firn.benchmarks.contenders.LogReaderKind;
import dev.firn.benchmarks.contenders.RunningService;
import dev.firn.benchmarks.measure.FolderTree;
import dev.firn.benchmarks.measure.ProcessMeter;
import dev.firn.benchmarks.measure.Samples;
import dev.firn.benchmarks.measure.Target;
import dev.firn.benchmarks.measure.WrongResultException;
import dev.firn.benchmarks.workload.PostgresWorkload;
import dev.firn.benchmarks.workload.RowChecksum;
import dev.firn.benchmarks.workload.RowChecksums;
import dev.firn.benchmarks.workload.TrinoChecksum;
import dev.firn.benchmarks.workload.WorkloadShape;
import dev.firn.catalog.Lake;
import java.io.IOException;
import java.net.URI;
import java.nio.file.Path;
import java.sql.SQLException;
import java.util.List;
import java.util.Locale;
import java.util.concurrent.TimeUnit;
import org.apache.iceberg.HasTableOperations;
import org.apache.iceberg.Table;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;

/** Whether a table stays fast and small under many small commits, with nobody tending it. */
@Command(
    name = "maintenance",
    description = "Measure a table that firn run has given many commits of 1,000 random updates.",
    showDefaultValues = true)
final class MaintenanceBenchmark extends BenchmarkCommand {
  private static final int UPDATES_PER_COMMIT = 1000;
  private static final int WINDOW = 100;
  private static final int WARM_UP_SCANS = 8;
  private static final long POLL_MILLISECONDS = 100;

  /** Reading the metadata takes a processor from Firn, so it is done far less often. */
  private static final int POLLS_PER_HISTORY = 20;

  private static final long PATIENCE_NANOS = TimeUnit.MINUTES.toNanos(3);

  @Option(names = "--rows", paramLabel = "N", description = "Rows in the table.")
  long rows = 2_000_000;

  @Option(names = "--commits", paramLabel = "N", description = "How many commits.")
  int commits = 2000;

  @Option(names = "--reader", paramLabel = "NAME", description = "${COMPLETION-CANDIDATES}.")
  LogReaderKind reader = LogReaderKind.DIRECT;

  @Option(names = "--retain", paramLabel = "TIME", description = "Firn's maintenance.retain.")
  String retain = "10s";

  @Option(
      names = "--runs",
      paramLabel = "N",
      description = "How many of Trino's scans to take the median of; 0 leaves Trino out.")
  int runs = 9;

  @Override
  void measure(ProcessMeter meter) throws IOException, SQLException, InterruptedException {
    requireAtLeast("--rows", rows, PostgresWorkload.MIN_ROWS);
    requireAtLeast("--commits", commits, 3);
    requireAtLeast("--runs", runs, 0);
    try (PostgresWorkload workload = PostgresWorkload.load(WorkloadShape.STANDARD, rows)) {
      BenchmarkPipeline pipeline =
          new BenchmarkPipeline(
              workload,
              meter,
              reader,
              "commit: {interval: 1h, max-rows: " + UPDATES_PER_COMMIT + "}",
              "maintenance: {retain: " + retain + "}");
      pipeline.sync(rows, 0);
      System.err.println("Making the updates...");
      // All of them first, so that Firn never waits for the source.
      workload.update(commits, UPDATES_PER_COMMIT);
      try (Lake lake = Lake.embedded(pipeline.lake())) {
        Table table = RowChecksums.table(lake, PostgresWorkload.TABLE);
        SnapshotHistory history = new SnapshotHistory(table);
        CommitLog log = drain(pipeline, history);
        RowChecksum source = workload.digest();
        pipeline.check(source);
        System.out.printf(
            Locale.ROOT,
            "Maintenance of %,d rows under %,d commits, reader: %s, retain: %s. %s.%n%n",
            rows,
            commits,
            reader,
            retain,
            machine(workload));
        printCommits(log);
        printWrites(log, history);
        printMetadata(table, pipeline.lake());

        BenchmarkPipeline fresh = new BenchmarkPipeline(workload, meter, reader);
        fresh.sync(rows, 0);
        fresh.firn("maintain", 0);
        fresh.check(source);
        printSizes(table, history, fresh.lake());
        if (runs > 0) {
          printScans(pipeline.lake(), fresh.lake());
        }
      }
    }
  }

  /** Runs the service until its last commit, and leaves the table as that left it. */
  private CommitLog drain(BenchmarkPipeline pipeline, SnapshotHistory history)
      throws IOException, InterruptedException {
    CommitLog log = new CommitLog();
    try (RunningService service = pipeline.serve()) {
      long lastProgress = System.nanoTime();
      for (int poll = 1; log.changes() < (long) commits * UPDATES_PER_COMMIT; poll++) {
        Thread.sleep(POLL_MILLISECONDS);
        service.requireAlive();
        int before = log.commits();
        log.catchUp(service.log());
        if (log.commits() > before) {
          lastProgress = System.nanoTime();
        } else if (System.nanoTime() - lastProgress > PATIENCE_NANOS) {
          throw service.failure("stopped committing");
        }
        if (log.commits() / WINDOW > before / WINDOW) {
          System.err.println("  " + log.commits() + " commits");
        }
        if (poll % POLLS_PER_HISTORY == 0) {
          history.poll();
        }
      }
      service.stop();
      log.catchUp(service.log());
    }
    history.poll();
    WrongResultException.unlessEqual("Firn's commits", log.commits(), commits);
    return log;
  }

  private void printCommits(CommitLog log) {
    int window = Math.min(WINDOW, commits / 3);
    System.out.printf(
        Locale.ROOT, "Commits %d to %d against the last %d%n", window + 1, 2 * window, window);
    printGrowth("Commit", log.durations(window, window), log.durations(commits - window, window));
    printGrowth("Commit to commit", log.gaps(window, window), log.gaps(commits - window, window));
    System.out.println(Target.atMost("Warnings, errors and retries", log.failures().size(), 0));
    log.failures().forEach(line -> System.out.println("    " + line));
  }

  private static void printGrowth(String what, Samples early, Samples late) {
    System.out.printf(
        Locale.ROOT,
        "  %s: mean %.1f ms, then %.1f ms; median %.1f ms, then %.1f ms.%n%s%n",
        what,
        early.mean(),
        late.mean(),
        early.median(),
        late.median(),
        Target.atMost(what + ": times as long, in all", late.mean() / early.mean(), 1.3));
  }

  private static void printWrites(CommitLog log, SnapshotHistory history) {
    System.out.printf(
        Locale.ROOT,
        """

        Write amplification: %.2f. %,d bytes of data and delete files for %,d of changed rows.
          %,d compactions wrote %,d bytes.
        """,
        (double) history.writtenBytes() / history.ingestedBytes(),
        history.writtenBytes(),
        history.ingestedBytes(),
        log.compactions(),
        log.compactedBytes());
    if (history.missed() > 0) {
      System.out.println("  INCOMPLETE: " + history.missed() + " snapshots expired unseen.");
    }
  }

  private static void printMetadata(Table table, Path lake) throws IOException {
    String current = ((HasTableOperations) table).operations().current().metadataFileLocation();
    Path file = Path.of(URI.create(current));
    System.out.printf(
        Locale.ROOT,
        "Metadata: %,d bytes in its folder, %,d in the current metadata.json, %,d of checkpoints.%n"
            + "The whole lake: %,d bytes.%n",
        new FolderTree(file.resolveSibling("")).bytes(),
        new FolderTree(file).bytes(),
        new FolderTree(lake.resolve("firn_meta")).bytes(),
        new FolderTree(lake).bytes());
  }

  private static void printSizes(Table table, SnapshotHistory history, Path freshLake)
      throws IOException {
    try (Lake lake = Lake.embedded(freshLake)) {
      long fresh = TableFiles.of(RowChecksums.table(lake, PostgresWorkload.TABLE)).bytes();
      long live = TableFiles.of(table).bytes();
      System.out.printf(
          Locale.ROOT,
          "%nLive data and delete files: %,d bytes; a freshly compacted copy: %,d.%n%s%n%s%n",
          live,
          fresh,
          Target.atMost("At the end: times the copy's size", (double) live / fresh, 1.5),
          Target.atMost(
              "At the worst snapshot: times the copy's size",
              (double) Math.max(live, history.mostLiveBytes()) / fresh,
              1.5));
    }
  }

  private void printScans(Path lake, Path freshLake) throws SQLException {
    try (TrinoScans trino = new TrinoScans()) {
      WrongResultException.unlessEqual(
          "Trino's view of the maintained table",
          trino.aggregate(lake, TrinoChecksum.SQL),
          trino.aggregate(freshLake, TrinoChecksum.SQL));
      List<Double> seconds = trino.time(List.of(lake, freshLake), WARM_UP_SCANS, runs);
      System.out.printf(
          Locale.ROOT,
          "%nTrino's full scan: %.3f s; of the copy: %.3f s. Medians of %d run(s).%n%s%n",
          seconds.get(0),
          seconds.get(1),
          runs,
          Target.atMost("Times as long as the copy's", seconds.get(0) / seconds.get(1), 1.5));
    }
  }
}
