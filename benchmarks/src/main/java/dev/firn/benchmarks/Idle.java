package dev.firn.benchmarks;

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
final class Idle extends Part {
  @Option(names = "--rows", paramLabel = "N", description = "Rows in all, in either database.")
  long rows = 200_000;

  @Option(names = "--runs", paramLabel = "N", description = "How many runs to take the median of.")
  int runs = 3;

  @Option(names = "--readers", paramLabel = "NAME", split = ",", description = "Firn's readers.")
  List<Reader> readers = List.of(Reader.values());

  @Override
  void measure(Meter meter) throws IOException, SQLException, InterruptedException {
    requireAtLeast("--rows", rows, FEWEST_ROWS);
    requireAtLeast("--runs", runs, 1);
    Pipeline.warmUp(meter, readers);
    try (Workload one = Workload.load(Shape.STANDARD, rows);
        Workload many = Workload.load(Shape.MANY_TABLES, rows)) {
      System.out.printf(Locale.ROOT, "Idle. %s. Medians of %d run(s).%n", machine(one), runs);
      for (Reader reader : readers) {
        Pipeline onOne = copied(one, meter, reader);
        Pipeline onMany = copied(many, meter, reader);
        report(reader, onOne, onMany);
        onOne.check(one.digest());
        onMany.check(many.digest());
      }
    }
  }

  private static Pipeline copied(Workload workload, Meter meter, Reader reader)
      throws IOException, InterruptedException {
    Pipeline pipeline = new Pipeline(workload, meter, reader);
    pipeline.sync(workload.rows(), 0);
    return pipeline;
  }

  private void report(Reader reader, Pipeline one, Pipeline many)
      throws IOException, InterruptedException {
    List<Cost> statuses = new ArrayList<>();
    List<Cost> syncs = new ArrayList<>();
    List<Cost> syncsOfMany = new ArrayList<>();
    for (int run = 0; run < runs; run++) {
      statuses.add(noted("status", one.firn("status", 0)));
      syncs.add(noted("sync", one.sync(0, 0)));
      syncsOfMany.add(noted("sync of 200 tables", many.sync(0, 0)));
    }
    double status = Cost.median(statuses).wallSeconds();
    double sync = Cost.median(syncs).wallSeconds();
    double syncOfMany = Cost.median(syncsOfMany).wallSeconds();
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
