package dev.firn.servers.internal;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class ProgramTest {
  private static final Program PROGRAM =
      new Program("Sample", "firn-sample", "FIRN_SAMPLE", "none", "sample=1", file -> true);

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
    assertThatThrownBy(() -> Prerequisite.server(() -> PROGRAM.find(environment)))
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
  void saysEveryWayThatFailed() {
    assertThatThrownBy(() -> PROGRAM.find(environment()))
        .matches(e -> ((LocalServerException) e).isUnavailable())
        .hasMessage(
            "Sample is not installed, FIRN_DOCKER is off, and there is no micromamba to fetch it"
                + " with. Install it, or set FIRN_SAMPLE to its firn-sample.");
  }

  @Test
  void aMissingProgramSkipsAloudButFailsInCi() {
    assertThat(outcome(""))
        .startsWith("[WARNING] Skipped ProgramTest: firn-sample is not on the PATH")
        .endsWith("TestAbortedException");
    assertThat(outcome("true")).isEqualTo("LocalServerException");
  }

  public static void main(String[] arguments) {
    try {
      Prerequisite.program("firn-sample");
    } catch (RuntimeException e) {
      System.out.println(e.getClass().getSimpleName());
    }
  }

  private static String outcome(String ci) {
    ProcessBuilder java =
        Commands.of(
            Path.of(System.getProperty("java.home"), "bin", "java"),
            List.of("-cp", System.getProperty("java.class.path"), ProgramTest.class.getName()));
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
