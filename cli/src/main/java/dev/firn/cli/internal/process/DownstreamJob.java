package dev.firn.cli.internal.process;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.firn.catalog.FirnException;
import dev.firn.catalog.failure.Failures;
import java.io.BufferedWriter;
import java.io.IOException;
import java.io.OutputStreamWriter;
import java.io.PrintWriter;
import java.util.List;
import java.util.concurrent.TimeUnit;

/**
 * Runs the shell command of {@code changes --exec}. A job takes the end of its input to mean that
 * it has every change. So if Firn fails or is stopped halfway, it kills the job before the input
 * closes.
 *
 * <p>The command stays out of messages, as it may hold a password.
 */
public final class DownstreamJob implements AutoCloseable {
  private static final int STOP_TIMEOUT_SECONDS = 5;

  private final Process process;
  private final PrintWriter input;

  private DownstreamJob(Process process) {
    this.process = process;
    this.input =
        new PrintWriter(
            new BufferedWriter(new OutputStreamWriter(process.getOutputStream(), UTF_8), 1 << 16));
  }

  public static DownstreamJob start(String command) {
    try {
      DownstreamJob job =
          new DownstreamJob(
              new ProcessBuilder("/bin/sh", "-c", command)
                  .inheritIO()
                  .redirectInput(ProcessBuilder.Redirect.PIPE)
                  .start());
      Runtime.getRuntime().addShutdownHook(new Thread(job::close, "firn-stop-job"));
      return job;
    } catch (IOException e) {
      throw new FirnException.OutsideFailure(
          "Cannot start the shell for --exec: " + Failures.describe(e) + ".", e);
    }
  }

  public PrintWriter input() {
    return input;
  }

  /**
   * Ends the input and waits.
   *
   * @throws FirnException.OutsideFailure unless the job took all of its input and exited with 0
   */
  public void finish() {
    input.close();
    int status = process.onExit().join().exitValue();
    if (status != 0 || input.checkError()) {
      throw new FirnException.OutsideFailure(
          "The command of --exec %s. No cursor has moved, so the next run gets these changes again."
              .formatted(
                  status != 0 ? "exited with " + status : "ended before it had read every change"));
    }
  }

  /** Ends a job that is still running, without closing its input. */
  @Override
  public void close() {
    if (!process.isAlive()) {
      return;
    }
    List<ProcessHandle> descendants = process.descendants().toList();
    // The shell goes first, so that it starts nothing more.
    process.toHandle().destroy();
    descendants.forEach(ProcessHandle::destroy);
    process.onExit().completeOnTimeout(process, STOP_TIMEOUT_SECONDS, TimeUnit.SECONDS).join();
    process.toHandle().destroyForcibly();
    descendants.forEach(ProcessHandle::destroyForcibly);
  }
}
