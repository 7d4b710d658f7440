package dev.firn.benchmarks;

import dev.firn.benchmarks.contenders.BenchmarkPipeline;
import dev.firn.benchmarks.contenders.LogReaderKind;
import dev.firn.benchmarks.measure.ProcessMeter;
import dev.firn.benchmarks.measure.Target;
import dev.firn.benchmarks.measure.WrongResultException;
import dev.firn.benchmarks.workload.PostgresWorkload;
import dev.firn.benchmarks.workload.RowChecksums;
import dev.firn.benchmarks.workload.TrinoChecksum;
import dev.firn.benchmarks.workload.WorkloadShape;
import dev.firn.catalog.Lake;
import dev.firn.catalog.embedded.EmbeddedLake;
import dev.firn.examples.support.TrinoPlugin;
import dev.firn.servers.LocalTrino;
import java.io.IOException;
import java.nio.file.Path;
import java.sql.SQLException;
import java.util.List;
import java.util.Locale;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;

/** What Trino takes to read a table, and its changes, through Firn's plugin. */
@Command(
    name = "reading",
    description = "Time Trino's scan through the plugin, and system.changes, against a plain scan.",
    showDefaultValues = true)
final class ReadingBenchmark extends BenchmarkCommand {
  private static final String TABLE = "public." + PostgresWorkload.TABLE;
  private static final String PLAIN = "lake." + TABLE;
  private static final String THROUGH_PLUGIN = "firn." + TABLE;

  @Option(names = "--rows", paramLabel = "N", description = "Rows in the table.")
  long rows = 2_000_000;

  @Option(
      names = "--changes",
      paramLabel = "N",
      description = "Updates in the feed, of random rows all over the table.")
  int changes = 1000;

  @Option(names = "--warm-ups", paramLabel = "N", description = "Untimed runs of each query.")
  int warmUps = 20;

  @Option(names = "--runs", paramLabel = "N", description = "How many runs to take the median of.")
  int runs = 15;

  @Override
  void measure(ProcessMeter meter) throws IOException, SQLException, InterruptedException {
    requireAtLeast("--rows", rows, PostgresWorkload.MIN_ROWS);
    requireAtLeast("--changes", changes, 1);
    requireAtLeast("--warm-ups", warmUps, 0);
    requireAtLeast("--runs", runs, 1);
    BenchmarkPipeline pipeline;
    long before;
    String machine;
    try (PostgresWorkload workload = PostgresWorkload.load(WorkloadShape.STANDARD, rows)) {
      pipeline = new BenchmarkPipeline(workload, meter, LogReaderKind.DIRECT);
      pipeline.sync(rows, 0);
      before = currentSnapshot(pipeline.lake());
      workload.update(1, changes);
      pipeline.sync(0, changes);
      machine = machine(workload);
    }
    TrinoPlugin plugin = TrinoPlugin.install(pipeline.file(), "lake", meter.folder());
    LocalTrino server = LocalTrino.builder().firnPlugin(plugin.jars()).forBenchmarks().start();
    try (TrinoScans trino = new TrinoScans(server)) {
      server.addCatalog("lake", new EmbeddedLake(pipeline.lake()).trinoProperties());
      server.addCatalog("firn", plugin.catalogAllowing(TABLE));
      String feed = "TABLE(firn.system.changes('%s', %s))".formatted(TABLE, before);
      check(trino, feed, before);
      print(
          machine,
          trino.timeScans(
              List.of(PLAIN, THROUGH_PLUGIN, feed, "(SELECT * FROM " + PLAIN + " WHERE id = 1)"),
              warmUps,
              runs));
    }
  }

  /** The view has the table's rows, and the old rows plus the feed are the new ones. */
  private static void check(TrinoScans trino, String feed, long before) throws SQLException {
    String checksum = "SELECT " + TrinoChecksum.SQL + " FROM ";
    WrongResultException.unlessEqual(
        "The plugin's view", trino.first(checksum + THROUGH_PLUGIN), trino.first(checksum + PLAIN));
    String sum = "(SELECT sum(" + TrinoChecksum.ROW_SQL + ") FROM %s)";
    WrongResultException.unlessEqual(
        "The checksum of the old rows and the feed",
        trino.first(
            "SELECT %s - %s + %s"
                .formatted(
                    sum.formatted(PLAIN + " FOR VERSION AS OF " + before),
                    sum.formatted(feed + " WHERE __commit_event = 'update_preimage'"),
                    sum.formatted(feed + " WHERE __commit_event = 'update_postimage'"))),
        trino.first("SELECT " + sum.formatted(PLAIN)));
  }

  private void print(String machine, List<Double> seconds) {
    System.out.printf(
        Locale.ROOT,
        """
        Trino reads every column of %,d rows, after %,d random updates. %s. Medians of %d run(s).

        A full scan of the Iceberg catalog: %.3f s; through the plugin: %.3f s.
        The feed of the updates: %.3f s. One row of the Iceberg catalog, by key: %.3f s.
        %s
        %s
        """,
        rows,
        changes,
        machine,
        runs,
        seconds.get(0),
        seconds.get(1),
        seconds.get(2),
        seconds.get(3),
        Target.atMost(
            "Through the plugin: times the plain scan", seconds.get(1) / seconds.get(0), 1.1),
        Target.atMost("The feed: share of the plain scan", seconds.get(2) / seconds.get(0), 0.33));
  }

  private static long currentSnapshot(Path folder) {
    try (Lake lake = Lake.embedded(folder)) {
      return RowChecksums.table(lake, PostgresWorkload.TABLE).currentSnapshot().snapshotId();
    }
  }
}
