package dev.firn.benchmarks;

import static java.util.concurrent.TimeUnit.MINUTES;
import static org.assertj.core.api.Assertions.assertThat;

import dev.firn.examples.CheckoutCommand;
import java.nio.file.Files;
import java.nio.file.Path;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class BenchmarkIT {
  @Test
  void checksAndPrintsEveryContenderInBothPhases(@TempDir Path folder) throws Exception {
    Process benchmark =
        new ProcessBuilder(
                Path.of(System.getProperty("java.home"), "bin", "java").toString(),
                "--add-opens=java.base/java.nio=ALL-UNNAMED",
                "-Dfirn.launcher=" + CheckoutCommand.launcher(),
                "-cp",
                System.getProperty("java.class.path"),
                Benchmark.class.getName(),
                "--rows=2000",
                "--runs=2")
            .redirectOutput(folder.resolve("out").toFile())
            .redirectError(folder.resolve("err").toFile())
            .start();
    try {
      assertThat(benchmark.waitFor(5, MINUTES)).isTrue();
    } finally {
      benchmark.destroy();
    }

    assertThat(benchmark.exitValue()).as(Files.readString(folder.resolve("err"))).isZero();
    assertThat(Files.readString(folder.resolve("out")))
        .containsSubsequence(
            "Rows copied: 2,000",
            "Limit",
            "Firn sync",
            "Debezium",
            "Changes read: 1,000",
            "Limit",
            "Firn sync",
            "Debezium");
  }
}
