package dev.firn.servers.process;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.concurrent.TimeUnit.MILLISECONDS;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.function.BooleanSupplier;

/** A running server and its log. */
public final class ServerProcess {
  private static final int TAIL_LINES = 40;

  private final String name;
  private final Process process;
  private final Path log;

  ServerProcess(String name, Process process, Path log) {
    this.name = name;
    this.process = process;
    this.log = log;
  }

  /** Waits until the condition holds. Fails, with the log's tail, if the server exits first. */
  public void await(Duration limit, BooleanSupplier ready) {
    long deadline = System.nanoTime() + limit.toNanos();
    while (!ready.getAsBoolean()) {
      if (exitsWithin(Duration.ofMillis(50))) {
        throw failure("exited with status " + process.exitValue() + " while starting");
      }
      if (System.nanoTime() - deadline > 0) {
        throw failure("was not ready after " + limit.toSeconds() + " s");
      }
    }
  }

  /** Sends a signal, and says whether the server exited in time. */
  public boolean stop(String signal, Duration limit) {
    if (process.isAlive()) {
      Commands.attempt(
          new ProcessBuilder("/bin/sh", "-c", "kill -s " + signal + " " + process.pid()));
    }
    return exitsWithin(limit);
  }

  public String log() {
    try {
      return new String(Files.readAllBytes(log), UTF_8);
    } catch (IOException e) {
      throw new LocalServerException("Cannot read the log of " + name, e);
    }
  }

  public LocalServerException failure(String whatHappened) {
    // Stack frames would push the message that explains them out of the tail.
    List<String> lines = log().lines().filter(line -> !line.strip().startsWith("at ")).toList();
    List<String> tail = lines.subList(Math.max(0, lines.size() - TAIL_LINES), lines.size());
    return new LocalServerException(
        name + " " + whatHappened + ". Its log ends:\n" + String.join("\n", tail));
  }

  private boolean exitsWithin(Duration limit) {
    try {
      return process.waitFor(limit.toMillis(), MILLISECONDS);
    } catch (InterruptedException e) {
      throw LocalServerException.interrupted(e);
    }
  }
}
