package dev.firn.benchmarks;

import dev.firn.benchmarks.contenders.BenchmarkPipeline;
import dev.firn.benchmarks.contenders.LogReaderKind;
import dev.firn.benchmarks.measure.ProcessCost;
import dev.firn.benchmarks.measure.ProcessMeter;
import dev.firn.benchmarks.measure.Target;
import dev.firn.benchmarks.workload.PostgresWorkload;
import dev.firn.benchmarks.workload.RowChecksum;
import dev.firn.benchmarks.workload.WorkloadShape;
import java.io.IOException;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;

/** Firn on a table and on one ten times as large, taking turns. */
@Command(
    name = "scale",
    description = "Time the copy, a cold cache and a warm one, at ten times the rows.",
    showDefaultValues = true)
final class ScaleBenchmark extends BenchmarkCommand {
  /** Makes 10,000 updates of the default size. */
  private static final int ROWS_PER_COLD_TRANSACTION = 20_000;

  private static final int UPDATES_PER_TRANSACTION = 100;

  @Option(names = "--rows", paramLabel = "N", description = "Rows of the smaller table.")
  long rows = 2_000_000;

  @Option(names = "--runs", paramLabel = "N", description = "How many runs to take the median of.")
  int runs = 3;

  @Option(names = "--reader", paramLabel = "NAME", description = "${COMPLETION-CANDIDATES}.")
  LogReaderKind reader = LogReaderKind.DIRECT;

  @Option(names = "--heap", paramLabel = "SIZE", description = "Firn's -Xmx, at both sizes.")
  String heap = "2g";

  private record Size(PostgresWorkload workload, BenchmarkPipeline pipeline) {}

  private record Pair(ProcessCost small, ProcessCost large) {
    double growth() {
      return large.wallSeconds() / small.wallSeconds();
    }
  }

  private interface Step {
    ProcessCost run(Size size) throws IOException, SQLException, InterruptedException;
  }

  @Override
  void measure(ProcessMeter meter) throws IOException, SQLException, InterruptedException {
    requireAtLeast("--rows", rows, PostgresWorkload.MIN_ROWS);
    requireAtLeast("--runs", runs, 1);
    BenchmarkPipeline.warmUp(meter, List.of(reader));
    try (PostgresWorkload smallSource = PostgresWorkload.load(WorkloadShape.STANDARD, rows);
        PostgresWorkload largeSource = PostgresWorkload.load(WorkloadShape.TEN_TIMES, rows)) {
      Size small = size(smallSource, meter);
      Size large = size(largeSource, meter);
      Pair copy = copy(small, large);
      long coldTransactions = Math.max(1, rows / ROWS_PER_COLD_TRANSACTION);
      Pair cold = cold(small, large, coldTransactions);
      Pair warm = warm(small, large);

      System.out.printf(
          Locale.ROOT,
          "Scale, reader: %s, -Xmx%s. %s. Medians of %d run(s).%n%n%-36s %,18d rows %,18d rows%n",
          reader,
          heap,
          machine(smallSource),
          runs,
          "Wall time and peak RSS",
          smallSource.rows(),
          largeSource.rows());
      print("Copy", copy);
      print(count(coldTransactions * UPDATES_PER_TRANSACTION) + " updates, empty cache", cold);
      print(count(smallSource.changes()) + " changes, warm cache", warm);
      System.out.printf(
          Locale.ROOT,
          "  %-34s %23.1f %23.1f%n%nAt ten times the rows%n",
          "Cache, bytes a row",
          cacheBytesPerRow(small),
          cacheBytesPerRow(large));
      List.of(
              Target.atMost("Copy: times as long", copy.growth(), 10),
              Target.atMost("Changes with a warm cache: times as long", warm.growth(), 1.5),
              Target.atMost(
                  "Updates with an empty cache: share of the copy's time",
                  cold.large.wallSeconds() / copy.large.wallSeconds(),
                  0.25),
              Target.atMost("Cache: bytes a row", cacheBytesPerRow(large), 24))
          .forEach(System.out::println);
    }
  }

  private Size size(PostgresWorkload workload, ProcessMeter meter) throws IOException {
    BenchmarkPipeline pipeline = new BenchmarkPipeline(workload, meter, reader);
    pipeline.limitHeap(heap);
    return new Size(workload, pipeline);
  }

  private Pair copy(Size small, Size large) throws IOException, SQLException, InterruptedException {
    return repeat(
        "copy",
        small,
        large,
        size -> {
          size.pipeline.remove();
          return size.pipeline.sync(size.workload.rows(), 0);
        });
  }

  private Pair cold(Size small, Size large, long transactions)
      throws IOException, SQLException, InterruptedException {
    for (Size size : List.of(small, large)) {
      size.pipeline.cache().delete();
      size.pipeline.save();
      size.workload.update(transactions, UPDATES_PER_TRANSACTION);
    }
    return repeat(
        "empty cache",
        small,
        large,
        size -> {
          size.pipeline.restore();
          return size.pipeline.sync(0, transactions * UPDATES_PER_TRANSACTION);
        });
  }

  private Pair warm(Size small, Size large) throws IOException, SQLException, InterruptedException {
    System.err.println("Filling the caches, and making the changes...");
    // A tenth as many random changes touch every page of keys, which the index then covers.
    long earlier = Math.max(1, WorkloadShape.STANDARD.transactions(rows) / 10);
    for (Size size : List.of(small, large)) {
      size.workload.change(earlier);
      size.pipeline.sync(0, earlier * PostgresWorkload.CHANGES_PER_TRANSACTION);
      size.pipeline.save();
      size.workload.change();
    }
    return repeat(
        "warm cache",
        small,
        large,
        size -> {
          size.pipeline.restore();
          return size.pipeline.sync(0, size.workload.changes());
        });
  }

  private Pair repeat(String what, Size small, Size large, Step step)
      throws IOException, SQLException, InterruptedException {
    RowChecksum smallSource = small.workload.digest();
    RowChecksum largeSource = large.workload.digest();
    List<ProcessCost> smallCosts = new ArrayList<>();
    List<ProcessCost> largeCosts = new ArrayList<>();
    for (int run = 0; run < runs; run++) {
      smallCosts.add(noted(what + ", small", step.run(small)));
      small.pipeline.check(smallSource);
      largeCosts.add(noted(what + ", large", step.run(large)));
      large.pipeline.check(largeSource);
    }
    return new Pair(ProcessCost.median(smallCosts), ProcessCost.median(largeCosts));
  }

  private static double cacheBytesPerRow(Size size) throws IOException {
    return (double) size.pipeline.cache().bytes() / size.workload.rowsNow();
  }

  private static String count(long number) {
    return String.format(Locale.ROOT, "%,d", number);
  }

  private static void print(String what, Pair pair) {
    System.out.printf(
        Locale.ROOT,
        "  %-34s %11.2f s %,6.0f MB %11.2f s %,6.0f MB%n",
        what,
        pair.small.wallSeconds(),
        pair.small.peakBytes() / (1 << 20),
        pair.large.wallSeconds(),
        pair.large.peakBytes() / (1 << 20));
  }
}
