package dev.firn.query;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.TimeUnit;

/** The {@code firn} command, or a sample job, in a JVM of its own. Closing it kills it. */
final class FirnProcess implements AutoCloseable {
  private static final List<String> JVM_OPTIONS =
      List.of(
          "--add-opens=java.base/java.nio=ALL-UNNAMED",
          "-XX:+UseParallelGC",
          "-XX:TieredStopAtLevel=1",
          "-XX:-UsePerfData",
          "-Xmx512m");

  private final Process process;
  private final Path out;
  private final Path err;

  FirnProcess(
      Path folder,
      List<String> jvmOptions,
      Map<String, String> environment,
      List<String> arguments) {
    this("dev.firn.cli.Main", folder, jvmOptions, environment, arguments);
  }

  /** Later JVM options win over earlier ones, so those given here win over the defaults. */
  FirnProcess(
      String mainClass,
      Path folder,
      List<String> jvmOptions,
      Map<String, String> environment,
      List<String> arguments) {
    List<String> command = new ArrayList<>();
    command.add(Path.of(System.getProperty("java.home"), "bin", "java").toString());
    command.addAll(JVM_OPTIONS);
    command.addAll(jvmOptions);
    command.addAll(List.of("-cp", System.getProperty("java.class.path"), mainClass));
    command.addAll(arguments);
    try {
      out = Files.createTempFile(folder, "firn", ".out");
      err = Files.createTempFile(folder, "firn", ".err");
      ProcessBuilder builder =
          new ProcessBuilder(command)
              .directory(folder.toFile())
              .redirectOutput(out.toFile())
              .redirectError(err.toFile());
      builder.environment().putAll(environment);
      process = builder.start();
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  boolean isAlive() {
    return process.isAlive();
  }

  /** Sends a signal such as TERM, KILL, STOP or CONT, unless the process has ended. */
  void signal(String name) {
    if (process.isAlive()) {
      try {
        new ProcessBuilder("sh", "-c", "kill -" + name + " " + process.pid())
            .start()
            .onExit()
            .join();
      } catch (IOException e) {
        throw new UncheckedIOException(e);
      }
    }
  }

  /** Waits for the end. */
  int exitStatus() {
    Process ended =
        process
            .onExit()
            .completeOnTimeout(null, Await.TIMEOUT.toSeconds(), TimeUnit.SECONDS)
            .join();
    if (ended == null) {
      throw new AssertionError("firn hangs. Its log:\n" + err());
    }
    return ended.exitValue();
  }

  /** Waits for the end, and fails with the log if the status is another. */
  FirnProcess assertExits(int status) {
    if (exitStatus() != status) {
      throw new AssertionError(
          "firn exited with " + exitStatus() + ", not " + status + ". Its log:\n" + err());
    }
    return this;
  }

  String out() {
    return read(out);
  }

  String err() {
    return read(err);
  }

  @Override
  public void close() {
    process.destroyForcibly().onExit().join();
  }

  private static String read(Path file) {
    try {
      return new String(Files.readAllBytes(file), UTF_8);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }
}
