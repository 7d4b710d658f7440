package dev.firn.examples;

import static java.util.concurrent.TimeUnit.MINUTES;
import static org.assertj.core.api.Assertions.assertThat;

import dev.firn.examples.support.CheckoutCommand;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.TimeUnit;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;

@Timeout(value = 5, unit = MINUTES)
class DemoIT {
  @TempDir Path temporary;
  @TempDir Path results;

  @BeforeEach
  void letPostgresIntoTheTemporaryFolder() throws IOException {
    Files.setPosixFilePermissions(temporary, PosixFilePermissions.fromString("rwxr-xr-x"));
  }

  @Test
  void endsInAgreementAndLeavesNothingBehind() throws Exception {
    Process demo = command("--seconds", "4").start();
    Set<ProcessHandle> started = new HashSet<>();
    try {
      while (!demo.waitFor(200, TimeUnit.MILLISECONDS)) {
        demo.descendants().forEach(started::add);
      }
    } finally {
      demo.destroy();
    }

    assertThat(demo.exitValue()).as(output()).isZero();
    assertThat(output())
        .containsPattern("order_lines +[\\d,]+ rows  equal")
        .containsPattern("[1-9][\\d,]* orders, of which 0 differ")
        .containsPattern("only the [1-9][\\d,]* changed orders")
        .containsPattern("the incremental model +equal")
        .doesNotContain("SLF4J")
        .endsWith("Trino and PostgreSQL agree.\n");
    assertThat(started).isNotEmpty().noneMatch(ProcessHandle::isAlive);
    assertThat(temporary).isEmptyDirectory();
  }

  @Test
  void withoutAJdkForTrinoSaysSoAndStartsNothing() throws Exception {
    ProcessBuilder demo = command();
    demo.environment().put("FIRN_JAVA25_HOME", results.toString());

    assertThat(demo.start().waitFor()).isEqualTo(1);
    assertThat(output()).contains("holds no JDK 25").doesNotContain("\tat ");
    assertThat(temporary).isEmptyDirectory();
  }

  private ProcessBuilder command(String... arguments) {
    ProcessBuilder command =
        new ProcessBuilder(
            Path.of(System.getProperty("java.home"), "bin", "java").toString(),
            "-Djava.io.tmpdir=" + temporary,
            "-Dfirn.launcher=" + CheckoutCommand.launcher(),
            "-cp",
            System.getProperty("java.class.path"),
            Demo.class.getName());
    command.command().addAll(List.of(arguments));
    return command.redirectErrorStream(true).redirectOutput(results.resolve("output").toFile());
  }

  private String output() throws IOException {
    return Files.readString(results.resolve("output"));
  }
}
