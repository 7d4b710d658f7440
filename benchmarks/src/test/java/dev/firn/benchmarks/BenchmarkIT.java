package dev.firn.benchmarks;

import static java.util.concurrent.TimeUnit.MINUTES;
import static org.assertj.core.api.Assertions.assertThat;

import dev.firn.benchmarks.measure.ProcessMeter;
import dev.firn.examples.support.CheckoutCommand;
import dev.firn.servers.LocalMySql;
import dev.firn.servers.LocalS3;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Runs parts at tiny sizes. Each checks its own results, and fails if one is wrong. */
class BenchmarkIT {
  @TempDir Path folder;

  @Test
  void checksAndPrintsEveryContenderInBothPhases() throws Exception {
    Path chart = folder.resolve("chart.svg");
    assertThat(
            run(
                0,
                "--rows=2000",
                "--runs=1",
                "--contenders=limit,debezium,firn-direct",
                "--baseline=" + CheckoutCommand.launcher(),
                "--verify",
                "--chart=" + chart))
        .containsSubsequence(
            "Rows copied: 2,000",
            "Limit",
            "Debezium",
            "Firn, reader: direct",
            "Changes read: 1,000",
            "Limit",
            "Debezium",
            "Firn, reader: direct",
            "Baseline, reader: direct",
            "in times the baseline's wall time",
            "firn verify found one changed cell");
    assertThat(chart).content().contains("Firn, reader: direct");
  }

  @Test
  void checksBothReadersOfMySql() throws Exception {
    // Only to skip this aloud on a machine that cannot have the server.
    LocalMySql.start(LocalMySql.Flavor.MYSQL).close();
    assertThat(
            run(0, "mysql", "--rows=2000", "--runs=1", "--baseline=" + CheckoutCommand.launcher()))
        .containsSubsequence(
            "Changes read: 1,000",
            "Debezium",
            "Firn",
            "share of Debezium's",
            "in times the baseline's wall time");
  }

  @Test
  void followsTheCommitsOfARunningService() throws Exception {
    assertThat(run(0, "maintenance", "--rows=2000", "--commits=12", "--runs=0"))
        .containsSubsequence(
            "Commits 5 to 8 against the last 4", "Write amplification", "At the worst snapshot")
        .doesNotContain("INCOMPLETE", "NaN", "Infinity");
  }

  @Test
  void countsAndPricesEachKindOfWorkOnObjectStorage() throws Exception {
    // Only to skip this aloud on a machine that cannot have the server.
    LocalS3.start().close();
    assertThat(
            run(
                0,
                "cloud --tables=2 --busy=1 --rows=50 --rounds=2 --idle-minutes=0.01"
                    .split(" ", -1)))
        .containsSubsequence(
            "A cold sync with changes",
            "A steady commit round",
            "An idle hour",
            "A month, in dollars",
            "All 100 rows equal the source")
        .doesNotContain("NaN", "Infinity");
  }

  @Test
  void checksASyncOfEventFilesInBothForms() throws Exception {
    assertThat(run(0, "events", "--events=3000"))
        .containsSubsequence(
            "500 events with a schema",
            "share of the scan's",
            "3,000 events without a schema",
            "share of the scan's");
  }

  @Test
  void runsEveryMicrobenchmark() throws Exception {
    assertThat(run(0, "micro -- -f 0 -wi 0 -i 1 -r 1ms -p rows=1000".split(" ", -1)))
        .containsSubsequence("Run complete", "DecoderBenchmark", "KeyIndex", "ParquetBenchmark");
  }

  @Test
  void refusesAnOptionThatThePartWouldNotSee() throws Exception {
    assertThat(run(2, "--rows=2000", "idle")).isEmpty();
  }

  private String run(int status, String... arguments) throws Exception {
    List<String> command =
        new ArrayList<>(
            List.of(
                ProcessMeter.JAVA,
                "-XX:TieredStopAtLevel=1",
                "--add-opens=java.base/java.nio=ALL-UNNAMED",
                "-Dfirn.launcher=" + CheckoutCommand.launcher(),
                "-cp",
                System.getProperty("java.class.path"),
                Benchmark.class.getName()));
    command.addAll(List.of(arguments));
    Process benchmark =
        new ProcessBuilder(command)
            .redirectOutput(folder.resolve("out").toFile())
            .redirectError(folder.resolve("err").toFile())
            .start();
    try {
      assertThat(benchmark.waitFor(5, MINUTES)).isTrue();
    } finally {
      benchmark.destroy();
    }
    assertThat(benchmark.exitValue()).as(Files.readString(folder.resolve("err"))).isEqualTo(status);
    return Files.readString(folder.resolve("out"));
  }
}
