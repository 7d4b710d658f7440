package dev.firn.benchmarks;

import static java.util.Objects.requireNonNull;

import dev.firn.benchmarks.measure.ProcessCost;
import dev.firn.benchmarks.measure.ProcessMeter;
import dev.firn.benchmarks.measure.WrongResultException;
import dev.firn.benchmarks.workload.PostgresWorkload;
import dev.firn.examples.support.CheckoutCommand;
import dev.firn.examples.support.Scratch;
import java.io.IOException;
import java.sql.SQLException;
import java.util.Locale;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.ParameterException;
import picocli.CommandLine.Spec;

/** A part of the benchmark that runs on its own. A missed target fails only the soak. */
public abstract class BenchmarkCommand extends CheckoutCommand {

  private static final int WRONG_RESULT = 4;

  @Spec @Nullable CommandSpec spec;

  /** Prints results to standard output, and progress to standard error. */
  abstract void measure(ProcessMeter meter) throws IOException, SQLException, InterruptedException;

  @Override
  public final Integer call() throws IOException, SQLException, InterruptedException {
    CommandSpec parent = spec().parent();
    if (parent != null && !parent.commandLine().getParseResult().matchedOptions().isEmpty()) {
      throw badUsage("Options go after the part's name.");
    }
    try (Scratch scratch = Scratch.create("benchmark")) {
      measure(new ProcessMeter(scratch));
      return 0;
    } catch (WrongResultException e) {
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

  static String machine(PostgresWorkload workload) {
    return machine(workload.majorVersion());
  }

  static String machine(int postgresVersion) {
    return String.format(
        Locale.ROOT,
        "PostgreSQL %d, Java %d, %d processors, %s %s",
        postgresVersion,
        Runtime.version().feature(),
        Runtime.getRuntime().availableProcessors(),
        System.getProperty("os.name"),
        System.getProperty("os.arch"));
  }

  static ProcessCost noted(String what, ProcessCost cost) {
    System.err.printf(Locale.ROOT, "  %s: %.2f s%n", what, cost.wallSeconds());
    return cost;
  }

  private CommandSpec spec() {
    return requireNonNull(spec);
  }
}
