package dev.firn.benchmarks;

import static java.util.Objects.requireNonNull;

import dev.firn.examples.internal.CheckoutCommand;
import dev.firn.examples.internal.Scratch;
import java.io.IOException;
import java.sql.SQLException;
import java.util.Locale;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.ParameterException;
import picocli.CommandLine.Spec;

/** A part of the benchmark that runs on its own. A missed target is a result, not a failure. */
abstract class Part extends CheckoutCommand {
  /** Enough for each of 200 tables to survive a transaction's deletes. */
  static final int FEWEST_ROWS = 2000;

  private static final int WRONG_RESULT = 4;

  @Spec @Nullable CommandSpec spec;

  /** Prints results to standard output, and progress to standard error. */
  abstract void measure(Meter meter) throws IOException, SQLException, InterruptedException;

  @Override
  public final Integer call() throws IOException, SQLException, InterruptedException {
    CommandSpec parent = spec().parent();
    if (parent != null && !parent.commandLine().getParseResult().matchedOptions().isEmpty()) {
      throw badUsage("Options go after the part's name.");
    }
    try (Scratch scratch = Scratch.create("benchmark")) {
      measure(new Meter(scratch));
      return 0;
    } catch (WrongResult e) {
      System.err.println("firn: " + e.getMessage());
      return WRONG_RESULT;
    }
  }

  final void requireAtLeast(String option, long value, long least) {
    if (value < least) {
      throw badUsage(option + " takes " + least + " or more.");
    }
  }

  final ParameterException badUsage(String message) {
    return new ParameterException(spec().commandLine(), message);
  }

  static String machine(Workload workload) {
    return String.format(
        Locale.ROOT,
        "PostgreSQL %d, Java %d, %d processors, %s %s",
        workload.majorVersion(),
        Runtime.version().feature(),
        Runtime.getRuntime().availableProcessors(),
        System.getProperty("os.name"),
        System.getProperty("os.arch"));
  }

  static Cost noted(String what, Cost cost) {
    System.err.printf(Locale.ROOT, "  %s: %.2f s%n", what, cost.wallSeconds());
    return cost;
  }

  private CommandSpec spec() {
    return requireNonNull(spec);
  }
}
