package dev.firn.cli;

import static java.util.concurrent.TimeUnit.MINUTES;
import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.concurrent.Callable;

/** Runs the distribution's {@code firn} in a folder. */
record Launcher(Path folder) {
  /** The exit status and the output of a finished command. */
  record Result(int status, String out, String err) {
    Result exited(int expected) {
      assertThat(status).as("exit status, after:%n%s%s", out, err).isEqualTo(expected);
      assertThat(err).doesNotContain("\tat ");
      return this;
    }

    /** Asserts one line of explanation and no result, and returns the line. */
    String refusal(int expected) {
      exited(expected);
      assertThat(out).isEmpty();
      List<String> lines = err.lines().filter(line -> !line.contains(" INFO ")).toList();
      assertThat(lines).singleElement().asString().startsWith("firn: ").doesNotContain("Exception");
      return lines.get(0);
    }

    JsonNode json() throws IOException {
      return new ObjectMapper().readTree(exited(0).out);
    }
  }

  /** A command under way. */
  record Running(Process process, Path out, Path err) implements AutoCloseable {
    Result await() throws IOException, InterruptedException {
      assertThat(process.waitFor(2, MINUTES)).as("ended, after: " + Files.readString(err)).isTrue();
      return new Result(process.exitValue(), Files.readString(out), Files.readString(err));
    }

    Result terminate() throws IOException, InterruptedException {
      process.destroy();
      return await();
    }

    /** Waits for something that this command should bring about. */
    void until(Callable<Boolean> condition) throws Exception {
      Instant deadline = Instant.now().plus(Duration.ofMinutes(1));
      while (!condition.call()) {
        assertThat(process.isAlive() && Instant.now().isBefore(deadline))
            .as("still running and in time, after: " + Files.readString(err))
            .isTrue();
        Thread.sleep(50);
      }
    }

    @Override
    public void close() {
      process.destroyForcibly().onExit().join();
    }
  }

  void writePipeline(String name, String url, String password, String more) throws IOException {
    Files.writeString(
        folder.resolve("firn.yaml"),
        """
        name: %s
        source:
          type: postgres
          url: %s
          password: '%s'
        lake:
          path: ./lake
        %s
        """
            .formatted(name, url, password.replace("'", "''"), more));
  }

  Result run(String... arguments) throws IOException, InterruptedException {
    try (Running command = start(arguments)) {
      return command.await();
    }
  }

  Running start(String... arguments) throws IOException {
    Path out = Files.createTempFile(folder, "out", ".txt");
    Path err = Files.createTempFile(folder, "err", ".txt");
    ProcessBuilder command = new ProcessBuilder(System.getProperty("firn.launcher"));
    command.command().addAll(List.of(arguments));
    command.environment().remove("FIRN_DEBUG");
    // Output must not follow the machine's zone or locale. The JVM is tuned for short runs.
    command
        .environment()
        .put(
            "FIRN_OPTS",
            "-Duser.timezone=Asia/Kathmandu -Duser.language=tr -Duser.country=TR"
                + " -Dfile.encoding=US-ASCII -Djava.io.tmpdir=. -XX:TieredStopAtLevel=1");
    command.directory(folder.toFile()).redirectOutput(out.toFile()).redirectError(err.toFile());
    return new Running(command.start(), out, err);
  }
}
