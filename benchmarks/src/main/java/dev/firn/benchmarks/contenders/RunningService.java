package dev.firn.benchmarks.contenders;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.concurrent.TimeUnit.MINUTES;
import static java.util.stream.Collectors.joining;

import java.io.IOException;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;

/** A running {@code firn run}, and its log. */
public final class RunningService implements AutoCloseable {
  private static final int LINES_IN_FAILURE = 20;

  /** A line of the log, and the {@link System#nanoTime} at which it came. */
  public record Line(long nanos, String text) {}

  private final Process process;
  private final List<Line> log = Collections.synchronizedList(new ArrayList<>());
  private final Thread listener;

  public RunningService(Process process) {
    this.process = process;
    this.listener =
        new Thread(
            () ->
                process
                    .errorReader(UTF_8)
                    .lines()
                    .forEach(text -> log.add(new Line(System.nanoTime(), text))));
    listener.setDaemon(true);
    listener.start();
  }

  public long pid() {
    return process.pid();
  }

  public List<Line> log() {
    return List.copyOf(log);
  }

  public void requireAlive() throws IOException, InterruptedException {
    if (!process.isAlive()) {
      listener.join();
      throw failure("exited with " + process.exitValue());
    }
  }

  /** Stops it as an operator would. */
  public void stop() throws IOException, InterruptedException {
    requireAlive();
    // The process's own destroy() would close the pipe of its log too.
    process.toHandle().destroy();
    if (!process.waitFor(2, MINUTES)) {
      throw failure("did not stop");
    }
    listener.join();
    if (process.exitValue() != 0) {
      throw failure("exited with " + process.exitValue());
    }
  }

  public IOException failure(String what) {
    List<Line> lines = log();
    return new IOException(
        lines.stream()
            .skip(Math.max(0, lines.size() - LINES_IN_FAILURE))
            .map(Line::text)
            .collect(joining("\n", "firn run " + what + ":\n", "")));
  }

  @Override
  public void close() {
    process.toHandle().destroyForcibly();
  }
}
