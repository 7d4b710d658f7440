package dev.firn.benchmarks;

import dev.firn.benchmarks.contenders.BenchmarkPipeline;
import dev.firn.benchmarks.contenders.LogReaderKind;
import dev.firn.benchmarks.measure.ProcessCost;
import dev.firn.benchmarks.measure.ProcessMeter;
import dev.firn.benchmarks.measure.Target;
import dev.firn.benchmarks.workload.PostgresWorkload;
import dev.firn.benchmarks.workload.WorkloadShape;
import java.io.IOException;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;

/** What a scheduled run costs when nothing has changed. */
@Command(
    name = "idle",
    description = "Time a sync with nothing to do, on one table and on 200, beside firn status.",
    showDefaultValues = true)
final class IdleBenchmark extends BenchmarkCommand {
  @Option(names = "--rows", paramLabel = "N", description = "Rows in all, in either database.")
  long rows = 200_000;

  @Option(names = "--runs", paramLabel = "N", description = "How many runs to take the median of.")
  int runs = 3;

  @Option(names = "--readers", paramLabel = "NAME", split = ",", description = "Firn's readers.")
  List<LogReaderKind> readers = List.of(LogReaderKind.values());

  @Override
  void measure(ProcessMeter meter) throws IOException, SQLException, InterruptedException {
    requireAtLeast("--rows", rows, PostgresWorkload.MIN_ROWS);
    requireAtLeast("--runs", runs, 1);
    BenchmarkPipeline.warmUp(meter, readers);
    try (PostgresWorkload one = PostgresWorkload.load(WorkloadShape.STANDARD, rows);
        PostgresWorkload many = PostgresWorkload.load(WorkloadShape.MANY_TABLES, rows)) {
      System.out.printf(Locale.ROOT, "Idle. %s. Medians of %d run(s).%n", machine(one), runs);
      for (LogReaderKind reader : readers) {
        BenchmarkPipeline onOne = copied(one, meter, reader);
        BenchmarkPipeline onMany = copied(many, meter, reader);
        report(reader, onOne, onMany);
        onOne.check(one.digest());
        onMany.check(many.digest());
      }
    }
  }

  private static BenchmarkPipeline copied(
      PostgresWorkload workload, ProcessMeter meter, LogReaderKind reader)
      throws IOException, InterruptedException {
    BenchmarkPipeline pipeline = new BenchmarkPipeline(workload, meter, reader);
    pipeline.sync(workload.rows(), 0);
    return pipeline;
  }

  private void report(LogReaderKind reader, BenchmarkPipeline one, BenchmarkPipeline many)
      throws IOException, InterruptedException {
    List<ProcessCost> statuses = new ArrayList<>();
    List<ProcessCost> syncs = new ArrayList<>();
    List<ProcessCost> syncsOfMany = new ArrayList<>();
    for (int run = 0; run < runs; run++) {
      statuses.add(noted("status", one.firn("status", 0)));
      syncs.add(noted("sync", one.sync(0, 0)));
      syncsOfMany.add(noted("sync of 200 tables", many.sync(0, 0)));
    }
    double status = ProcessCost.median(statuses).wallSeconds();
    double sync = ProcessCost.median(syncs).wallSeconds();
    double syncOfMany = ProcessCost.median(syncsOfMany).wallSeconds();
    System.out.printf(
        Locale.ROOT,
        "%nreader: %s. status %.2f s; sync %.2f s; sync of 200 tables %.2f s.%n%s%n%s%n",
        reader,
        status,
        sync,
        syncOfMany,
        Target.atMost("An idle sync: times as long as status", sync / status, 2),
        Target.atMost("200 idle tables: times as long as one", syncOfMany / sync, 3));
  }
}
