package dev.firn.servers.programs;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.firn.servers.process.Commands;
import dev.firn.servers.process.LocalServerException;
import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Instant;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class ServerProgramTest {
  private static final ServerProgram PROGRAM =
      new ServerProgram("Sample", "firn-sample", "FIRN_SAMPLE", "none", "sample=1", file -> true);

  @TempDir Path folder;

  @Test
  void takesTheVariableBeforeThePath() throws IOException {
    Path onPath = script("firn-sample", "");
    Path named = script("other", "");
    Map<String, String> environment = environment();
    assertThat(PROGRAM.find(environment)).contains(onPath);
    environment.put("FIRN_SAMPLE", named.toString());
    assertThat(PROGRAM.find(environment)).contains(named);
  }

  @Test
  void aWrongVariableIsNoReasonToSkip() {
    Map<String, String> environment = environment();
    environment.put("FIRN_SAMPLE", folder.toString());
    assertThatThrownBy(() -> PROGRAM.find(environment))
        .isInstanceOf(LocalServerException.class)
        .hasMessageEndingWith("Correct it or unset it.");
  }

  @Test
  void fetchesOnceAndThenNeedsNoMicromamba() throws IOException {
    Path micromamba =
        script("micromamba", "bin=${4#*=}/bin; mkdir -p \"$bin\"; cp \"$0\" \"$bin/firn-sample\"");
    Path fetched = folder.resolve("firn/servers/sample-1/bin/firn-sample");
    assertThat(PROGRAM.find(environment())).contains(fetched);
    Files.delete(micromamba);
    assertThat(PROGRAM.find(environment())).contains(fetched);
  }

  @Test
  void aProgramThatCannotBeHadSkipsTheTestAndTheBuildSaysSo() throws IOException {
    Instant start = Instant.now();
    assertThat(outcome("")).isEqualTo("TestAbortedException");
    assertThat(SkippedTests.summary(folder, start))
        .endsWith(
            "In ServerProgramTest: Sample is not installed, FIRN_DOCKER is off, and there is no"
                + " micromamba to fetch it with. Install it, or set FIRN_SAMPLE to its"
                + " firn-sample.");
    assertThat(SkippedTests.summary(folder, Instant.now()))
        .as("of a later build")
        .contains("No test was skipped");
  }

  @Test
  void inCiItFails() throws IOException {
    assertThat(outcome("true")).isEqualTo("LocalServerException");
  }

  public static void main(String[] arguments) {
    try {
      PROGRAM.find(Map.of("XDG_CACHE_HOME", "cache", "FIRN_DOCKER", "off"));
    } catch (RuntimeException e) {
      System.out.println(e.getClass().getSimpleName());
    }
  }

  private String outcome(String ci) throws IOException {
    String classPath =
        Arrays.stream(System.getProperty("java.class.path").split(File.pathSeparator))
            .map(entry -> Path.of(entry).toAbsolutePath().toString())
            .collect(Collectors.joining(File.pathSeparator));
    ProcessBuilder java =
        Commands.of(
                Path.of(System.getProperty("java.home"), "bin", "java"),
                List.of("-cp", classPath, ServerProgramTest.class.getName()))
            .directory(Files.createDirectory(folder.resolve("module")).toFile());
    java.environment().put("CI", ci);
    java.environment().remove("JAVA_TOOL_OPTIONS");
    return Commands.run(java);
  }

  private Map<String, String> environment() {
    return new HashMap<>(
        Map.of(
            "PATH", folder.toString(), "XDG_CACHE_HOME", folder.toString(), "FIRN_DOCKER", "off"));
  }

  private Path script(String name, String body) throws IOException {
    Path file = Files.writeString(folder.resolve(name), "#!/bin/sh\n" + body + "\n");
    assertThat(file.toFile().setExecutable(true)).isTrue();
    return file;
  }
}
