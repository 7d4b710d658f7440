package dev.firn.examples;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.concurrent.TimeUnit.MINUTES;
import static java.util.stream.Collectors.toMap;

import dev.firn.examples.support.CheckoutCommand;
import dev.firn.examples.support.Scratch;
import java.io.IOException;
import java.io.StringReader;
import java.lang.ProcessBuilder.Redirect;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import java.util.Properties;

/** The shop's pipeline, driven through the {@code firn} command as a user would drive it. */
final class Pipeline {
  private static final String FILE =
      """
      name: shop
      source:
        type: postgres
        url: %s
      lake:
        path: ./lake
      commit:
        interval: 1s
      """;

  private final Scratch scratch;

  Pipeline(Scratch scratch, String sourceUrl) throws IOException {
    this.scratch = scratch;
    Files.writeString(file(), FILE.formatted(sourceUrl));
  }

  Path file() {
    return scratch.folder().resolve("firn.yaml");
  }

  Path log() {
    return scratch.folder().resolve("firn.log");
  }

  /** Runs a command to its end, and returns what it printed. */
  String execute(String command) throws IOException, InterruptedException {
    Process process = start(command);
    String output = new String(process.getInputStream().readAllBytes(), UTF_8);
    if (process.waitFor() != 0) {
      throw failure(command, process);
    }
    return output;
  }

  Map<String, String> trinoCatalog() throws IOException, InterruptedException {
    Properties catalog = new Properties();
    catalog.load(new StringReader(execute("trino-config")));
    return catalog.stringPropertyNames().stream().collect(toMap(key -> key, catalog::getProperty));
  }

  Service run() throws IOException {
    return new Service(start("run"));
  }

  private Process start(String command) throws IOException {
    return scratch.start(
        new ProcessBuilder(CheckoutCommand.launcher(), command)
            .redirectError(Redirect.appendTo(log().toFile())));
  }

  private IOException failure(String command, Process process) throws IOException {
    return new IOException(
        "firn %s %s. Its log:\n%s"
            .formatted(
                command,
                process.isAlive() ? "did not stop" : "exited with " + process.exitValue(),
                Files.readString(log())));
  }

  /** A running {@code firn run}. */
  final class Service {
    private final Process process;

    private Service(Process process) {
      this.process = process;
    }

    void requireAlive() throws IOException {
      if (!process.isAlive()) {
        throw failure("run", process);
      }
    }

    /** Sends SIGTERM, and fails unless Firn exits with 0. */
    void stop() throws IOException, InterruptedException {
      requireAlive();
      process.toHandle().destroy();
      if (!process.waitFor(1, MINUTES) || process.exitValue() != 0) {
        throw failure("run", process);
      }
    }
  }
}
