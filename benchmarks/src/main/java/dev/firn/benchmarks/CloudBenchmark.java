package dev.firn.benchmarks;

import static java.util.stream.Collectors.joining;

import dev.firn.benchmarks.cloud.CloudCost;
import dev.firn.benchmarks.cloud.CloudLake;
import dev.firn.benchmarks.cloud.CloudReport;
import dev.firn.benchmarks.cloud.MonthlyBill;
import dev.firn.benchmarks.contenders.RunningService;
import dev.firn.benchmarks.measure.FolderTree;
import dev.firn.benchmarks.measure.ProcessMeter;
import dev.firn.benchmarks.measure.WrongResultException;
import dev.firn.benchmarks.soak.Application;
import dev.firn.benchmarks.soak.SoakDatabase;
import dev.firn.benchmarks.soak.ValueComparison;
import dev.firn.catalog.Lake;
import dev.firn.examples.support.CheckoutCommand;
import dev.firn.servers.LocalS3;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.SQLException;
import java.time.Duration;
import java.util.List;
import java.util.Locale;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;

/** What a lake on object storage takes and costs. */
@Command(
    name = "cloud",
    description = "Count time, requests and bytes on S3 and a REST catalog, and price a month.",
    showDefaultValues = true)
final class CloudBenchmark extends BenchmarkCommand {
  private static final String FILE =
      """
      name: cloud
      source: {type: postgres, url: "%s"}
      lake: {catalog: {%s}}
      cache-dir: cache
      tables: [{match: "public.table_*"}]
      """;

  /** Each write is committed as soon as it is read, so that many rounds fit in a short time. */
  private static final String AT_ONCE = "commit: {interval: 100ms}\n";

  private static final Duration DEFAULT_INTERVAL = Duration.ofSeconds(10);
  private static final Duration BETWEEN_SYNCS = Duration.ofMinutes(5);
  private static final Duration HOUR = Duration.ofHours(1);
  private static final Duration MAX_ROUND = Duration.ofMinutes(5);
  private static final int MIN_ROWS = 20;

  @Option(names = "--tables", paramLabel = "N", description = "Tables.")
  int tables = 200;

  @Option(names = "--busy", paramLabel = "N", description = "Those that get 10 changes a round.")
  int busy = 20;

  @Option(names = "--rows", paramLabel = "N", description = "Rows in each table.")
  int rows = 10_000;

  @Option(names = "--rounds", paramLabel = "N", description = "Commit rounds of the service.")
  int rounds = 100;

  @Option(
      names = "--idle-minutes",
      paramLabel = "N",
      description = "How long to watch the idle service. The figures are scaled to an hour.")
  double idleMinutes = 10;

  @Option(names = "--delay", paramLabel = "MS", description = "Added to each request.")
  int delay = 30;

  @Override
  void measure(ProcessMeter meter) throws IOException, SQLException, InterruptedException {
    requireAtLeast("--busy", busy, 1);
    requireAtLeast("--tables", tables, busy);
    requireAtLeast("--rows", rows, MIN_ROWS);
    requireAtLeast("--rounds", rounds, 1);
    requireAtLeast("--delay", delay, 0);
    if (!(idleMinutes > 0)) {
      throw badUsage("--idle-minutes takes more than 0.");
    }
    // The database's first table is one that Firn may not read, and is left out.
    try (SoakDatabase database = SoakDatabase.load(tables + 1, rows);
        LocalS3 s3 = LocalS3.start();
        CloudLake lake = new CloudLake(s3, meter.folder(), Duration.ofMillis(delay))) {
      CloudReport report = new Trial(database, lake, meter).run();
      try (Lake reader = Lake.connect(lake.properties())) {
        System.out.printf(
            Locale.ROOT,
            "%d tables of %,d rows, %d of them busy, at %d ms a request. %s.%n%n%s%n"
                + "All %,d rows equal the source in every value.%n",
            tables,
            rows,
            busy,
            delay,
            machine(database.majorVersion()),
            report,
            ValueComparison.requireEqual(database, reader));
      }
    }
  }

  private static double inAMonth(Duration period) {
    return (double) MonthlyBill.MONTH.toSeconds() / period.toSeconds();
  }

  /** One pipeline, taken through each kind of work. */
  private final class Trial {
    private final SoakDatabase database;
    private final CloudLake lake;
    private final ProcessMeter meter;
    private final Application application;

    Trial(SoakDatabase database, CloudLake lake, ProcessMeter meter) {
      this.database = database;
      this.lake = lake;
      this.meter = meter;
      this.application = new Application(database);
    }

    CloudReport run() throws IOException, SQLException, InterruptedException {
      CloudReport report = new CloudReport();
      report.addWork("The first copy", coldSync());
      CloudCost round = steadyRound();
      // The syncs follow the rounds, so that the busy tables are no longer fresh copies.
      write();
      CloudCost busySync = coldSync();
      CloudCost idleSync = coldSync();
      CloudCost idleHour = idleHour();
      report.addWork("A cold sync with changes", busySync);
      report.addWork("A cold sync without", idleSync);
      report.addWork("A steady commit round, with maintenance", round);
      report.addWork("An idle hour", idleHour);
      CloudCost idleMonth = idleHour.times(inAMonth(HOUR));
      report.addMonth(
          "run, with changes every 10 s", idleMonth.plus(round.times(inAMonth(DEFAULT_INTERVAL))));
      report.addMonth("run, idle", idleMonth);
      report.addMonth(
          "sync every 5 minutes, with changes", busySync.times(inAMonth(BETWEEN_SYNCS)));
      report.addMonth("sync every 5 minutes, idle", idleSync.times(inAMonth(BETWEEN_SYNCS)));
      return report;
    }

    private CloudCost coldSync() throws IOException, InterruptedException {
      new FolderTree(meter.folder().resolve("cache")).delete();
      ProcessBuilder sync = firn("sync", "");
      CloudCost start = CloudCost.now(lake);
      noted("sync on an empty disk", meter.run("firn sync", sync));
      return CloudCost.now(lake).since(start);
    }

    /** The mean of a round, from the write to the source until Firn reports its checkpoint. */
    private CloudCost steadyRound() throws IOException, SQLException, InterruptedException {
      System.err.println("  " + rounds + " commit rounds...");
      try (RunningService service = new RunningService(meter.start(firn("run", AT_ONCE)))) {
        CommitLog log = new CommitLog();
        commitRound(service, log);
        CloudCost start = CloudCost.now(lake);
        for (int round = 0; round < rounds; round++) {
          commitRound(service, log);
        }
        CloudCost all = CloudCost.now(lake).since(start);
        service.stop();
        WrongResultException.unlessEqual("The service's failures", log.failures(), List.of());
        return all.times(1.0 / rounds);
      }
    }

    private CloudCost idleHour() throws IOException, SQLException, InterruptedException {
      System.err.println("  idle for " + idleMinutes + " minutes...");
      try (RunningService service = new RunningService(meter.start(firn("run", "")))) {
        // A commit shows that the start is over.
        commitRound(service, new CommitLog());
        CloudCost start = CloudCost.now(lake);
        Thread.sleep((long) Math.ceil(idleMinutes * 60_000));
        CloudCost idle = CloudCost.now(lake).since(start);
        service.stop();
        return idle.times(HOUR.toSeconds() / idle.seconds());
      }
    }

    private void commitRound(RunningService service, CommitLog log)
        throws IOException, SQLException, InterruptedException {
      long expected = log.changes() + write();
      long deadline = System.nanoTime() + MAX_ROUND.toNanos();
      while (log.changes() < expected) {
        service.requireAlive();
        if (System.nanoTime() - deadline > 0) {
          throw service.failure("did not commit a round");
        }
        Thread.sleep(10);
        log.catchUp(service.log());
      }
    }

    private int write() throws SQLException {
      application.writeTogether(database.healthyTables().subList(0, busy));
      return busy * Application.CHANGES_PER_WRITE;
    }

    private ProcessBuilder firn(String command, String moreSettings) throws IOException {
      String catalog =
          lake.properties().entrySet().stream()
              .map(property -> property.getKey() + ": \"" + property.getValue() + "\"")
              .collect(joining(", "));
      Path file = meter.folder().resolve("firn.yaml");
      Files.writeString(file, FILE.formatted(database.urlForFirn(), catalog) + moreSettings);
      ProcessBuilder process =
          new ProcessBuilder(CheckoutCommand.launcher(), command, "-c", file.toString())
              .redirectOutput(ProcessBuilder.Redirect.DISCARD);
      process.environment().put("AWS_EC2_METADATA_DISABLED", "true");
      return process;
    }
  }
}
