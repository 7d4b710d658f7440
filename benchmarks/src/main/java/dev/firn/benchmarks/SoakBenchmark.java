package dev.firn.benchmarks;

import dev.firn.benchmarks.contenders.LogReaderKind;
import dev.firn.benchmarks.contenders.RunningService;
import dev.firn.benchmarks.measure.ProcessMeter;
import dev.firn.benchmarks.measure.Samples;
import dev.firn.benchmarks.measure.WrongResultException;
import dev.firn.benchmarks.soak.Application;
import dev.firn.benchmarks.soak.Application.History;
import dev.firn.benchmarks.soak.Application.Transaction;
import dev.firn.benchmarks.soak.LagReport;
import dev.firn.benchmarks.soak.LakeWatcher;
import dev.firn.benchmarks.soak.SoakDatabase;
import dev.firn.benchmarks.soak.ValueComparison;
import dev.firn.catalog.Lake;
import dev.firn.examples.support.CheckoutCommand;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.SQLException;
import java.time.Duration;
import java.util.List;
import java.util.Locale;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;

/** Whether the service keeps up and stays right for a long time, with nobody stepping in. */
@Command(
    name = "soak",
    description =
        "Leave firn run alone under load, with migrations and a broken table. Fails if it lags.",
    showDefaultValues = true)
final class SoakBenchmark extends BenchmarkCommand {
  private static final String FILE =
      """
      name: soak
      source: {type: postgres, url: "%s"%s}
      lake: {path: lake}
      commit: {interval: %ss}
      """;
  private static final int MIN_ROWS = 20;
  private static final int TABLES_PARKED = 3;
  private static final Duration MAX_CATCH_UP = Duration.ofMinutes(5);

  /** The run without Firn is this many times shorter. */
  private static final int BASELINE_DIVISOR = 5;

  @Option(names = "--minutes", paramLabel = "N", description = "How long the load lasts.")
  double minutes = 20;

  @Option(names = "--tables", paramLabel = "N", description = "Tables, of which one is broken.")
  int tables = 200;

  @Option(names = "--rows", paramLabel = "N", description = "Rows in each table.")
  int rows = 5000;

  @Option(names = "--rate", paramLabel = "N", description = "Changes a second, 10 to a commit.")
  int rate = 1000;

  @Option(names = "--interval", paramLabel = "SECONDS", description = "Firn's commit interval.")
  int interval = 10;

  @Option(names = "--migrate-every", paramLabel = "SECONDS", description = "Between migrations.")
  int migrateEvery = 10;

  @Option(names = "--reader", paramLabel = "NAME", description = "Another than Firn's default.")
  @Nullable LogReaderKind reader;

  @Override
  void measure(ProcessMeter meter) throws IOException, SQLException, InterruptedException {
    requireAtLeast("--tables", tables, 2);
    requireAtLeast("--rows", rows, MIN_ROWS);
    requireAtLeast("--rate", rate, Application.CHANGES_PER_WRITE);
    requireAtLeast("--interval", interval, 1);
    requireAtLeast("--migrate-every", migrateEvery, 1);
    Duration length = Duration.ofSeconds((long) Math.min(minutes * 60, Integer.MAX_VALUE));
    if (length.toSeconds() < BASELINE_DIVISOR) {
      throw badUsage("--minutes takes 0.1 or more.");
    }
    Duration shorter = length.dividedBy(BASELINE_DIVISOR);
    History alone;
    try (SoakDatabase database = SoakDatabase.load(tables, rows)) {
      System.err.println("Without Firn, for " + shorter.toSeconds() + " s...");
      Application application = new Application(database);
      application.writeToAll();
      alone = application.run(shorter, rate, Duration.ofSeconds(migrateEvery), () -> {});
    }
    try (SoakDatabase database = SoakDatabase.load(tables, rows)) {
      soak(database, meter, length, alone);
    }
  }

  private void soak(SoakDatabase database, ProcessMeter meter, Duration length, History alone)
      throws IOException, SQLException, InterruptedException {
    Path file = meter.folder().resolve("firn.yaml");
    Files.writeString(
        file,
        FILE.formatted(
            database.urlForFirn(), reader == null ? "" : ", reader: " + reader, interval));
    noted("first copy", meter.run("firn sync", firn("sync", file), TABLES_PARKED));
    Application application = new Application(database);
    try (RunningService service = new RunningService(meter.start(firn("run", file)));
        Lake lake = Lake.embedded(meter.folder().resolve("lake"));
        LakeWatcher watcher = new LakeWatcher(lake, database.healthyTables())) {
      // The service's own start is no part of a write's lag.
      awaitArrival(application.writeToAll(), watcher, service);
      System.err.println("With Firn, for " + length.toSeconds() + " s...");
      History history =
          application.run(
              length,
              rate,
              Duration.ofSeconds(migrateEvery),
              () -> {
                watcher.requireAlive();
                service.requireAlive();
              });
      // These follow every other write and migration, so the lake then has those too.
      awaitArrival(application.writeToAll(), watcher, service);
      service.stop();
      LagReport lags =
          new LagReport(
              history, write -> watcher.arrival(write).orElseThrow(), Duration.ofSeconds(interval));
      System.out.printf(
          Locale.ROOT,
          "Soak of %d tables, one of them broken, for %d s; interval: %ds. %s.%n"
              + "%,d changes, and %d migrations.%n%n%s%n%-32s %14s %14s %18s%n%s%s%n",
          tables,
          length.toSeconds(),
          interval,
          machine(database.majorVersion()),
          (long) history.writes().size() * Application.CHANGES_PER_WRITE,
          history.migrations().size(),
          lags,
          "The application, in ms",
          "99% of writes",
          "slowest write",
          "slowest migration",
          statementTimes("With Firn", history),
          statementTimes("Without, for a fifth of the time", alone));
      System.out.printf(
          Locale.ROOT,
          "All %,d rows of the healthy tables equal the source in every value.%n%s%n",
          ValueComparison.requireEqual(database, lake),
          lags.target());
      WrongResultException.unlessMet(lags.target());
    }
  }

  private static void awaitArrival(
      List<Transaction> writes, LakeWatcher watcher, RunningService service)
      throws IOException, InterruptedException {
    long deadline = System.nanoTime() + MAX_CATCH_UP.toNanos();
    for (Transaction write : writes) {
      while (!write.table().equals(SoakDatabase.BROKEN) && watcher.arrival(write).isEmpty()) {
        watcher.requireAlive();
        service.requireAlive();
        if (System.nanoTime() - deadline > 0) {
          throw service.failure("did not commit a change to " + write.table());
        }
        Thread.sleep(100);
      }
    }
  }

  private static String statementTimes(String label, History history) {
    Samples writes = new Samples(history.writes().stream().mapToDouble(Transaction::seconds));
    Samples migrations =
        new Samples(history.migrations().stream().mapToDouble(Transaction::seconds));
    return String.format(
        Locale.ROOT,
        "%-32s %,14.0f %,14.0f %,18.0f%n",
        label,
        writes.percentile(99) * 1000,
        writes.percentile(100) * 1000,
        migrations.percentile(100) * 1000);
  }

  private static ProcessBuilder firn(String command, Path file) {
    return new ProcessBuilder(CheckoutCommand.launcher(), command, "-c", file.toString())
        .redirectOutput(ProcessBuilder.Redirect.DISCARD);
  }
}
