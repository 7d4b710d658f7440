package dev.firn.cli.internal.output;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.firn.engine.context.PipelineActivity;
import java.io.OutputStream;
import java.io.PrintStream;
import java.time.Duration;
import java.util.Collections;
import java.util.List;
import java.util.Locale;
import java.util.Optional;
import java.util.concurrent.Executors;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;
import org.slf4j.LoggerFactory;

/**
 * Shows how a copy is going, on standard error: a bar on a terminal, and elsewhere a line now and
 * then.
 */
public final class ProgressDisplay implements AutoCloseable {
  private static final Duration BAR_INTERVAL = Duration.ofMillis(200);
  private static final Duration LINE_INTERVAL = Duration.ofSeconds(2);
  private static final Duration MAX_LINE_INTERVAL = Duration.ofSeconds(30);
  private static final int BAR_WIDTH = 20;
  private static final String ERASE_LINE = "\r\u001b[K";

  private final PrintStream err;
  private final boolean terminal;
  private final Consumer<String> log;
  private final ScheduledExecutorService timer = Executors.newSingleThreadScheduledExecutor();

  private boolean barShown;
  private Duration nextLine = LINE_INTERVAL;

  ProgressDisplay(PrintStream err, boolean terminal, Consumer<String> log) {
    this.err = err;
    this.terminal = terminal;
    this.log = log;
  }

  @SuppressWarnings("FutureReturnValueIgnored") // the timer is shut down as a whole
  public static ProgressDisplay start(PipelineActivity activity) {
    // The launcher knows whether standard error is a terminal; Java can only tell of standard
    // output.
    ProgressDisplay display =
        new ProgressDisplay(
            System.err,
            Boolean.getBoolean("firn.terminal"),
            line -> LoggerFactory.getLogger(ProgressDisplay.class).info(line));
    if (display.terminal) {
      System.setErr(display.aboveTheBar());
    }
    display.timer.scheduleWithFixedDelay(
        () -> display.show(activity.copyProgress()),
        BAR_INTERVAL.toMillis(),
        BAR_INTERVAL.toMillis(),
        TimeUnit.MILLISECONDS);
    return display;
  }

  static String describe(PipelineActivity.CopyProgress progress) {
    double rate =
        (progress.rows() - progress.resumedRows())
            * 1000.0
            / Math.max(1, progress.elapsed().toMillis());
    long left =
        rate == 0 || progress.totalRows() == 0
            ? -1
            : (long) Math.ceil((progress.totalRows() - progress.rows()) / rate);

    return String.format(
        Locale.ROOT,
        "%d%%, %,d rows, %,.0f rows/s, %s left",
        percent(progress),
        progress.rows(),
        rate,
        left < 0 ? "?" : duration(left));
  }

  private static String duration(long seconds) {
    if (seconds < 120) {
      return seconds + " s";
    }
    long minutes = seconds / 60;
    return minutes < 120 ? minutes + " min" : minutes / 60 + " h " + minutes % 60 + " min";
  }

  @Override
  public synchronized void close() {
    timer.shutdownNow();
    erase();
    System.setErr(err);
  }

  /** A stream for all other output to the terminal, which appears above the bar. */
  PrintStream aboveTheBar() {
    return new PrintStream(new BarErasingStream(), true, UTF_8);
  }

  /** Shows the progress, or clears the display if no copy is under way. */
  synchronized void show(Optional<PipelineActivity.CopyProgress> copy) {
    PipelineActivity.CopyProgress progress = timer.isShutdown() ? null : copy.orElse(null);
    if (progress == null) {
      erase();
      nextLine = LINE_INTERVAL;
    } else if (terminal) {
      int done = percent(progress) * BAR_WIDTH / 100;
      err.print(
          ERASE_LINE
              + "["
              + "#".repeat(done)
              + "-".repeat(BAR_WIDTH - done)
              + "] "
              + describe(progress));
      barShown = true;
    } else if (progress.elapsed().compareTo(nextLine) >= 0) {
      log.accept("Copying: " + describe(progress) + ".");
      nextLine = nextLine.plus(Collections.min(List.of(nextLine, MAX_LINE_INTERVAL)));
    }
  }

  private synchronized void erase() {
    if (barShown) {
      err.print(ERASE_LINE);
      barShown = false;
    }
  }

  /** At most 99, because the total is an estimate. */
  private static int percent(PipelineActivity.CopyProgress progress) {
    long total = progress.totalRows();
    return total == 0 ? 0 : (int) Math.min(99, 100 * progress.rows() / total);
  }

  /** Lets a log line take the bar's place; the bar comes back below it. */
  private final class BarErasingStream extends OutputStream {
    @Override
    public void write(int value) {
      write(new byte[] {(byte) value}, 0, 1);
    }

    @Override
    public void write(byte[] bytes, int offset, int length) {
      synchronized (ProgressDisplay.this) {
        erase();
        err.write(bytes, offset, length);
      }
    }
  }
}
